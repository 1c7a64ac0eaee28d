apiVersion: v2
name: saccade
description: Detections, tracks and events from a list of cameras, shared between GPUs
type: application
version: 0.1.0
appVersion: "0.1.0"
# A pod learns its ordinal from a label that came with 1.28.
kubeVersion: ">=1.28.0-0"

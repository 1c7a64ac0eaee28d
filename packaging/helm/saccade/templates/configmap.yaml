apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "saccade.name" . }}
  labels: {{- include "saccade.labels" . | nindent 4 }}
data:
  saccade.yaml: | {{- include "saccade.config" . | nindent 4 }}

# Pods, which share the cameras. Change it with `helm upgrade`: `kubectl scale` would not tell the
# pods how many they are.
shards: 1

image:
  repository: saccade      # Where you pushed the image that docker/Dockerfile builds.
  tag: ""                  # The chart's appVersion unless set.
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Saccade's own config: see configs/saccade.yaml. Pods take up a change without restarting.
# The chart sets http.listen, http.token, state_folder and watch. `device` is cuda when gpu.enabled.
config:
  sources: []
  # - {name: door, url: "rtsp://camera.example/stream1", username: viewer, password: "${DOOR}"}
  sinks:
    - {type: stdout, records: [run, source, event, model]}
  log:
    format: json
  http:
    max_sources: 0         # A source added through the API would belong to whichever pod answered.

# Variables for ${NAME} in the config, kept in a Secret. A change restarts the pods one by one.
secrets: {}
# The token for the page, the API and the metrics. Unless set, one is made and kept across upgrades.
token: ""
# Or a Secret of your own, with those variables and SACCADE_TOKEN.
existingSecret: ""

gpu:
  enabled: true            # One for each pod. For the CPU image, false.
  resource: nvidia.com/gpu
runtimeClassName: ""       # Often nvidia.

# These fit a node of 4 cores and 16 GB, and a pod may use whatever cores are free. See
# docs/reference/deploy.md for what hundreds of cameras need.
resources:
  requests: {cpu: 2, memory: 4Gi}
  limits: {memory: 12Gi}

# Each pod's models, plans, spools and evidence. Without it, they are lost with the pod.
persistence:
  enabled: true
  size: 20Gi
  storageClass: ""

# For a model or certificates of your own.
extraVolumes: []
extraVolumeMounts: []
extraEnv: []

serviceMonitor:
  enabled: false           # Needs the Prometheus Operator.
  interval: 30s
  labels: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

podAnnotations: {}
podLabels: {}
nodeSelector: {}
affinity: {}
tolerations:
  - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
priorityClassName: ""

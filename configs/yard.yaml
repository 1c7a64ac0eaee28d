# A message, a picture and a clip when someone enters the yard at night or at the weekend.
#
#   CAMERA_PASSWORD=... saccade run -c yard.yaml
#
# Each event names its picture and its clip. See docs/reference/rules.md, docs/reference/sinks.md and docs/reference/evidence.md.

model: {name: yolox-s, confidence: 0.4, classes: [person]}

sources:
  - name: yard
    url: rtsp://camera.example/stream1
    username: viewer
    password: ${CAMERA_PASSWORD}
    fps: 10
    timezone: Europe/Berlin
    active: ["20:00-06:00", "sat,sun 00:00-24:00"]
    ignore:
      - [[0.0, 0.0], [1.0, 0.0], [1.0, 0.2], [0.0, 0.2]]  # The street.
    zones:
      - name: inside
        points: [[0.3, 0.3], [1.0, 0.3], [1.0, 1.0], [0.2, 1.0]]
        debounce: 0.5  # Long enough that a moth in the lamp wakes nobody.
        evidence: [picture, clip]

evidence: {folder: yard-evidence, max_mb: 5000}

sinks:
  - {type: webhook, url: "https://alerts.example/yard"}
  # Or a broker: {type: mqtt, url: "mqtt://broker.example"}

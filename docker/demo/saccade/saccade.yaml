# Edits take effect when the file is saved.
watch: true

model:
  classes: [person, car]

sources:
  - name: yard
    url: rtsp://camera:8554/yard
    zones:
      - {name: crossing, points: [[0.35, 0.35], [0.75, 0.35], [0.75, 0.7], [0.35, 0.7]]}
    lines:
      - {name: middle, from: [0.5, 0.1], to: [0.5, 0.9], evidence: [picture, clip]}

sinks:
  - {type: stdout, records: [run, source, event, model]}

# Only the other containers and the host's loopback reach this port. Anywhere else, set a `token`.
http:
  listen: 0.0.0.0:8470
  allow_unauthenticated: true
  allowed_hosts: [saccade]

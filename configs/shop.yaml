# How many people came in, and who waits too long at the till?
#
#   CAMERA_PASSWORD=... saccade run -c shop.yaml
#
# The counts are on the page at http://127.0.0.1:8470, where you can also draw the line and the
# zone on your own picture. See docs/reference/rules.md.

model: {name: yolox-s, classes: [person]}

sources:
  - name: shop
    url: rtsp://camera.example/stream1
    username: viewer
    password: ${CAMERA_PASSWORD}
    fps: 10
    lines:
      # The door is on the left: walking from left to right is `in`. Swap the ends to turn it round.
      - {name: door, from: [0.3, 0.0], to: [0.3, 1.0]}
    zones:
      - name: till
        points: [[0.6, 0.5], [1.0, 0.5], [1.0, 1.0], [0.6, 1.0]]
        dwell: 120

sinks:
  - {type: file, path: shop-events.jsonl, records: [event], rotate_mb: 100}

# Which cars came in and went out, by their number plates?
#
#   CAMERA_PASSWORD=... saccade run -c car-park.yaml
#
# Bring a plate detector and one of fast-plate-ocr's readers, as ONNX files. Each crossing carries
# its plate in `attributes.number.text`, which the history at http://127.0.0.1:8470 can search for.
# See docs/reference/classifiers.md and docs/reference/history.md.

model: {name: yolox-s, classes: [car, truck, bus, motorcycle]}

classifiers:
  # Five readings a second, so that several have voted by the time that a car crosses.
  - {name: plate, path: plates.onnx, refresh: 0.2}
  - name: number
    path: reader.onnx
    after: plate
    alphabet: "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_"
    confidence: 0.7

sources:
  - name: gate
    url: rtsp://camera.example/stream1
    username: viewer
    password: ${CAMERA_PASSWORD}
    fps: 10
    lines:
      # Put it where plates are largest. Driving from left to right is `in`.
      - {name: barrier, from: [0.6, 0.0], to: [0.6, 1.0], evidence: [picture]}

evidence: {folder: car-park-evidence, max_mb: 5000}

history: {keep_days: 30}

sinks:
  - {type: file, path: car-park-events.jsonl, records: [event], rotate_mb: 100}

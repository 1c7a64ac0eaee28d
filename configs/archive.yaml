# Every person and vehicle in a folder of recordings, as a table.
#
#   saccade run -c archive.yaml --resume
#
# After an interruption, the same command carries on. The closing summary has the line's totals for
# the recordings of that run alone; crossings.jsonl has every crossing.
# See docs/reference/output.md and docs/reference/rules.md.

model: {name: yolox-s, classes: [person, bicycle, car, motorcycle, bus, truck]}

sources:
  - url: recordings  # A folder beside this file. Each video in it is a source.
    fps: 5
    lines:
      - {name: middle, from: [0.5, 0.0], to: [0.5, 1.0]}

sinks:
  - {type: file, path: detections.csv}
  - {type: file, path: crossings.jsonl, records: [run, event, source]}

# Every key, at its default. Copy this file, keep what you change, and run
#
#   saccade run -c saccade.yaml
#
# A key with no value keeps its default. Paths are relative to this file, and ${NAME} is replaced
# with that environment variable. Flags and --set beat the file. See docs/configuration.md.

model:
  name:                   # From `saccade model list`. With no name and no path, yolox-s.
  path:                   # Or an ONNX file of your own.
  family:                 # yolox, yolov5 or detr. Recognised from the file unless set.
  labels:                 # A file with one label on each line. The model's own unless set.
  confidence:             # The lowest score to report: 0.25 for YOLO and 0.7 for DETR unless set.
  iou: 0.45               # Of two boxes of one class that overlap more than this, the better stays.
  classes: []             # Labels to keep, such as [person, car]. Empty keeps all.
  max_detections: 300     # For each frame, up to 1000. The best are kept.

device: auto              # auto, cpu, cuda or cuda:N. auto falls back to the CPU and says so.

pipeline:
  batch: auto             # Frames in a batch, up to 256. A number fixes the size, and the boxes.
  lanes: auto             # Batches in flight at once, up to 16.
  max_wait_ms: 5          # How long a frame waits for a fuller batch while the device is busy.
  decoder: auto           # auto, gpu or cpu. auto uses NVDEC for each source that it can decode.
  transfer: pinned        # pinned, pageable, managed or mapped: how frames and results cross the bus.
  write_combined: false   # For pinned and mapped: stage frames in write-combined memory.
  prefetch: true          # For managed: move pages in bulk, rather than by page faults.
  completion: event       # event or callback: how a lane notices that its batch has finished.
  host_memory_mb: auto    # The host pool's budget. auto is a quarter of the memory, up to 8.6 GB.
  graph: true             # Launch each batch as one CUDA graph.
  max_open_sources: auto  # Files read at once, up to 1024. auto fits the card's free memory.

source_defaults:          # For every source, those on the command line too.
  fps:                    # Analyse at most this many frames for each second of video.
  max_frames:             # Stop after analysing this many.
  tags: {}                # Text copied into the source's records, such as {site: north}.

sources:                  # There is no default. Sources on the command line replace these.
  - url: video.mp4        # A video, a picture, or a folder of them.
    name:                 # In records and logs. The url as written unless set.
    fps:                  # These two replace the defaults above,
    max_frames:
    tags: {}              # and these join the default tags.

sinks:                    # Each gets every record. -o replaces them.
  - type: stdout          # stdout or file.
    path:                 # For a file.

annotate:                 # An .mp4 file for one source, or a folder for any number.

log:
  level: info             # debug, info, warning or error. The closing summary is info.

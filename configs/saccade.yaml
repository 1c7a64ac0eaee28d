# Every key, at its default. Copy this file, keep what you change, and run
#
#   saccade run -c saccade.yaml
#
# A key with no value keeps its default. Paths are relative to this file, and ${NAME} is replaced
# with that environment variable. Flags and --set override the file.
# See docs/reference/configuration.md.

model:
  name:                   # From `saccade model list`. With no name and no path, yolox-s.
  path:                   # Or an ONNX file of your own.
  family:                 # Recognised from the file unless set. docs/reference/models.md lists them.
  labels:                 # A file with one label on each line. The model's own unless set.
  size: auto              # Or the input's width and height, such as [640, 640]. auto spares video its padding.
  fit:                    # stretch, pad (letterbox) or middle (centre crop). The family's unless set.
  mean:                   # Subtracted from red, green and blue (0 to 1), such as [0.485, 0.456, 0.406].
  deviation:              # The standard deviation, such as [0.229, 0.224, 0.225]. Both are the family's unless set.
  channels:               # The channel order, rgb or bgr. The family's unless set.
  resize:                 # linear (bilinear) or area (antialiased). Unless set, auto: the better for the family and scale.
  precision: fp16         # On a GPU: fp16, with FP32 where that is needed, or fp32 throughout.
  confidence:             # The lowest score to report. The family's own unless set: 0.25 for YOLO.
  class_confidence: {}    # Thresholds for single labels, such as {person: 0.5}.
  iou: 0.45               # The NMS threshold: of two boxes of a class that overlap more, the weaker is dropped.
  classes: []             # Labels to keep, such as [person, car]. Empty keeps all.
  max_detections: 300     # For each frame, up to 1000. The best are kept.

classifiers:              # Up to 16, run on crops of the boxes. There are none by default.
  - name:                 # Its key in a detection's `attributes`.
    path:                 # An ONNX file.
    task:                 # classify, multilabel, detect, text or embed. Recognised unless set.
    after:                # The name of an earlier entry, whose results it runs on instead of the detector's.
    alphabet:             # A text reader's symbols, in order, with _ for an empty slot.
    family:               # For task: detect, as model.family. Recognised unless set.
    labels:               # A file with one label on each line. The model's own unless set.
    classes:              # The labels to look at, such as [car]. All unless set.
    confidence:           # The lowest score to report: 0 unless set.
    refresh:              # Seconds before a track is cropped again: 1 unless set. 0 is every frame.
    max_crops:            # For each frame, up to 1000: 16 unless set.
    min_side:             # Smaller boxes are skipped. In pixels: 16 unless set, or 8 for text.
    size:                 # The input's width and height. The file's own unless set.
    fit:                  # stretch, pad (letterbox) or middle (centre crop). As it was trained, or else stretch.
    mean:                 # Subtracted from red, green and blue (0 to 1), such as [0.485, 0.456, 0.406].
    deviation:            # The standard deviation, such as [0.229, 0.224, 0.225].
    channels:             # The input's order: rgb unless set, or bgr.
    resize:               # linear or area. Unless set, auto: the filter that it was trained with.
    precision:            # fp16 unless set, or fp32.

device: auto              # auto, cpu, cuda, cuda:N, or a list of GPUs. auto falls back to the CPU.

pipeline:
  batch: auto             # Frames in a batch, up to 256. A fixed size makes results exactly repeatable.
  lanes: auto             # Batches in flight at once, up to 16.
  max_wait_ms: 5          # How long a frame waits for a fuller batch while the device is busy.
  max_lag_ms: 500         # How long a camera's frame may wait before a newer one replaces it.
  lane_timeout: 30        # Seconds for a batch, after which the process ends as hung.
  decoder: auto           # auto, gpu, cpu or both. auto uses the GPU where it can; both adds spare cores.
  transfer: pinned        # pinned, pageable, managed or mapped: the host memory for PCIe copies.
  write_combined: false   # For pinned and mapped: stage frames in write-combined memory.
  prefetch: true          # For managed: move pages in bulk, rather than by page faults.
  completion: event       # event or callback: how a lane notices that its batch has finished.
  host_memory_mb: auto    # For frames that the CPU decodes. auto is a quarter of the RAM, up to 8.6 GB.
  graph: true             # Launch each batch as one CUDA graph.
  max_open_sources: auto  # Files read at once, up to 1024. auto fits the GPU's free memory.
  max_decoders_per_file: auto  # auto splits a file among idle decoders. 1 decodes it in order.

tracker:
  enabled: true           # Gives each object in a video a `track` id. Zones and lines need it.
  weak_confidence: 0.1    # Boxes from this score up keep tracks alive, without being reported.
  keep_lost: 2            # Seconds for which a track waits for a moving object that is not seen.
  similar_classes: [[car, truck, bus], [bicycle, motorcycle]]  # A track may switch between these.
  appearance:             # A re-identification network's ONNX file, such as OSNet, for fewer id switches.

source_defaults: {}       # Any key of a source but url and name. Applies to the command line's sources too.

sources:                  # There is no default. Sources on the command line replace these.
  - url: video.mp4        # A camera's URL, a video, a picture, or a folder of them. "-" is standard input.
    name:                 # In records and logs. The url without credentials unless set.
    fps:                  # Analyse at most this many frames for each second of video.
    max_frames:           # Stop after analysing this many.
    start: 0              # Analyse a file from this time, in seconds or as [H:]MM:SS.
    end:                  # Stop just before this time. See docs/reference/recordings.md.
    recorded_at:          # When a file began, such as 2026-05-04T14:00:00Z. From its metadata unless set.
    skip_still: false     # A frame that has not changed repeats the last boxes. See docs/reference/still-frames.md.
    region:               # Analyse only [left, top, right, bottom], in fractions of the picture.
    tiles: [1, 1]         # Columns and rows, or auto, to find small objects. See docs/reference/sources.md.
    tags: {}              # Text copied into its records, such as {site: north}. Merged with the default tags.

    classifiers:          # The names of the classifiers to run on it. All unless set; [] for none.
    model:                # Any key of `model`, for this source. See docs/reference/source-models.md.
      name:               # Set name or path to give this source its own network.
      path:
      iou:                # iou, max_detections and precision are inherited from `model`.
      max_detections:
      precision:
      family:             # From here on: inherited from `model`, unless this source names its own network.
      labels:
      size:
      fit:
      mean:
      deviation:
      channels:
      resize:
      confidence:
      class_confidence:
      classes:

    username:             # username and password override those in the URL.
    password:             # Write ${NAME} to read it from the environment.
    transport: tcp        # For RTSP: tcp or udp.
    open_timeout: 10      # Seconds to connect and get an answer.
    probe_timeout: 10     # Seconds from then to the first keyframe.
    stall_timeout: 10     # Seconds without a video packet before reconnecting.
    reconnect_min: 0.5    # Seconds before the first attempt to reconnect. The wait then doubles.
    reconnect_max: 30     # The longest wait between attempts.
    tls_verify: true      # Check the certificate of an https, rtsps or rtmps source.
    ca_file:              # A PEM file of certificates to trust. The system's unless set.
    keyframes_only: false # Decode only keyframes.
    loop: false           # Play a file again and again, as a camera, or poll a snapshot at fps.
    sleep: false          # For a camera: decode only keyframes while nothing happens. See docs/reference/cameras.md.
    realtime:             # Play a file at its own rate. The same as loop unless set.

    hide: []              # Polygons, blacked out in every picture and video. See docs/reference/evidence.md.
    ignore: []            # Polygons. A box that stands in one is dropped.
    ground:               # A rectangle on flat ground, which gives objects a speed. None by default.
      points:             # Its four corners, in order around it.
      metres:             # The lengths of its first two sides, such as [7, 30].
    active: []            # When rules apply to a camera, or a file with recorded_at, such as
                          # "mon-fri 22:00-06:00". Empty is always.
    timezone:             # For `active`, such as Europe/Berlin. The machine's own unless set.
    zones:                # There are none by default. See docs/reference/rules.md.
      - name: porch
        points: [[0.1, 0.5], [0.6, 0.5], [0.6, 1.0]]  # Fractions of the picture.
        classes: []       # Labels that it applies to. Empty takes all.
        dwell: 0          # Seconds inside that make a dwell event. 0 makes none.
        crowd:            # Such as {over: 3, for: 20}: a crowd event at more than 3 inside for 20 s.
        cooldown: 0       # Seconds after an event in which others of its kind are only counted.
        hysteresis: 0.02  # How far outside an object must get to exit, as a fraction of the picture.
        debounce: 0.1     # Seconds for which a change must last.
        active: []        # active and timezone override the source's.
        timezone:
        evidence: []      # What its events save: picture, clip or both.
    lines:                # There are none by default.
      - name: gate
        from: [0.5, 0.0]  # For a line drawn from top to bottom, crossing from left to right is `in`.
        to: [0.5, 1.0]
        direction: both   # Or in or out, to count only that way.
        cooldown: 0
        classes: []
        hysteresis: 0.02  # How far past the line an object must get.
        debounce: 0.1
        active: []
        timezone:
        evidence: []

sinks:                    # -o replaces them. See docs/reference/sinks.md.
  - type: stdout          # stdout, file, mqtt, kafka or webhook.
    name:                 # Names it in logs and metrics, and names its spool. Made from the destination unless set.
    records:              # Any of run, frame, event, source and model. Unless set: all, or for brokers and webhooks, event.
    path:                 # For a file.
    format:               # jsonl or csv. csv for a path that ends in .csv, unless set.
    rotate_mb:            # Start a new file at this size.
    rotate_minutes:       # Start a new file this often.
    keep:                 # The rotated files that a daemon keeps: 10 unless set.
    url:                  # mqtt://HOST, mqtts://HOST, or a webhook's http:// or https:// URL.
    brokers:              # For Kafka: HOST:PORT, or a list of them.
    topic:                # Kafka's topic, or the prefix of MQTT's topics: saccade unless set.
    status_topic:         # For MQTT's retained online and offline: TOPIC/status unless set.
                          # Each of several shards adds /shard-I.
    client_id:            # For MQTT. Unique to the host and the spool unless set.
    home_assistant:       # For MQTT: true shows a daemon's cameras in Home Assistant.
    discovery_prefix:     # Home Assistant's discovery topic: homeassistant unless set.
    username:             # For MQTT and webhooks.
    password:
    token:                # A webhook's bearer token.
    headers:              # For a webhook, such as {X-Api-Key: "${KEY}"}.
    batch:                # Records in one request to a webhook: 1 unless set. More go as an array.
    properties:           # librdkafka's own, such as {security.protocol: ssl}.
    ca_file:              # For mqtts and https: the authority to trust. The system's unless set.
    cert_file:            # A client certificate, in PEM.
    key_file:             # That certificate's unencrypted key.
    timeout:              # Seconds to wait for a broker's or a webhook's answer: 10 unless set.
    spool_mb:             # Disk for records that wait to be delivered: 256 unless set.

evidence:                 # For rules with `evidence`. See docs/reference/evidence.md.
  folder:                 # `evidence` in the state folder unless set.
  max_mb: 10000           # Past this, the oldest pictures and clips are deleted.
  pre_roll: 5             # Seconds of a clip before its event, extended back to a keyframe.
  post_roll: 5            # Seconds of a clip after its event.
  max_clip: 30            # Events share a clip while it stays within this many seconds.
  picture_size: 1280      # A picture's longest side, at most.
  picture_quality: 85     # For JPEG, from 1 to 100.
  draw: true              # Draw the box and the rule on pictures.

privacy:                  # See docs/reference/evidence.md.
  blur: []                # Labels, such as [person], pixelated in every picture and video.

history:                  # A daemon's events and counts, in the state folder. See docs/reference/history.md.
  enabled: true
  max_mb: 2000            # Past this, the oldest events are deleted. Their counts stay.
  keep_days:              # Delete events, pictures and clips this long after they were stored.

annotate:                 # An .mp4 file for one source, or a folder for any number.

http:                     # Health, metrics, the API and the web page. See docs/reference/http.md.
  listen: auto            # HOST:PORT, or off. auto is 127.0.0.1:8470 when the run has cameras.
  token:                  # Clients send it as "Authorization: Bearer". Needed to listen beyond loopback.
                          # Unless it is set, other local users need the state folder's `token` file.
  allow_unauthenticated: false  # true lets every client in without a token.
  allowed_hosts: []       # Host names to answer to, besides localhost and IP addresses. With a token, empty allows any.
  allowed_schemes: [rtsp, rtsps]  # URL schemes allowed for sources that the API adds.
  allowed_folders: []     # Folders from which the API may add files.
  max_sources: 1024       # The most sources that the API may add. 0 makes it read-only.
  max_body_kb: 256        # The largest request body.
  max_clients: 256        # Connections. A new one past this closes the one that has waited longest.
  max_streams: 64         # Event streams and live views, counted apart from the clients.
  timeout: 10             # Seconds for a request to arrive, and for a reply to make progress.

state_folder:             # For API sources, spools and evidence. See docs/reference/daemon.md.
watch: false              # Reload this file whenever it changes, as well as at SIGHUP.

log:
  level: info             # debug, info, warning or error. The closing summary is info.
  format: text            # text, or json for one object on each line.

# The service's config. After an edit, run `systemctl reload saccade`.
# share/doc/saccade/configs/ has examples, and a saccade.yaml that explains every key.

# Put passwords in the file `environment` beside this one, as NAME=VALUE lines that only root can
# read. The service reads that file when it starts, not when it reloads.
sources:
#  - name: door
#    url: rtsp://camera.example/stream1
#    username: viewer
#    password: ${DOOR_PASSWORD}

# The service can write only under /var/lib/saccade.
sinks:
  - {type: file, path: /var/lib/saccade/records.jsonl, rotate_mb: 100, keep: 10}

# The web page, the API and the metrics. Any address beyond loopback needs a `token`. Without one,
# the service makes its own for the users of this machine: sudo cat /var/lib/saccade/token
http:
  listen: 127.0.0.1:8470

state_folder: /var/lib/saccade

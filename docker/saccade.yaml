# The image's config, which has no cameras. Mount a folder with your own over /etc/saccade.

http:
  listen: 0.0.0.0:8470
  token: ${SACCADE_TOKEN}

# Frame records would flood the container's log.
sinks:
  - {type: stdout, records: [run, source, event, model]}

state_folder: /var/lib/saccade/state
watch: true

# For a machine without a GPU:
#   docker compose -f docker/compose.yaml -f docker/compose.cpu.yaml up
services:
  saccade:
    image: saccade:cpu
    build: {dockerfile: docker/Dockerfile.cpu}
    command: [run, --config, /etc/saccade/saccade.yaml, --model, yolox-nano]
    deploy: !reset {}

# An RTSP camera that plays OpenCV's sample of people crossing a yard.
FROM docker.io/bluenviron/mediamtx:1.17.1-ffmpeg
ADD --checksum=sha256:45cddc9490be69345cbdab64ca583be65987e864ca408038e648db99e10516cf \
    https://raw.githubusercontent.com/opencv/opencv/4.6.0/samples/data/vtest.avi /yard.avi
COPY mediamtx.yml /mediamtx.yml
WORKDIR /

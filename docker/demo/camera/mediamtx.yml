rtspTransports: [tcp]
rtmp: false
hls: false
webrtc: false
srt: false

paths:
  yard:
    runOnInit: >-
      ffmpeg -nostdin -loglevel error -re -stream_loop -1 -i yard.avi
      -c:v libx264 -preset veryfast -tune zerolatency -pix_fmt yuv420p -g 20
      -f rtsp -rtsp_transport tcp rtsp://127.0.0.1:$RTSP_PORT/$MTX_PATH
    runOnInitRestart: true

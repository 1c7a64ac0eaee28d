# The models that `--model NAME` can fetch. This file is built into the program.
# README.md in this folder describes the keys.

default: yolox-s
fallback: detr-r50

models:
  - name: yolox-s
    family: yolox
    input: 640x640
    coco_ap: 40.5
    licence: Apache-2.0
    file: yolox_s.onnx
    bytes: 35858002
    sha256: c5c2d13e59ae883e6af3b45daea64af4833a4951c92d116ec270d9ddbe998063
    urls:
      - https://github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0/yolox_s.onnx
      - https://huggingface.co/opencv/object_detection_yolox/resolve/main/object_detection_yolox_2022nov.onnx

  - name: yolox-tiny
    family: yolox
    input: 416x416
    coco_ap: 32.8
    licence: Apache-2.0
    file: yolox_tiny.onnx
    bytes: 20219662
    sha256: 427cc366d34e27ff7a03e2899b5e3671425c262ea2291f88bb942bc1cc70b0f7
    urls:
      - https://github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0/yolox_tiny.onnx

  - name: yolox-nano
    family: yolox
    input: 416x416
    coco_ap: 25.8
    licence: Apache-2.0
    file: yolox_nano.onnx
    bytes: 3659407
    sha256: c789161ed43c8269fcd4e67c67eeeb4e80c622da2eb296a20bc6007bd18a0b7d
    urls:
      - https://github.com/Megvii-BaseDetection/YOLOX/releases/download/0.1.1rc0/yolox_nano.onnx

  - name: detr-r50
    family: detr
    input: 800x608
    coco_ap: 42.0
    licence: Apache-2.0
    file: detr_r50.safetensors
    bytes: 166587896
    sha256: 830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81
    urls:
      - https://huggingface.co/facebook/detr-resnet-50/resolve/1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b/model.safetensors

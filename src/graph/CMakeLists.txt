saccade_library(graph PUBLIC saccade_compute PRIVATE onnx_schema)

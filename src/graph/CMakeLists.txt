saccade_library(graph PUBLIC saccade_base PRIVATE onnx_schema)

saccade_library(model PUBLIC saccade_graph
                PRIVATE onnx_schema CURL::libcurl nlohmann_json::nlohmann_json PkgConfig::yaml)

saccade_library(bench PUBLIC saccade_config PRIVATE PkgConfig::libav opencv
                nlohmann_json::nlohmann_json)

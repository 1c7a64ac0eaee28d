saccade_library(bench PUBLIC saccade_config PRIVATE nlohmann_json::nlohmann_json)

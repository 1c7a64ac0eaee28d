pkg_check_modules(mosquitto REQUIRED IMPORTED_TARGET libmosquitto)
pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET rdkafka)
saccade_library(sink PUBLIC saccade_video saccade_track saccade_tasks
                PRIVATE CURL::libcurl PkgConfig::mosquitto PkgConfig::rdkafka PkgConfig::libav opencv
                        nlohmann_json::nlohmann_json)

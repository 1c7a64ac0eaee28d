pkg_check_modules(mosquitto REQUIRED IMPORTED_TARGET libmosquitto)
pkg_check_modules(rdkafka REQUIRED IMPORTED_TARGET rdkafka)
saccade_find_plain(sqlite HEADER SQLiteCpp/Database.h LIBRARIES SQLiteCpp sqlite3)
find_path(uuid_INCLUDE_DIR boost/uuid/uuid_io.hpp REQUIRED)
saccade_library(sink PUBLIC saccade_video saccade_track saccade_tasks
                PRIVATE CURL::libcurl PkgConfig::mosquitto PkgConfig::rdkafka PkgConfig::libav opencv
                        nlohmann_json::nlohmann_json sqlite time_zones)
target_include_directories(saccade_sink SYSTEM PRIVATE ${uuid_INCLUDE_DIR})

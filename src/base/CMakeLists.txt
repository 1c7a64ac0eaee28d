saccade_library(base PUBLIC saccade_result fmt::fmt Threads::Threads
                PRIVATE spdlog::spdlog nlohmann_json::nlohmann_json OpenSSL::Crypto CURL::libcurl
                        boost time_zones ${CMAKE_DL_LIBS}
                CUDA CUDA::toolkit)
set_source_files_properties(version.cpp PROPERTIES
                            COMPILE_DEFINITIONS SACCADE_VERSION="${PROJECT_VERSION}")

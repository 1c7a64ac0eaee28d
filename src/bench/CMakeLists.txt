saccade_library(bench PUBLIC saccade_config PRIVATE PkgConfig::libav opencv)

saccade_library(bench PUBLIC saccade_config)

saccade_library(service PUBLIC saccade_config)

saccade_library(replay PUBLIC saccade_config PRIVATE boost)

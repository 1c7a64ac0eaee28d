saccade_library(result)

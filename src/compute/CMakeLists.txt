saccade_library(compute PUBLIC saccade_base)

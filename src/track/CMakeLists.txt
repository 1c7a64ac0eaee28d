saccade_library(track PUBLIC saccade_base)

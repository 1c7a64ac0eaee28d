saccade_library(track PUBLIC saccade_base PRIVATE time_zones)

saccade_library(tasks PUBLIC saccade_graph PRIVATE opencv)

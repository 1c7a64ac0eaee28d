saccade_library(tasks PUBLIC saccade_graph saccade_result PRIVATE opencv)

saccade_library(sink PUBLIC saccade_video)

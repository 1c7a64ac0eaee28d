saccade_library(server PUBLIC saccade_service)

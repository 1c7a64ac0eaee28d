saccade_library(embed PUBLIC saccade_service)

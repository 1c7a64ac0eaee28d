saccade_find_plain(time_zones HEADER cctz/time_zone.h LIBRARIES cctz)
saccade_library(track PUBLIC saccade_base PRIVATE time_zones)

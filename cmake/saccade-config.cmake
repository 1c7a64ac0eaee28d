# find_package(saccade) gives the target saccade::saccade, which needs no other package.
include("${CMAKE_CURRENT_LIST_DIR}/saccade-targets.cmake")

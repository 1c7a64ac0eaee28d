saccade_list_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
add_executable(saccade ${sources})
target_link_libraries(saccade PRIVATE saccade_bench saccade_replay saccade_server CLI11::CLI11)
target_link_options(saccade PRIVATE LINKER:--as-needed)
# Nothing here is hot, and optimising CLI11 takes most of a minute for each file.
target_compile_options(saccade PRIVATE -O0)
# It costs one link, and lets `cmake --install` follow a build of the program alone.
add_dependencies(saccade saccade_shared)

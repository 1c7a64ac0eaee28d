saccade_library(embed PUBLIC saccade_service PRIVATE OpenMP::OpenMP_CXX CUDA CUDA::cudart_static)

# libsaccade.so, linked from the objects that are compiled for the program anyway.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_library(saccade_shared SHARED $<TARGET_OBJECTS:saccade_embed>)
target_link_libraries(saccade_shared PRIVATE saccade_service)
target_link_options(saccade_shared PRIVATE LINKER:--version-script=${exports},--as-needed
                    LINKER:--undefined=_ZN7saccade7versionEv)
target_compile_features(saccade_shared INTERFACE cxx_std_20)
set_target_properties(saccade_shared PROPERTIES OUTPUT_NAME saccade EXPORT_NAME saccade
                      VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                      LINKER_LANGUAGE CXX LINK_DEPENDS ${exports})

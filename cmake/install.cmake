# What `cmake --install` puts where. The component `program` is the daemon, and `library` is what an
# embedding program needs.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(packaging ${PROJECT_SOURCE_DIR}/packaging)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME program)

# A toolkit that the loader does not know must still be found. Linking with the final path also
# keeps CMake from padding it with empty entries, which stand for the working folder.
set_target_properties(saccade saccade_shared PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON
                      BUILD_WITH_INSTALL_RPATH ON)

install(TARGETS saccade)
install(FILES packaging/sysusers.conf DESTINATION lib/sysusers.d RENAME saccade.conf)
install(FILES packaging/completion/saccade.bash RENAME saccade
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES packaging/completion/_saccade DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
install(FILES README.md LICENSE CONTRIBUTING.md TYPE DOC)
install(DIRECTORY configs docs TYPE DOC)
configure_file(cmake/install_service.cmake.in install_service.cmake @ONLY)
install(SCRIPT ${PROJECT_BINARY_DIR}/install_service.cmake)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME library)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/saccade)
install(TARGETS saccade_shared EXPORT saccade INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/saccade TYPE INCLUDE)
install(EXPORT saccade NAMESPACE saccade:: FILE saccade-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(saccade-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/saccade-config.cmake ${PROJECT_BINARY_DIR}/saccade-config-version.cmake
        DESTINATION ${package_folder})
set(library_documents ${CMAKE_INSTALL_DATAROOTDIR}/doc/libsaccade-dev)
install(DIRECTORY examples DESTINATION ${library_documents})
install(FILES LICENSE DESTINATION ${library_documents})

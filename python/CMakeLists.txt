# The module saccade._native, and libsaccade beside it. pip builds this: see pyproject.toml.

if(NOT TARGET saccade_shared)
  set(library $ENV{SACCADE_BUILD}/src/embed/libsaccade.so)
  if(NOT IS_ABSOLUTE ${library} OR NOT EXISTS ${library})
    message(FATAL_ERROR "SACCADE_BUILD must be the absolute path of a finished build of Saccade. "
                        "Unset it to compile the library as well.")
  endif()
  file(REAL_PATH ${library} library)
  add_library(saccade_shared SHARED IMPORTED)
  set_target_properties(saccade_shared PROPERTIES IMPORTED_LOCATION ${library})
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

# With nanobind's core in a package of its own, one wheel serves every Python from 3.11 on.
nanobind_add_module(_native BACKEND_MODULE nanobind_backend NB_SUPPRESS_WARNINGS native.cpp)
target_include_directories(_native PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_compile_options(_native PRIVATE -Wall -Wextra $<$<BOOL:${SACCADE_WERROR}>:-Werror>)
target_link_libraries(_native PRIVATE saccade_shared)
set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)

install(TARGETS _native LIBRARY DESTINATION saccade COMPONENT python)
# A wheel can hold no links, so the file itself takes the name that the module asks for.
install(FILES $<TARGET_FILE:saccade_shared> DESTINATION saccade COMPONENT python
        RENAME libsaccade.so.${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

cmake_minimum_required(VERSION 3.25)
project(saccade VERSION 0.1.0 LANGUAGES C CXX)

set(SACCADE_CUDA AUTO CACHE STRING "Build the CUDA back end: AUTO, ON or OFF")
option(SACCADE_RELEASE "Build for every GPU from Turing on" OFF)
option(SACCADE_TESTS "Build the tests" ON)
option(SACCADE_WERROR "Treat compiler warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

find_program(CCACHE ccache)
if(CCACHE)
  # ccache passes over a file with a precompiled header unless it is told to be sloppy. It goes by
  # the preprocessor's output alone, so that builds with and without CUDA share their objects.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros CCACHE_NODIRECT=1
      "CCACHE_IGNOREOPTIONS=-Winvalid-pch -D* -I* -isystem*" ${CCACHE})
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CCACHE})
endif()

# The Python package may take its library from a finished build.
if(SKBUILD AND DEFINED ENV{SACCADE_BUILD})
  add_subdirectory(python)
  return()
endif()

include(cmake/cuda.cmake)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

foreach(folder result base compute gpu graph tasks track kernels model video engine sink pipeline
               config replay service server bench embed app)
  add_subdirectory(src/${folder})
endforeach()

include(cmake/install.cmake)
include(cmake/package.cmake)

if(SKBUILD)
  add_subdirectory(python)
endif()

if(SACCADE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

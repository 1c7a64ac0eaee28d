# Decides whether the CUDA back end is built (SACCADE_WITH_CUDA), and for which GPUs.

set(SACCADE_WITH_CUDA OFF)
if(NOT SACCADE_CUDA)
  return()
endif()

# For a project that requires 3.25, Debian 12's CMake fails on a toolkit without nvToolsExt.
set(required_cmake ${CMAKE_MINIMUM_REQUIRED_VERSION})
set(CMAKE_MINIMUM_REQUIRED_VERSION 3.24)
find_package(CUDAToolkit 12.0 QUIET)
set(CMAKE_MINIMUM_REQUIRED_VERSION ${required_cmake})
find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ENV CUDNN_ROOT
          PATH_SUFFIXES include)
find_library(CUDNN_LIBRARY cudnn HINTS ${CUDAToolkit_LIBRARY_DIR} ENV CUDNN_ROOT PATH_SUFFIXES lib)
if(NOT CUDAToolkit_FOUND OR NOT CUDNN_INCLUDE_DIR OR NOT CUDNN_LIBRARY)
  set(missing "The CUDA back end needs the CUDA toolkit (12 or later) and cuDNN 9")
  if(SACCADE_CUDA STREQUAL "AUTO")
    message(STATUS "${missing}: building for the CPU only")
    return()
  endif()
  message(FATAL_ERROR "${missing}. Set CUDAToolkit_ROOT and CUDNN_ROOT, or SACCADE_CUDA=OFF.")
endif()

function(saccade_choose_architectures result)
  if(SACCADE_RELEASE)
    set(chosen 75-real 80-real 86-real 89-real 90a-real)
    if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
      list(APPEND chosen 100-real 120-real)
    endif()
    # The driver compiles this for any card newer than the list.
    list(APPEND chosen 80-virtual)
  else()
    execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                    OUTPUT_VARIABLE cards RESULT_VARIABLE failed ERROR_QUIET)
    string(REGEX MATCHALL "[0-9]+\\.[0-9]" chosen "${cards}")
    if(failed OR NOT chosen)
      set(chosen 9.0)
    endif()
    list(REMOVE_DUPLICATES chosen)
    list(TRANSFORM chosen REPLACE "\\." "")
    # Plain sm_90 leaves out Hopper's own tensor-core instructions.
    list(TRANSFORM chosen REPLACE "^90$" "90a")
    list(TRANSFORM chosen APPEND "-real")
  endif()
  set(${result} ${chosen} PARENT_SCOPE)
endfunction()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  saccade_choose_architectures(CMAKE_CUDA_ARCHITECTURES)
endif()
message(STATUS "CUDA architectures: ${CMAKE_CUDA_ARCHITECTURES}")

if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
enable_language(CUDA)
if(NOT CMAKE_CUDA20_STANDARD_COMPILE_OPTION)
  # Debian 12's CMake, 3.25.1, does not know this flag.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)
set(SACCADE_WITH_CUDA ON)

add_library(cudnn INTERFACE)
target_include_directories(cudnn SYSTEM INTERFACE ${CUDNN_INCLUDE_DIR})
target_link_libraries(cudnn INTERFACE ${CUDNN_LIBRARY})

# nvJPEG is opened at run time, so the build only tells the loader where it is.
set(nvjpeg libnvjpeg.so.${CUDAToolkit_VERSION_MAJOR})
find_library(NVJPEG_LIBRARY ${nvjpeg} HINTS ENV NVJPEG_ROOT ${CUDAToolkit_LIBRARY_DIR}
             PATH_SUFFIXES lib)
if(NVJPEG_LIBRARY)
  cmake_path(GET NVJPEG_LIBRARY PARENT_PATH nvjpeg_folder)
  list(APPEND CMAKE_BUILD_RPATH ${nvjpeg_folder})
  list(APPEND CMAKE_INSTALL_RPATH ${nvjpeg_folder})
else()
  message(STATUS "${nvjpeg} was not found: until it is installed, JPEGs are decoded on the CPU")
endif()

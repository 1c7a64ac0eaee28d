find_package(GTest REQUIRED)
include(GoogleTest)

add_library(test_options INTERFACE)
target_include_directories(test_options INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_options INTERFACE saccade_options GTest::gmock GTest::gtest_main)
# Optimising the tests' own code would double the time that they take to build.
target_compile_options(test_options INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
target_compile_definitions(test_options INTERFACE SACCADE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
if(SACCADE_WITH_CUDA)
  target_link_libraries(test_options INTERFACE CUDA::cudart_static)
endif()

saccade_precompile(test_headers <fstream> <future> <random> <gmock/gmock.h>)
target_link_libraries(test_headers PRIVATE test_options)

# One program for each folder. Its cuda_*.cpp files go into gpu_tests instead, the one program that
# scripts/gpu-bundle carries to a machine with a card.
set(gpu_sources)
foreach(folder base compute gpu graph tasks track kernels model video engine sink pipeline config
               replay service server bench embed)
  saccade_list_sources(sources ${CMAKE_CURRENT_SOURCE_DIR}/${folder})
  set(needing_gpu ${sources})
  list(FILTER needing_gpu INCLUDE REGEX "(^|/)cuda[_/]")
  list(FILTER sources EXCLUDE REGEX "(^|/)cuda[_/]")
  list(APPEND gpu_sources ${needing_gpu})
  if(sources)
    string(REPLACE gpu_tests gpu_host_tests program ${folder}_tests)
    add_executable(${program} ${sources})
    target_link_libraries(${program} PRIVATE test_options saccade_${folder})
    saccade_reuse_headers(${program} test_headers)
    gtest_discover_tests(${program} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                         PROPERTIES LABELS ${folder})
  endif()
endforeach()

if(gpu_sources)
  add_executable(gpu_tests ${gpu_sources})
  target_link_libraries(gpu_tests PRIVATE test_options saccade_kernels saccade_engine saccade_video)
  saccade_reuse_headers(gpu_tests test_headers)
  gtest_discover_tests(gpu_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endif()

add_subdirectory(fuzz)

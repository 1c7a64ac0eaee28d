# What every target shares, and how a folder becomes one.

add_library(saccade_options INTERFACE)
target_include_directories(saccade_options INTERFACE ${PROJECT_SOURCE_DIR}/src
                           ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(saccade_options INTERFACE
                           SACCADE_WITH_CUDA=$<BOOL:${SACCADE_WITH_CUDA}>)
target_compile_options(saccade_options INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wpedantic;-Wshadow;-Wno-missing-field-initializers>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-lineinfo;--expt-relaxed-constexpr;-Xcompiler=-Wall,-Wextra>")
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 reports overlapping copies inside std::string that cannot happen (GCC bug 105329).
  target_compile_options(saccade_options INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict>)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  # In these, it warns of branches of the standard library that short containers never take.
  set(false_alarms graph/import/constants.cpp track/tracker.cpp)
  list(TRANSFORM false_alarms PREPEND ${PROJECT_SOURCE_DIR}/src/)
endif()
if(SACCADE_WITH_CUDA AND CUDAToolkit_VERSION VERSION_LESS 13)
  # nvcc 12.0 hands designated initialisers on without their names.
  target_compile_options(saccade_options INTERFACE
                         $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wno-missing-field-initializers>)
endif()
if(SACCADE_WERROR)
  target_compile_options(saccade_options INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-Werror>
                         $<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>)
endif()

# The same objects go into the program and into the shared library.
set(library_properties POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden
    CUDA_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

# A target that precompiles the usual headers, and any others, for targets with the same flags.
# Reading them would take a fifth of the build's time.
function(saccade_precompile target)
  file(CONFIGURE OUTPUT ${target}.cpp CONTENT "")
  add_library(${target} STATIC ${CMAKE_CURRENT_BINARY_DIR}/${target}.cpp)
  target_link_libraries(${target} PRIVATE fmt::fmt)
  # The options without the definitions, which differ in a build without CUDA.
  target_compile_options(${target} PRIVATE
                         $<TARGET_PROPERTY:saccade_options,INTERFACE_COMPILE_OPTIONS>)
  set_target_properties(${target} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_precompile_headers(${target} PRIVATE <algorithm> <chrono> <cmath> <condition_variable>
    <deque> <filesystem> <functional> <map> <mutex> <set> <thread> <variant> <fmt/core.h> ${ARGN})
endfunction()

set(SACCADE_HEADERS_FROM "" CACHE PATH
    "Another build with the same flags, whose precompiled headers let ccache share its objects")

function(saccade_reuse_headers target headers)
  if(SACCADE_HEADERS_FROM)
    get_target_property(folder ${headers} BINARY_DIR)
    string(REPLACE ${PROJECT_BINARY_DIR} ${SACCADE_HEADERS_FROM} folder ${folder})
    set(header ${folder}/CMakeFiles/${headers}.dir/cmake_pch.hxx)
    target_compile_options(${target} PRIVATE
      "$<$<COMPILE_LANGUAGE:CXX>:-Winvalid-pch;SHELL:-include ${header}>")
  else()
    target_precompile_headers(${target} REUSE_FROM ${headers})
  endif()
endfunction()

saccade_precompile(library_headers)
set_target_properties(library_headers PROPERTIES ${library_properties})
target_compile_options(saccade_options INTERFACE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fpch-preprocess>)

# Lists the sources under a folder. Those that need the toolkit are *.cu, cuda_*.cpp and everything
# in a cuda/ folder; a build without it leaves them out.
function(saccade_list_sources result folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
       ${folder}/*.cpp ${folder}/*.cu)
  if(NOT SACCADE_WITH_CUDA)
    list(FILTER sources EXCLUDE REGEX "\\.cu$|(^|/)cuda[_/]")
  endif()
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# saccade_library(NAME [PUBLIC ...] [PRIVATE ...] [CUDA ...]) makes saccade_NAME from the current
# folder. CUDA names the libraries that only a CUDA build links.
function(saccade_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "PUBLIC;PRIVATE;CUDA")
  saccade_list_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
  if(NOT sources)
    add_library(saccade_${name} INTERFACE)
    target_link_libraries(saccade_${name} INTERFACE saccade_options ${arg_PUBLIC})
    return()
  endif()
  add_library(saccade_${name} STATIC ${sources})
  set_target_properties(saccade_${name} PROPERTIES ${library_properties})
  # The others are compiled with other flags, or by nvcc.
  if(NOT (OpenMP::OpenMP_CXX IN_LIST arg_PRIVATE OR name STREQUAL kernels))
    saccade_reuse_headers(saccade_${name} library_headers)
  endif()
  target_link_libraries(saccade_${name} PUBLIC saccade_options ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  set_property(SOURCE ${false_alarms} APPEND PROPERTY COMPILE_OPTIONS -Wno-array-bounds
               -Wno-stringop-overread)
  if(SACCADE_WITH_CUDA)
    target_link_libraries(saccade_${name} PRIVATE ${arg_CUDA})
  endif()
endfunction()

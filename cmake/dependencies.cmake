# Libraries from the distribution. scripts/install-packages installs them on Debian and Ubuntu.

find_package(Threads REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(Protobuf REQUIRED)
pkg_check_modules(libav REQUIRED IMPORTED_TARGET libavformat libavcodec libavutil libswscale)
pkg_check_modules(turbojpeg REQUIRED IMPORTED_TARGET libturbojpeg>=2.1)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-cpp)

# For packages whose own CMake files are missing, or ask for more than we use.
function(saccade_find_plain target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "HEADER;SUFFIX" "LIBRARIES")
  find_path(${target}_INCLUDE_DIR ${arg_HEADER} PATH_SUFFIXES ${arg_SUFFIX} REQUIRED)
  add_library(${target} INTERFACE)
  target_include_directories(${target} SYSTEM INTERFACE ${${target}_INCLUDE_DIR})
  foreach(library ${arg_LIBRARIES})
    find_library(${library}_LIBRARY ${library} REQUIRED)
    target_link_libraries(${target} INTERFACE ${${library}_LIBRARY})
  endforeach()
endfunction()

saccade_find_plain(opencv HEADER opencv2/imgproc.hpp SUFFIX opencv4
                   LIBRARIES opencv_imgproc opencv_core)
saccade_find_plain(onednn HEADER oneapi/dnnl/dnnl.hpp LIBRARIES dnnl)
saccade_find_plain(onnx_schema HEADER onnx/onnx_pb.h LIBRARIES onnx_proto)
target_compile_definitions(onnx_schema INTERFACE ONNX_ML=1 ONNX_NAMESPACE=onnx)
target_link_libraries(onnx_schema INTERFACE protobuf::libprotobuf)

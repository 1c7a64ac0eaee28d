# `cpack` makes two Debian packages: saccade and libsaccade-dev.

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_CONTACT "Saccade" CACHE STRING "The packages' Maintainer field")
set(CPACK_STRIP_FILES ON)
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Detections, tracks and events from cameras and video files")

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_DEBIAN_PROGRAM_PACKAGE_NAME saccade)
set(CPACK_DEBIAN_PROGRAM_PACKAGE_SECTION video)
set(CPACK_DEBIAN_PROGRAM_DESCRIPTION "The program, its systemd service and its manual.")
set(CPACK_DEBIAN_PROGRAM_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PROGRAM_PACKAGE_CONTROL_EXTRA PREPEND ${packaging}/debian/)

set(CPACK_DEBIAN_LIBRARY_PACKAGE_NAME libsaccade-dev)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_LIBRARY_DESCRIPTION "The C++ library, its headers and its CMake package.")
set(CPACK_DEBIAN_LIBRARY_PACKAGE_CONTROL_EXTRA ${packaging}/debian/triggers)

# These are opened at run time, so dpkg-shlibdeps cannot see them.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, libvips42t64 | libvips42, tzdata")

if(SACCADE_WITH_CUDA)
  # Pairs of a library and NVIDIA's name for its package, for package_nvidia.cmake.
  set(release ${CUDAToolkit_VERSION_MAJOR}-${CUDAToolkit_VERSION_MINOR})
  set(CPACK_SACCADE_NVIDIA
      ${CUDNN_LIBRARY}=libcudnn9-cuda-${CUDAToolkit_VERSION_MAJOR}
      ${CUDA_cublasLt_LIBRARY}=libcublas-${release} ${CUDA_nvrtc_LIBRARY}=cuda-nvrtc-${release})
  set(CPACK_SACCADE_OPTIONAL libnvjpeg-${release})
  set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_SOURCE_DIR}/cmake/package_nvidia.cmake)
  # The driver's packages have other names on each system, and the program runs without them.
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libcuda1, libnvcuvid1")
endif()

include(CPack)

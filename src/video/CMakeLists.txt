saccade_library(video PUBLIC saccade_gpu PkgConfig::libav PRIVATE saccade_kernels opencv PkgConfig::turbojpeg
                CUDA CUDA::cudart_static ${CMAKE_DL_LIBS})

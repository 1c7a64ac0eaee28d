saccade_library(video PUBLIC saccade_gpu PkgConfig::libav PRIVATE saccade_kernels opencv PkgConfig::turbojpeg
                ZLIB::ZLIB CURL::libcurl OpenSSL::Crypto boost ${CMAKE_DL_LIBS} CUDA CUDA::cudart_static)

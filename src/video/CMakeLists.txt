saccade_library(video PUBLIC saccade_gpu PRIVATE PkgConfig::libav opencv CUDA CUDA::cudart_static)

saccade_library(gpu PUBLIC saccade_base CUDA CUDA::cudart_static)

saccade_library(gpu PUBLIC saccade_compute CUDA CUDA::cudart_static)

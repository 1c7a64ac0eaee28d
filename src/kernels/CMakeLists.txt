saccade_library(kernels PUBLIC saccade_gpu CUDA CUDA::cudart_static)

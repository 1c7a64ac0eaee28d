saccade_library(kernels PUBLIC saccade_gpu saccade_tasks CUDA CUDA::cudart_static)

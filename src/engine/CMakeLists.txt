saccade_library(engine PUBLIC saccade_model saccade_gpu
                PRIVATE saccade_kernels onednn opencv OpenMP::OpenMP_CXX
                CUDA CUDA::cudart_static CUDA::cublasLt cudnn)

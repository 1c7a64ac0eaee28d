# cuBLASLt is loaded at run time, so the linker drops it. Naming it keeps its folder in the RUNPATH.
saccade_library(engine PUBLIC saccade_model saccade_gpu
                PRIVATE saccade_kernels onednn opencv OpenMP::OpenMP_CXX
                CUDA CUDA::cudart_static CUDA::cublasLt cudnn)
# Optimised even in builds for debugging or sanitizers, whose networks would be too slow to test.
set_property(SOURCE cpu/kernels_avx2.cpp cpu/kernels_avx512.cpp APPEND PROPERTY COMPILE_OPTIONS -O2)
# At -O2, GCC leaves loops of unknown length unvectorised.
set_property(SOURCE cpu/preprocess.cpp APPEND PROPERTY COMPILE_OPTIONS -O3)

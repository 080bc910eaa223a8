/* One kernel for each datatype. cuda.c finds them by name. */
#include "modules/cuda_fold.cuh"

#define KERNEL(name, kind, datatype)                                                               \
    extern "C" __global__ void reduce_##name(const __grid_constant__ cuda_reduction_t reduction)   \
    {                                                                                              \
        for (size_t index = size_t(blockIdx.x) * blockDim.x + threadIdx.x;                         \
             index < reduction.bytes / CUDA_VECTOR; index += size_t(gridDim.x) * blockDim.x) {     \
            fold<kind>(reduction, index);                                                          \
        }                                                                                          \
    }

FOR_EACH_KIND(KERNEL)

/* What the files of kernels share, and what tests need to reach each instruction set's variant. */
#ifndef TUTTI_REDUCE_KERNELS_H
#define TUTTI_REDUCE_KERNELS_H

#include "reduce/reduce.h"

/* A predefined datatype's handle is its index, shifted past the bits that give its class. */
#define TYPE(name) (UCC_DT_##name >> 3)

#define KERNEL(name)                                                                               \
    ucc_status_t name(const reducer_t *reducer __attribute__((unused)), void *result,              \
                      const void *const *inputs, int n_inputs, size_t bytes,                       \
                      int divisor __attribute__((unused)))

/* The body of a kernel that hands all its work to another. */
#define DELEGATE(kernel) kernel(reducer, result, inputs, n_inputs, bytes, divisor)

/* A CPU that has one of these has all those before it. */
typedef enum { REDUCE_PORTABLE, REDUCE_AVX2, REDUCE_AVX512, REDUCE_ISA_COUNT } reduce_isa_t;

typedef reduce_kernel_t reduce_kernels_t[UCC_DT_PREDEFINED_LAST][UCC_OP_LAST];

/* Types that fit a vector's lanes, compiled from vector_kernels.h once for each instruction set. */
extern const reduce_kernels_t reduce_portable_kernels;
extern const reduce_kernels_t reduce_avx2_kernels;
extern const reduce_kernels_t reduce_avx512_kernels;

/* The rest: 128-bit types, complex products and (value, index) pairs. */
extern const reduce_kernels_t reduce_scalar_kernels;

/* What any op does with a lone input. */
KERNEL(reduce_copy);

/* Divides integers of at most 64 bits in place, truncating. `type` is their index. */
void reduce_divide_integers(unsigned type, void *values, size_t bytes, int divisor);

/* The widest instruction set that both the CPU and the operating system support. */
reduce_isa_t reduce_isa_best(void);

/* What reduce_table holds on a CPU whose best instruction set is `isa`. */
reducer_t reduce_describe(reduce_isa_t isa, unsigned type, unsigned op);

#endif

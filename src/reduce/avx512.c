/* The vector kernels for AVX-512 F, BW and DQ. Only this file is compiled with those enabled. */
#if defined(__x86_64__)

#define VECTOR_BYTES   64
#define VECTOR_KERNELS reduce_avx512_kernels

#include "reduce/vector.h"

#include <immintrin.h>

static ALWAYS_INLINE vector_t widen(__m256i halves)
{
    return (vector_t)_mm512_cvtph_ps(halves);
}

static ALWAYS_INLINE __m256i narrow(vector_t floats)
{
    return _mm512_cvtps_ph((__m512)canonical_f32(floats), _MM_FROUND_TO_NEAREST_INT);
}

static ALWAYS_INLINE operand_t load_f16(const char *from, size_t size)
{
    if (size < VECTOR_BYTES) {
        return (operand_t){.first =
                               widen(_mm512_castsi512_si256((__m512i)vector_load(from, size)))};
    }
    return (operand_t){widen(_mm256_loadu_si256((const void *)from)),
                       widen(_mm256_loadu_si256((const void *)(from + (VECTOR_BYTES / 2))))};
}

static ALWAYS_INLINE void store_f16(char *to, operand_t total, size_t size)
{
    if (size < VECTOR_BYTES) {
        vector_store(to, (vector_t)_mm512_castsi256_si512(narrow(total.first)), size);
        return;
    }
    _mm256_storeu_si256((void *)to, narrow(total.first));
    _mm256_storeu_si256((void *)(to + (VECTOR_BYTES / 2)), narrow(total.second));
}

#include "reduce/vector_kernels.h"

#endif

/* The vector kernels for AVX2 with F16C. Only this file is compiled with those enabled. */
#if defined(__x86_64__)

#define VECTOR_BYTES   32
#define VECTOR_KERNELS reduce_avx2_kernels

#include "reduce/vector.h"

#include <immintrin.h>

static ALWAYS_INLINE vector_t widen(__m128i halves)
{
    return (vector_t)_mm256_cvtph_ps(halves);
}

static ALWAYS_INLINE __m128i narrow(vector_t floats)
{
    return _mm256_cvtps_ph((__m256)canonical_f32(floats), _MM_FROUND_TO_NEAREST_INT);
}

static ALWAYS_INLINE operand_t load_f16(const char *from, size_t size)
{
    if (size < VECTOR_BYTES) {
        return (operand_t){.first =
                               widen(_mm256_castsi256_si128((__m256i)vector_load(from, size)))};
    }
    return (operand_t){widen(_mm_loadu_si128((const void *)from)),
                       widen(_mm_loadu_si128((const void *)(from + (VECTOR_BYTES / 2))))};
}

static ALWAYS_INLINE void store_f16(char *to, operand_t total, size_t size)
{
    if (size < VECTOR_BYTES) {
        vector_store(to, (vector_t)_mm256_castsi128_si256(narrow(total.first)), size);
        return;
    }
    _mm_storeu_si128((void *)to, narrow(total.first));
    _mm_storeu_si128((void *)(to + (VECTOR_BYTES / 2)), narrow(total.second));
}

#include "reduce/vector_kernels.h"

#endif

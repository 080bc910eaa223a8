/* The vector kernels for AVX2 with F16C. Only this file is compiled with those enabled. */
#if defined(__x86_64__)

#define VECTOR_BYTES   32
#define VECTOR_KERNELS reduce_avx2_kernels

#include "reduce/vector.h"

#include <immintrin.h>

static inline operand_t unpack_f16(vector_t bits)
{
    return (operand_t){(vector_t)_mm256_cvtph_ps(_mm256_castsi256_si128((__m256i)bits)),
                       (vector_t)_mm256_cvtph_ps(_mm256_extracti128_si256((__m256i)bits, 1))};
}

static inline vector_t pack_f16(operand_t total)
{
    __m128i low  = _mm256_cvtps_ph((__m256)canonical_f32(total.first), _MM_FROUND_TO_NEAREST_INT);
    __m128i high = _mm256_cvtps_ph((__m256)canonical_f32(total.second), _MM_FROUND_TO_NEAREST_INT);

    return (vector_t)_mm256_set_m128i(high, low);
}

#include "reduce/vector_kernels.h"

#endif

/* The vector kernels for AVX-512 F, BW and DQ. Only this file is compiled with those enabled. */
#if defined(__x86_64__)

#define VECTOR_BYTES   64
#define VECTOR_KERNELS reduce_avx512_kernels

#include "reduce/vector.h"

#include <immintrin.h>

static inline operand_t unpack_f16(vector_t bits)
{
    return (operand_t){(vector_t)_mm512_cvtph_ps(_mm512_castsi512_si256((__m512i)bits)),
                       (vector_t)_mm512_cvtph_ps(_mm512_extracti64x4_epi64((__m512i)bits, 1))};
}

static inline vector_t pack_f16(operand_t total)
{
    __m256i low  = _mm512_cvtps_ph((__m512)canonical_f32(total.first), _MM_FROUND_TO_NEAREST_INT);
    __m256i high = _mm512_cvtps_ph((__m512)canonical_f32(total.second), _MM_FROUND_TO_NEAREST_INT);

    return (vector_t)_mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
}

#include "reduce/vector_kernels.h"

#endif

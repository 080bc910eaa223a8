/* Vectors of VECTOR_BYTES bytes, which the including file defines, in the vector extensions of GCC
 * and clang. A cast between two vector types keeps the bits, and a comparison sets every bit of the
 * lanes where it holds. */
#ifndef TUTTI_REDUCE_VECTOR_H
#define TUTTI_REDUCE_VECTOR_H

#include "base/compiler.h"

#include <string.h>

#define VECTOR __attribute__((vector_size(VECTOR_BYTES)))

typedef int8_t i8_t VECTOR;
typedef int16_t i16_t VECTOR;
typedef int32_t i32_t VECTOR;
typedef int64_t i64_t VECTOR;
typedef uint8_t u8_t VECTOR;
typedef uint16_t u16_t VECTOR;
typedef uint32_t u32_t VECTOR;
typedef uint64_t u64_t VECTOR;
typedef float f32_t VECTOR;
typedef double f64_t VECTOR;

/* Just bits, whatever the lanes. */
typedef u64_t vector_t;
typedef vector_t unaligned_vector_t __attribute__((aligned(1), may_alias));

/* One vector from memory, in the form that arithmetic is done in. 16-bit floats widen to fill both
 * members, in whichever order of lanes is cheapest. Other types use only `first`, and the compiler
 * drops all work on `second`. */
typedef struct {
    vector_t first;
    vector_t second;
} operand_t;

#define SELECT(mask, yes, no)                                                                      \
    (((vector_t)(mask) & (vector_t)(yes)) | (~(vector_t)(mask) & (vector_t)(no)))

/* `size` is a constant, either VECTOR_BYTES or at most 8, so each of these is one instruction. */
static ALWAYS_INLINE vector_t vector_load(const char *from, size_t size)
{
    if (size == VECTOR_BYTES) {
        return *(const unaligned_vector_t *)from;
    }
    uint64_t word = 0;
    memcpy(&word, from, size);
    return (vector_t){word};
}

static ALWAYS_INLINE void vector_store(char *to, vector_t bits, size_t size)
{
    if (size == VECTOR_BYTES) {
        *(unaligned_vector_t *)to = bits;
        return;
    }
    uint64_t word = bits[0];
    memcpy(to, &word, size);
}

/* Which NaN an instruction returns depends on the CPU and on the order of its operands. */
static ALWAYS_INLINE vector_t canonical_f32(vector_t bits)
{
    /* NOLINTNEXTLINE(misc-redundant-expression): only a NaN differs from itself */
    i32_t is_nan = ((f32_t)bits != (f32_t)bits);
    return (vector_t)(((i32_t)bits & ~is_nan) | (0x7fc00000 & is_nan));
}

static ALWAYS_INLINE vector_t canonical_f64(vector_t bits)
{
    /* NOLINTNEXTLINE(misc-redundant-expression): only a NaN differs from itself */
    i64_t is_nan = (i64_t)((f64_t)bits != (f64_t)bits);
    return (vector_t)(((i64_t)bits & ~is_nan) | (0x7ff8000000000000 & is_nan));
}

#endif

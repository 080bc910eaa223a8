/* The kernels of every type that fits a vector's lanes. The including file supplies load_f16(),
 * store_f16() and VECTOR_KERNELS, the name of the table.
 *
 * All kernels are one loop, fold(), given small functions that the compiler inlines. Tails go
 * through the same functions in a partly filled vector, so position cannot change a result. */
#ifndef TUTTI_REDUCE_VECTOR_KERNELS_H
#define TUTTI_REDUCE_VECTOR_KERNELS_H

#include "reduce/kernels.h"
#include "reduce/vector.h"

typedef operand_t load_t(const char *from, size_t size);
typedef vector_t combine_t(vector_t a, vector_t b);
typedef vector_t finish_t(vector_t total, int divisor);
typedef void store_t(char *to, operand_t total, size_t size);

/* Formats: from memory to operands, and back. */

static ALWAYS_INLINE operand_t load_plain(const char *from, size_t size)
{
    return (operand_t){.first = vector_load(from, size)};
}

static ALWAYS_INLINE void store_plain(char *to, operand_t total, size_t size)
{
    vector_store(to, total.first, size);
}

static ALWAYS_INLINE void store_f32(char *to, operand_t total, size_t size)
{
    vector_store(to, canonical_f32(total.first), size);
}

static ALWAYS_INLINE void store_f64(char *to, operand_t total, size_t size)
{
    vector_store(to, canonical_f64(total.first), size);
}

/* A bfloat16 is the top half of a float, so parting even from odd elements takes no shuffle. */
static ALWAYS_INLINE operand_t load_bf16(const char *from, size_t size)
{
    u32_t bits = (u32_t)vector_load(from, size);
    return (operand_t){(vector_t)(bits << 16), (vector_t)(bits & 0xffff0000)};
}

/* Leaves the nearest bfloat16, the even one of two, in the top half of each lane. */
static ALWAYS_INLINE u32_t round_bf16(vector_t floats)
{
    u32_t bits = (u32_t)canonical_f32(floats);
    return bits + 0x7fff + ((bits >> 16) & 1);
}

static ALWAYS_INLINE void store_bf16(char *to, operand_t total, size_t size)
{
    u32_t bits = (round_bf16(total.first) >> 16) | (round_bf16(total.second) & 0xffff0000);
    vector_store(to, (vector_t)bits, size);
}

/* Arithmetic. */

#define COMBINE(name, lanes, expression)                                                           \
    static ALWAYS_INLINE vector_t name(vector_t left, vector_t right)                              \
    {                                                                                              \
        lanes a = (lanes)left;                                                                     \
        lanes b = (lanes)right;                                                                    \
        return (vector_t)(expression);                                                             \
    }

/* Where neither operand is the lesser, they are equal, or zeros, or one is a NaN. The OR of their
 * bits is then the minimum: it keeps a NaN a NaN, and prefers -0. max(a, b) is -min(-a, -b). */
#define FLOAT_MIN(a, b)                                                                            \
    (((vector_t)(a) & ~(vector_t)((b) < (a))) | ((vector_t)(b) & ~(vector_t)((a) < (b))))

#define FLOAT_ARITHMETIC(lanes, scalar)                                                            \
    COMBINE(add_##lanes, lanes##_t, (a + b))                                                       \
    COMBINE(multiply_##lanes, lanes##_t, (a * b))                                                  \
    COMBINE(lesser_##lanes, lanes##_t, FLOAT_MIN(a, b))                                            \
    COMBINE(greater_##lanes, lanes##_t, -(lanes##_t)FLOAT_MIN(-a, -b))                             \
    static ALWAYS_INLINE vector_t divide_##lanes(vector_t total, int divisor)                      \
    {                                                                                              \
        return (vector_t)((lanes##_t)total / (scalar)divisor);                                     \
    }

FLOAT_ARITHMETIC(f32, float)
FLOAT_ARITHMETIC(f64, double)

static ALWAYS_INLINE vector_t keep(vector_t total, int divisor)
{
    (void)divisor;
    return total;
}

/* The loop. */

enum { UNROLL = 4, WORD_BYTES = 8 };

/* Reduces `count` pieces of `size` bytes at `offset`. It reads them from every input before it
 * writes any, so memory is passed over once and the result may be any input. */
static ALWAYS_INLINE void fold_pieces(char *result, const void *const *inputs, int n_inputs,
                                      int divisor, size_t offset, size_t count, size_t size,
                                      load_t *load, combine_t *combine, finish_t *finish,
                                      store_t *store)
{
    operand_t totals[UNROLL];
    const char *from = (const char *)inputs[0] + offset;

#pragma GCC unroll 4
    for (size_t k = 0; k < count; k++) {
        totals[k] = load(from + (k * size), size);
    }
    for (int i = 1; i < n_inputs; i++) {
        from = (const char *)inputs[i] + offset;
#pragma GCC unroll 4
        for (size_t k = 0; k < count; k++) {
            operand_t next   = load(from + (k * size), size);
            totals[k].first  = combine(totals[k].first, next.first);
            totals[k].second = combine(totals[k].second, next.second);
        }
    }
#pragma GCC unroll 4
    for (size_t k = 0; k < count; k++) {
        operand_t total = {finish(totals[k].first, divisor), finish(totals[k].second, divisor)};
        store(result + offset + (k * size), total, size);
    }
}

static ALWAYS_INLINE void fold(char *result, const void *const *inputs, int n_inputs, size_t bytes,
                               int divisor, size_t element, load_t *load, combine_t *combine,
                               finish_t *finish, store_t *store)
{
    size_t offset = 0;

#define FOLD_WHILE_THEY_FIT(sources, n_sources, count, size)                                       \
    for (; bytes - offset >= (size_t)(count) * (size); offset += (size_t)(count) * (size)) {       \
        fold_pieces(result, sources, n_sources, divisor, offset, count, size, load, combine,       \
                    finish, store);                                                                \
    }

    if (bytes >= VECTOR_BYTES) {
        if (n_inputs == 2) {
            /* No store can change this copy, so the commonest case runs from registers. */
            const void *const pair[] = {inputs[0], inputs[1]};
            FOLD_WHILE_THEY_FIT(pair, 2, UNROLL, VECTOR_BYTES)
        }
        FOLD_WHILE_THEY_FIT(inputs, n_inputs, UNROLL, VECTOR_BYTES)
        FOLD_WHILE_THEY_FIT(inputs, n_inputs, 1, VECTOR_BYTES)
    }
    FOLD_WHILE_THEY_FIT(inputs, n_inputs, 1, WORD_BYTES)
    if (element < WORD_BYTES) {
        FOLD_WHILE_THEY_FIT(inputs, n_inputs, 1, element)
    }
}

/* The kernels. */

/* The commonest reduction of all is of one number or one word, and that is spared the set-up of the
 * loops. */
#define FOLD_KERNEL(name, element, load, combine, store)                                           \
    static NOINLINE KERNEL(name##_many)                                                            \
    {                                                                                              \
        if (unlikely(n_inputs < 2)) {                                                              \
            return DELEGATE(reduce_copy);                                                          \
        }                                                                                          \
        fold(result, inputs, n_inputs, bytes, 1, element, load, combine, keep, store);             \
        return UCC_OK;                                                                             \
    }                                                                                              \
    static NOINLINE KERNEL(name)                                                                   \
    {                                                                                              \
        if (likely((n_inputs >= 2) && (bytes == WORD_BYTES))) {                                    \
            fold_pieces(result, inputs, n_inputs, 1, 0, 1, WORD_BYTES, load, combine, keep,        \
                        store);                                                                    \
            return UCC_OK;                                                                         \
        }                                                                                          \
        if ((n_inputs >= 2) && (bytes == (element))) {                                             \
            fold_pieces(result, inputs, n_inputs, 1, 0, 1, element, load, combine, keep, store);   \
            return UCC_OK;                                                                         \
        }                                                                                          \
        return DELEGATE(name##_many);                                                              \
    }

#define INTEGER_KERNEL(op, lanes, bits, expression)                                                \
    COMBINE(combine_##op##_##lanes##bits, lanes##bits##_t, expression)                             \
    FOLD_KERNEL(op##_##lanes##bits, (bits) / 8, load_plain, combine_##op##_##lanes##bits,          \
                store_plain)

/* Vectors have no integer division, and it costs far more than the second pass. */
#define INTEGER_AVERAGE(name, type, sum)                                                           \
    static KERNEL(name)                                                                            \
    {                                                                                              \
        DELEGATE(sum);                                                                             \
        reduce_divide_integers(type, result, bytes, divisor);                                      \
        return UCC_OK;                                                                             \
    }

/* Signed types share the unsigned kernels wherever two's complement gives the same bits. */
#define INTEGER_KERNELS(bits)                                                                      \
    INTEGER_KERNEL(sum, u, bits, (a + b))                                                          \
    INTEGER_KERNEL(prod, u, bits, (a * b))                                                         \
    INTEGER_KERNEL(land, u, bits, ~((a == 0) | (b == 0)) & 1)                                      \
    INTEGER_KERNEL(lor, u, bits, ((a | b) != 0) & 1)                                               \
    INTEGER_KERNEL(lxor, u, bits, ((a == 0) ^ (b == 0)) & 1)                                       \
    INTEGER_KERNEL(min, u, bits, SELECT(a < b, a, b))                                              \
    INTEGER_KERNEL(max, u, bits, SELECT(a > b, a, b))                                              \
    INTEGER_KERNEL(min, i, bits, SELECT(a < b, a, b))                                              \
    INTEGER_KERNEL(max, i, bits, SELECT(a > b, a, b))                                              \
    INTEGER_AVERAGE(avg_u##bits, TYPE(UINT##bits), sum_u##bits)                                    \
    INTEGER_AVERAGE(avg_i##bits, TYPE(INT##bits), sum_u##bits)

#define FLOAT_KERNELS(type, element, lanes, load)                                                  \
    FOLD_KERNEL(sum_##type, element, load, add_##lanes, store_##type)                              \
    FOLD_KERNEL(prod_##type, element, load, multiply_##lanes, store_##type)                        \
    FOLD_KERNEL(min_##type, element, load, lesser_##lanes, store_##type)                           \
    FOLD_KERNEL(max_##type, element, load, greater_##lanes, store_##type)                          \
    static KERNEL(avg_##type)                                                                      \
    {                                                                                              \
        if (divisor == 1) {                                                                        \
            return DELEGATE(sum_##type);                                                           \
        }                                                                                          \
        fold(result, inputs, n_inputs, bytes, divisor, element, load, add_##lanes, divide_##lanes, \
             store_##type);                                                                        \
        return UCC_OK;                                                                             \
    }

INTEGER_KERNELS(8)
INTEGER_KERNELS(16)
INTEGER_KERNELS(32)
INTEGER_KERNELS(64)

INTEGER_KERNEL(band, u, 8, (a & b))
INTEGER_KERNEL(bor, u, 8, (a | b))
INTEGER_KERNEL(bxor, u, 8, (a ^ b))

FLOAT_KERNELS(f16, 2, f32, load_f16)
FLOAT_KERNELS(bf16, 2, f32, load_bf16)
FLOAT_KERNELS(f32, 4, f32, load_plain)
FLOAT_KERNELS(f64, 8, f64, load_plain)

#define BITWISE_OPS [UCC_OP_BAND] = band_u8, [UCC_OP_BOR] = bor_u8, [UCC_OP_BXOR] = bxor_u8

#define INTEGER_OPS(sign, bits)                                                                    \
    [UCC_OP_SUM] = sum_u##bits, [UCC_OP_PROD] = prod_u##bits, [UCC_OP_MAX] = max_##sign##bits,     \
    [UCC_OP_MIN] = min_##sign##bits, [UCC_OP_LAND] = land_u##bits, [UCC_OP_LOR] = lor_u##bits,     \
    [UCC_OP_LXOR] = lxor_u##bits, [UCC_OP_AVG] = avg_##sign##bits, BITWISE_OPS

#define FLOAT_OPS(type)                                                                            \
    [UCC_OP_SUM] = sum_##type, [UCC_OP_PROD] = prod_##type, [UCC_OP_MAX] = max_##type,             \
    [UCC_OP_MIN] = min_##type, [UCC_OP_AVG] = avg_##type

const reduce_kernels_t VECTOR_KERNELS = {
    [TYPE(INT8)]            = {INTEGER_OPS(i, 8)},
    [TYPE(INT16)]           = {INTEGER_OPS(i, 16)},
    [TYPE(INT32)]           = {INTEGER_OPS(i, 32)},
    [TYPE(INT64)]           = {INTEGER_OPS(i, 64)},
    [TYPE(INT128)]          = {BITWISE_OPS},
    [TYPE(UINT8)]           = {INTEGER_OPS(u, 8)},
    [TYPE(UINT16)]          = {INTEGER_OPS(u, 16)},
    [TYPE(UINT32)]          = {INTEGER_OPS(u, 32)},
    [TYPE(UINT64)]          = {INTEGER_OPS(u, 64)},
    [TYPE(UINT128)]         = {BITWISE_OPS},
    [TYPE(FLOAT16)]         = {FLOAT_OPS(f16)},
    [TYPE(BFLOAT16)]        = {FLOAT_OPS(bf16)},
    [TYPE(FLOAT32)]         = {FLOAT_OPS(f32)},
    [TYPE(FLOAT64)]         = {FLOAT_OPS(f64)},
    [TYPE(FLOAT32_COMPLEX)] = {[UCC_OP_SUM] = sum_f32, [UCC_OP_AVG] = avg_f32},
    [TYPE(FLOAT64_COMPLEX)] = {[UCC_OP_SUM] = sum_f64, [UCC_OP_AVG] = avg_f64},
};

#endif

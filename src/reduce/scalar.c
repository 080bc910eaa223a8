/* Kernels that take one element at a time: 128-bit types, complex products and pairs. */
#include "base/compiler.h"
#include "reduce/kernels.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* Each type T has T_t, load_T() and store_T(). A store makes NaNs canonical and zeroes padding, so
 * equal values leave equal bytes. */

#define SCALAR_TYPE(name, type, stored)                                                            \
    typedef type name##_t;                                                                         \
    static inline name##_t load_##name(const char *from)                                           \
    {                                                                                              \
        name##_t value;                                                                            \
        memcpy(&value, from, sizeof(value));                                                       \
        return value;                                                                              \
    }                                                                                              \
    static inline void store_##name(char *to, name##_t value)                                      \
    {                                                                                              \
        name##_t canonical = stored;                                                               \
        size_t used        = _Generic(value, long double : F128_BYTES, default : sizeof(value));   \
        memcpy(to, &canonical, used);                                                              \
        memset(to + used, 0, sizeof(value) - used);                                                \
    }

/* The x87 format fills only the first 10 bytes. */
#define F128_BYTES ((LDBL_MANT_DIG == 64) ? 10 : sizeof(long double))

enum { F16_INFINITY = 0x7c00, F16_NAN = 0x7e00, BF16_INFINITY = 0x7f80, BF16_NAN = 0x7fc0 };

static inline bool half_is_nan(uint16_t bits, int infinity)
{
    return (bits & INT16_MAX) > infinity;
}

SCALAR_TYPE(i8, int8_t, value)
SCALAR_TYPE(i16, int16_t, value)
SCALAR_TYPE(i32, int32_t, value)
SCALAR_TYPE(i64, int64_t, value)
SCALAR_TYPE(i128, __int128, value)
SCALAR_TYPE(u8, uint8_t, value)
SCALAR_TYPE(u16, uint16_t, value)
SCALAR_TYPE(u32, uint32_t, value)
SCALAR_TYPE(u64, uint64_t, value)
SCALAR_TYPE(u128, unsigned __int128, value)
SCALAR_TYPE(f16, uint16_t, half_is_nan(value, F16_INFINITY) ? F16_NAN : value)
SCALAR_TYPE(bf16, uint16_t, half_is_nan(value, BF16_INFINITY) ? BF16_NAN : value)
SCALAR_TYPE(f32, float, isnan(value) ? NAN : value)
SCALAR_TYPE(f64, double, isnan(value) ? NAN : value)
SCALAR_TYPE(f128, long double, isnan(value) ? NAN : value)

/* A struct of two scalars, with the same three names. */
#define COMPOUND_TYPE(name, type_1, member_1, type_2, member_2)                                    \
    typedef struct {                                                                               \
        type_1##_t member_1;                                                                       \
        type_2##_t member_2;                                                                       \
    } name##_t;                                                                                    \
    static inline name##_t load_##name(const char *from)                                           \
    {                                                                                              \
        return (name##_t){load_##type_1(from),                                                     \
                          load_##type_2(from + offsetof(name##_t, member_2))};                     \
    }                                                                                              \
    static inline void store_##name(char *to, name##_t both)                                       \
    {                                                                                              \
        memset(to, 0, sizeof(both));                                                               \
        store_##type_1(to, both.member_1);                                                         \
        store_##type_2(to + offsetof(name##_t, member_2), both.member_2);                          \
    }

/* `combine` is an expression of a, the total so far, and b; `finish` is one of a and divisor. */
#define FOLD(type, combine, finish)                                                                \
    for (size_t offset = 0; offset < bytes; offset += sizeof(type##_t)) {                          \
        type##_t a = load_##type((const char *)inputs[0] + offset);                                \
        for (int i = 1; i < n_inputs; i++) {                                                       \
            type##_t b = load_##type((const char *)inputs[i] + offset);                            \
            a          = combine;                                                                  \
        }                                                                                          \
        store_##type((char *)result + offset, finish);                                             \
    }

#define FOLD_KERNEL(op, type, combine)                                                             \
    static KERNEL(op##_##type)                                                                     \
    {                                                                                              \
        if (n_inputs < 2) {                                                                        \
            return DELEGATE(reduce_copy);                                                          \
        }                                                                                          \
        FOLD(type, combine, a)                                                                     \
        return UCC_OK;                                                                             \
    }

#define AVERAGE_KERNEL(type, summed_as)                                                            \
    static KERNEL(avg_##type)                                                                      \
    {                                                                                              \
        if (divisor == 1) {                                                                        \
            return DELEGATE(sum_##summed_as);                                                      \
        }                                                                                          \
        FOLD(summed_as, a + b, (type##_t)a / divisor)                                              \
        return UCC_OK;                                                                             \
    }

/* order_T(a, b, direction) is positive if a is the better value, negative if b is, and zero for a
 * tie. Greater values are better in the direction UP, lesser ones in DOWN, and NaNs in both. */

enum { UP = 1, DOWN = -1 };

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define INTEGER_ORDER(type)                                                                        \
    static inline int order_##type(type##_t a, type##_t b, int direction)                          \
    {                                                                                              \
        return direction * COMPARE(a, b);                                                          \
    }

#define FLOAT_ORDER(type)                                                                          \
    static inline int order_##type(type##_t a, type##_t b, int direction)                          \
    {                                                                                              \
        if (isunordered(a, b)) {                                                                   \
            return (isnan(a) != 0) - (isnan(b) != 0);                                              \
        }                                                                                          \
        return direction * ((a == b) ? (signbit(b) != 0) - (signbit(a) != 0) : COMPARE(a, b));     \
    }

/* Turns sign and magnitude into an integer of the same rank, with -0 just below +0. */
static inline int half_rank(uint16_t bits)
{
    return (bits > INT16_MAX) ? INT16_MAX - bits : bits;
}

#define HALF_ORDER(type, infinity)                                                                 \
    static inline int order_##type(type##_t a, type##_t b, int direction)                          \
    {                                                                                              \
        if (half_is_nan(a, infinity) || half_is_nan(b, infinity)) {                                \
            return half_is_nan(a, infinity) - half_is_nan(b, infinity);                            \
        }                                                                                          \
        return direction * (half_rank(a) - half_rank(b));                                          \
    }

/* Pairs are totally ordered, which makes the choice of the best commutative and associative. */
#define PAIR_KERNELS(type)                                                                         \
    COMPOUND_TYPE(pair_##type, type, value, i32, index)                                            \
    static inline bool beats_##type(pair_##type##_t a, pair_##type##_t b, int direction)           \
    {                                                                                              \
        int order = order_##type(a.value, b.value, direction);                                     \
        return (order > 0) || ((order == 0) && (a.index < b.index));                               \
    }                                                                                              \
    FOLD_KERNEL(max, pair_##type, beats_##type(a, b, UP) ? a : b)                                  \
    FOLD_KERNEL(min, pair_##type, beats_##type(a, b, DOWN) ? a : b)

#define EXTREME_KERNELS(type)                                                                      \
    FOLD_KERNEL(max, type, (order_##type(a, b, UP) > 0) ? a : b)                                   \
    FOLD_KERNEL(min, type, (order_##type(a, b, DOWN) > 0) ? a : b)

/* C's own complex product rescues infinities, in ways that vary with the compiler and its flags. */
#define COMPLEX_KERNEL(type)                                                                       \
    COMPOUND_TYPE(complex_##type, type, re, type, im)                                              \
    FOLD_KERNEL(                                                                                   \
        prod, complex_##type,                                                                      \
        ((complex_##type##_t){(a.re * b.re) - (a.im * b.im), (a.re * b.im) + (a.im * b.re)}))

#define FOR_EACH_INTEGER(apply)                                                                    \
    apply(i8) apply(i16) apply(i32) apply(i64) apply(i128) apply(u8) apply(u16) apply(u32)         \
        apply(u64) apply(u128)

FOR_EACH_INTEGER(INTEGER_ORDER)
HALF_ORDER(f16, F16_INFINITY)
HALF_ORDER(bf16, BF16_INFINITY)
FLOAT_ORDER(f32)
FLOAT_ORDER(f64)
FLOAT_ORDER(f128)

FOR_EACH_INTEGER(PAIR_KERNELS)
PAIR_KERNELS(f16)
PAIR_KERNELS(bf16)
PAIR_KERNELS(f32)
PAIR_KERNELS(f64)
PAIR_KERNELS(f128)

FOLD_KERNEL(sum, u128, (a + b))
FOLD_KERNEL(prod, u128, (a * b))
FOLD_KERNEL(land, u128, (a != 0) && (b != 0))
FOLD_KERNEL(lor, u128, (a != 0) || (b != 0))
FOLD_KERNEL(lxor, u128, (a != 0) != (b != 0))
FOLD_KERNEL(sum, f128, (a + b))
FOLD_KERNEL(prod, f128, (a * b))

AVERAGE_KERNEL(i128, u128)
AVERAGE_KERNEL(u128, u128)
AVERAGE_KERNEL(f128, f128)

EXTREME_KERNELS(i128)
EXTREME_KERNELS(u128)
EXTREME_KERNELS(f128)

COMPLEX_KERNEL(f32)
COMPLEX_KERNEL(f64)
COMPLEX_KERNEL(f128)

#define PAIR_OPS(type) [UCC_OP_MAXLOC] = max_pair_##type, [UCC_OP_MINLOC] = min_pair_##type

#define WIDE_OPS(type, arithmetic)                                                                 \
    [UCC_OP_SUM] = sum_##arithmetic, [UCC_OP_PROD] = prod_##arithmetic, [UCC_OP_MAX] = max_##type, \
    [UCC_OP_MIN] = min_##type, [UCC_OP_AVG] = avg_##type, PAIR_OPS(type)

#define LOGICAL_OPS [UCC_OP_LAND] = land_u128, [UCC_OP_LOR] = lor_u128, [UCC_OP_LXOR] = lxor_u128

const reduce_kernels_t reduce_scalar_kernels = {
    [TYPE(INT8)]            = {PAIR_OPS(i8)},
    [TYPE(INT16)]           = {PAIR_OPS(i16)},
    [TYPE(INT32)]           = {PAIR_OPS(i32)},
    [TYPE(INT64)]           = {PAIR_OPS(i64)},
    [TYPE(INT128)]          = {WIDE_OPS(i128, u128), LOGICAL_OPS},
    [TYPE(UINT8)]           = {PAIR_OPS(u8)},
    [TYPE(UINT16)]          = {PAIR_OPS(u16)},
    [TYPE(UINT32)]          = {PAIR_OPS(u32)},
    [TYPE(UINT64)]          = {PAIR_OPS(u64)},
    [TYPE(UINT128)]         = {WIDE_OPS(u128, u128), LOGICAL_OPS},
    [TYPE(FLOAT16)]         = {PAIR_OPS(f16)},
    [TYPE(BFLOAT16)]        = {PAIR_OPS(bf16)},
    [TYPE(FLOAT32)]         = {PAIR_OPS(f32)},
    [TYPE(FLOAT64)]         = {PAIR_OPS(f64)},
    [TYPE(FLOAT128)]        = {WIDE_OPS(f128, f128)},
    [TYPE(FLOAT32_COMPLEX)] = {[UCC_OP_PROD] = prod_complex_f32},
    [TYPE(FLOAT64_COMPLEX)] = {[UCC_OP_PROD] = prod_complex_f64},
    [TYPE(FLOAT128_COMPLEX)] =
        {[UCC_OP_PROD] = prod_complex_f128, [UCC_OP_SUM] = sum_f128, [UCC_OP_AVG] = avg_f128},
};

KERNEL(reduce_copy)
{
    (void)n_inputs;
    if ((result != inputs[0]) && (bytes > 0)) {
        memcpy(result, inputs[0], bytes);
    }
    return UCC_OK;
}

/* C promotes narrow integers to int, so the divisor need not fit their type. */
#define DIVIDE_CASE(name, type)                                                                    \
    case TYPE(name):                                                                               \
        for (size_t offset = 0; offset < bytes; offset += sizeof(type##_t)) {                      \
            char *value = (char *)values + offset;                                                 \
            store_##type(value, (type##_t)(load_##type(value) / divisor));                         \
        }                                                                                          \
        break

void reduce_divide_integers(unsigned type, void *values, size_t bytes, int divisor)
{
    if (divisor == 1) {
        return;
    }
    switch (type) {
        DIVIDE_CASE(INT8, i8);
        DIVIDE_CASE(INT16, i16);
        DIVIDE_CASE(INT32, i32);
        DIVIDE_CASE(INT64, i64);
        DIVIDE_CASE(UINT8, u8);
        DIVIDE_CASE(UINT16, u16);
        DIVIDE_CASE(UINT32, u32);
        DIVIDE_CASE(UINT64, u64);
    default:
        break;
    }
}

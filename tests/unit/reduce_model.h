/* docs/reductions.md as slow, plain code that shares nothing with the kernels. Every integer is
 * held in 128 bits and every float in a long double. */
#ifndef TUTTI_TESTS_REDUCE_MODEL_H
#define TUTTI_TESTS_REDUCE_MODEL_H

#include <ucc/api/ucc.h>

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef unsigned __int128 uint128_t;
typedef enum { SIGNED, UNSIGNED, REAL, COMPLEX } family_t;

typedef struct {
    ucc_datatype_t handle;
    const char *name;
    family_t family;
    int size;          /* of a value, or of each half of a complex one */
    int fraction_bits; /* of a 16-bit float */
} type_t;

static const type_t types[] = {
    {UCC_DT_INT8, "int8", SIGNED, 1, 0},
    {UCC_DT_INT16, "int16", SIGNED, 2, 0},
    {UCC_DT_INT32, "int32", SIGNED, 4, 0},
    {UCC_DT_INT64, "int64", SIGNED, 8, 0},
    {UCC_DT_INT128, "int128", SIGNED, 16, 0},
    {UCC_DT_UINT8, "uint8", UNSIGNED, 1, 0},
    {UCC_DT_UINT16, "uint16", UNSIGNED, 2, 0},
    {UCC_DT_UINT32, "uint32", UNSIGNED, 4, 0},
    {UCC_DT_UINT64, "uint64", UNSIGNED, 8, 0},
    {UCC_DT_UINT128, "uint128", UNSIGNED, 16, 0},
    {UCC_DT_FLOAT16, "float16", REAL, 2, 10},
    {UCC_DT_FLOAT32, "float32", REAL, 4, 0},
    {UCC_DT_FLOAT64, "float64", REAL, 8, 0},
    {UCC_DT_BFLOAT16, "bfloat16", REAL, 2, 7},
    {UCC_DT_FLOAT128, "float128", REAL, sizeof(long double), 0},
    {UCC_DT_FLOAT32_COMPLEX, "float32_complex", COMPLEX, 4, 0},
    {UCC_DT_FLOAT64_COMPLEX, "float64_complex", COMPLEX, 8, 0},
    {UCC_DT_FLOAT128_COMPLEX, "float128_complex", COMPLEX, sizeof(long double), 0},
};

/* The bytes of a long double that are not padding. */
enum { LONG_DOUBLE_BYTES = (LDBL_MANT_DIG == 64) ? 10 : sizeof(long double) };

typedef struct {
    uint128_t integer; /* sign-extended, if its type has a sign */
    long double re;
    long double im;
    int32_t index;
} value_t;

static inline bool is_located(unsigned op)
{
    return (op == UCC_OP_MAXLOC) || (op == UCC_OP_MINLOC);
}

static inline bool is_arithmetic(unsigned op)
{
    return (op == UCC_OP_SUM) || (op == UCC_OP_PROD) || (op == UCC_OP_AVG);
}

static inline bool model_fits(const type_t *type, unsigned op)
{
    bool compares = (op == UCC_OP_MAX) || (op == UCC_OP_MIN) || is_located(op);

    return (type->family <= UNSIGNED) || is_arithmetic(op) || ((type->family == REAL) && compares);
}

static inline size_t index_offset(const type_t *type)
{
    return (type->size < 4) ? 4 : type->size;
}

static inline size_t model_element(const type_t *type, unsigned op)
{
    if (is_located(op)) {
        return 2 * index_offset(type);
    }
    return (type->family == COMPLEX) ? 2 * type->size : type->size;
}

/* Keeps the low `size` bytes, and extends them as the type does. */
static inline uint128_t wrap(const type_t *type, uint128_t value)
{
    int unused = 128 - (8 * type->size);

    value <<= unused;
    return (type->family == SIGNED) ? (uint128_t)((__int128)value >> unused) : value >> unused;
}

static inline double half_decode(unsigned bits, int fraction_bits)
{
    int one      = 1 << fraction_bits;
    int top      = 0x7fff / one;
    int exponent = (int)(bits & 0x7fff) / one;
    int fraction = (int)bits % one;
    double value = ldexp(one + fraction, exponent - (top / 2) - fraction_bits);

    if (exponent == 0) {
        value = ldexp(fraction, 1 - (top / 2) - fraction_bits);
    } else if (exponent == top) {
        value = (fraction == 0) ? INFINITY : NAN;
    }
    return (bits & 0x8000) ? -value : value;
}

static inline uint16_t half_encode(double value, int fraction_bits)
{
    int one  = 1 << fraction_bits;
    int top  = 0x7fff / one;
    int bias = top / 2;

    if (isnan(value)) {
        return (top * one) + (one / 2);
    }
    int bits = top * one;
    if (fabs(value) < ldexp(1, bias + 1)) {
        int exponent = (fabs(value) < ldexp(1, 1 - bias)) ? 1 - bias : ilogb(value);
        int units    = (int)rint(ldexp(fabs(value), fraction_bits - exponent));
        bits         = ((exponent + bias - 1) * one) + units;
    }
    return signbit(value) ? bits + 0x8000 : bits;
}

typedef union {
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    uint128_t u128;
    float f32;
    double f64;
    long double f128;
} cell_t;

static inline uint128_t read_bits(const char *from, int size)
{
    cell_t cell = {.u128 = 0};

    memcpy(&cell, from, size);
    switch (size) {
    case 1:
        return cell.u8;
    case 2:
        return cell.u16;
    case 4:
        return cell.u32;
    case 8:
        return cell.u64;
    default:
        return cell.u128;
    }
}

static inline void write_bits(char *to, int size, uint128_t bits)
{
    bool little_endian = (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

    memcpy(to, (char *)&bits + (little_endian ? 0 : sizeof(bits) - size), size);
}

static inline long double read_real(const type_t *type, const char *from)
{
    cell_t cell = {.u128 = 0};

    memcpy(&cell, from, type->size);
    switch (type->size) {
    case 2:
        return half_decode(cell.u16, type->fraction_bits);
    case 4:
        return cell.f32;
    case 8:
        return cell.f64;
    default:
        return cell.f128;
    }
}

/* Leaves a long double's padding alone. */
static inline void write_real(const type_t *type, char *to, long double value)
{
    cell_t cell = {.f128 = isnan(value) ? NAN : value};

    if (type->size == 2) {
        cell.u16 = half_encode((double)value, type->fraction_bits);
    } else if (type->size == 4) {
        cell = isnan(value) ? (cell_t){.u32 = 0x7fc00000} : (cell_t){.f32 = (float)value};
    } else if (type->size == 8) {
        cell = isnan(value) ? (cell_t){.u64 = 0x7ff8000000000000} : (cell_t){.f64 = (double)value};
    }
    memcpy(to, &cell, (type->size > 8) ? LONG_DOUBLE_BYTES : type->size);
}

#define APPLY(a, symbol, b)                                                                        \
    (((symbol) == '+') ? (a) + (b) : ((symbol) == '*') ? (a) * (b) : (a) / (b))

/* One operation, rounded to the precision that the type accumulates in. */
static inline long double calculate(const type_t *type, long double a, char symbol, long double b)
{
    if (type->size <= 4) {
        return APPLY((float)a, symbol, (float)b);
    }
    if (type->size == 8) {
        return APPLY((double)a, symbol, (double)b);
    }
    return APPLY(a, symbol, b);
}

static inline bool is_less(const type_t *type, const value_t *a, const value_t *b)
{
    switch (type->family) {
    case SIGNED:
        return (__int128)a->integer < (__int128)b->integer;
    case UNSIGNED:
        return a->integer < b->integer;
    default:
        return (a->re < b->re) || ((a->re == b->re) && signbit(a->re) && !signbit(b->re));
    }
}

static inline value_t choose(const type_t *type, bool greatest, value_t a, value_t b)
{
    if (!isnan(a.re) != !isnan(b.re)) {
        return isnan(a.re) ? a : b;
    }
    if (is_less(type, &a, &b)) {
        return greatest ? b : a;
    }
    if (is_less(type, &b, &a)) {
        return greatest ? a : b;
    }
    return (a.index <= b.index) ? a : b;
}

static inline value_t multiply(const type_t *type, value_t a, value_t b)
{
    value_t product = {.integer = a.integer * b.integer, .re = calculate(type, a.re, '*', b.re)};

    if (type->family == COMPLEX) {
        product.re = calculate(type, product.re, '+', -calculate(type, a.im, '*', b.im));
        product.im = calculate(type, calculate(type, a.re, '*', b.im), '+',
                               calculate(type, a.im, '*', b.re));
    }
    return product;
}

static inline value_t combine(const type_t *type, unsigned op, value_t a, value_t b)
{
    switch (op) {
    case UCC_OP_SUM:
    case UCC_OP_AVG:
        return (value_t){.integer = a.integer + b.integer,
                         .re      = calculate(type, a.re, '+', b.re),
                         .im      = calculate(type, a.im, '+', b.im)};
    case UCC_OP_PROD:
        return multiply(type, a, b);
    case UCC_OP_LAND:
        return (value_t){.integer = (a.integer != 0) && (b.integer != 0)};
    case UCC_OP_LOR:
        return (value_t){.integer = (a.integer != 0) || (b.integer != 0)};
    case UCC_OP_LXOR:
        return (value_t){.integer = (a.integer == 0) != (b.integer == 0)};
    case UCC_OP_BAND:
        return (value_t){.integer = a.integer & b.integer};
    case UCC_OP_BOR:
        return (value_t){.integer = a.integer | b.integer};
    case UCC_OP_BXOR:
        return (value_t){.integer = a.integer ^ b.integer};
    default:
        return choose(type, (op == UCC_OP_MAX) || (op == UCC_OP_MAXLOC), a, b);
    }
}

static inline value_t divide(const type_t *type, value_t total, int divisor)
{
    uint128_t sum = wrap(type, total.integer);

    return (value_t){
        .integer = (type->family == SIGNED) ? (uint128_t)((__int128)sum / divisor) : sum / divisor,
        .re      = calculate(type, total.re, '/', divisor),
        .im      = calculate(type, total.im, '/', divisor),
    };
}

static inline value_t read_value(const type_t *type, unsigned op, const char *from)
{
    value_t value = {0};

    if (type->family <= UNSIGNED) {
        value.integer = wrap(type, read_bits(from, type->size));
    } else {
        value.re = read_real(type, from);
    }
    if (type->family == COMPLEX) {
        value.im = read_real(type, from + type->size);
    }
    if (is_located(op)) {
        memcpy(&value.index, from + index_offset(type), sizeof(value.index));
    }
    return value;
}

static inline void write_value(const type_t *type, unsigned op, char *to, value_t value)
{
    if (type->family <= UNSIGNED) {
        write_bits(to, type->size, value.integer);
    } else {
        write_real(type, to, value.re);
    }
    if (type->family == COMPLEX) {
        write_real(type, to + type->size, value.im);
    }
    if (is_located(op)) {
        memcpy(to + index_offset(type), &value.index, sizeof(value.index));
    }
}

/* `result` overlaps no input. */
static inline void model_reduce(const type_t *type, unsigned op, char *result,
                                const void *const *inputs, int n_inputs, size_t bytes, int divisor)
{
    bool divides = (op == UCC_OP_AVG) && (divisor != 1);

    if ((n_inputs == 1) && !divides) {
        memcpy(result, inputs[0], bytes);
        return;
    }
    memset(result, 0, bytes);
    for (size_t offset = 0; offset < bytes; offset += model_element(type, op)) {
        value_t total = read_value(type, op, (const char *)inputs[0] + offset);
        for (int i = 1; i < n_inputs; i++) {
            total =
                combine(type, op, total, read_value(type, op, (const char *)inputs[i] + offset));
        }
        write_value(type, op, result + offset, divides ? divide(type, total, divisor) : total);
    }
}

#endif

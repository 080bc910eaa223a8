#include "pattern.h"

#include "base/compiler.h"
#include "base/hash.h"
#include "reduce/reduce.h"

#include <complex.h>
#include <math.h>
#include <string.h>

/* A vector repeats, so that its reduction is computed once. The period is prime, so a chunk that
 * lands in the wrong place shows. */
enum { PERIOD = 1021 };

/* No result passes 127, the most that int8 holds. In larger teams, ranks take turns to add. */
enum { MOST_TERMS = 32, LARGEST_TERM = 3, MOST_FACTORS = 6, LARGEST_VALUE = 127 };

#define NATIVE_TYPES(X)                                                                            \
    X(INT8, int8_t)                                                                                \
    X(INT16, int16_t)                                                                              \
    X(INT32, int32_t)                                                                              \
    X(INT64, int64_t)                                                                              \
    X(INT128, __int128)                                                                            \
    X(UINT8, uint8_t)                                                                              \
    X(UINT16, uint16_t)                                                                            \
    X(UINT32, uint32_t)                                                                            \
    X(UINT64, uint64_t)                                                                            \
    X(UINT128, unsigned __int128)                                                                  \
    X(FLOAT32, float)                                                                              \
    X(FLOAT64, double)                                                                             \
    X(FLOAT128, long double)                                                                       \
    X(FLOAT32_COMPLEX, float complex)                                                              \
    X(FLOAT64_COMPLEX, double complex)                                                             \
    X(FLOAT128_COMPLEX, long double complex)

/* A positive float16 is a float with 13 bits fewer, and an exponent that is biased by 112 less. */
static const float HALF_BIAS = 0x1p-112F;
enum { HALF_SHIFT = 13, BFLOAT_SHIFT = 16 };

typedef union {
    float value;
    uint32_t bits;
} single_t;

static void store(ucc_datatype_t type, void *element, int value)
{
    switch (type) {
#define STORE(name, native)                                                                        \
    case UCC_DT_##name:                                                                            \
        *(native *)element = (native)value;                                                        \
        break;
        NATIVE_TYPES(STORE)
    case UCC_DT_FLOAT16:
        *(uint16_t *)element = (single_t){(float)value * HALF_BIAS}.bits >> HALF_SHIFT;
        break;
    default:
        *(uint16_t *)element = (single_t){(float)value}.bits >> BFLOAT_SHIFT;
    }
}

static double complex load(ucc_datatype_t type, const void *element)
{
    switch (type) {
#define LOAD(name, native)                                                                         \
    case UCC_DT_##name:                                                                            \
        return (double complex)(*(const native *)element);
        NATIVE_TYPES(LOAD)
    case UCC_DT_FLOAT16:
        return (single_t){.bits = (uint32_t)(*(const uint16_t *)element) << HALF_SHIFT}.value /
               HALF_BIAS;
    default:
        return (single_t){.bits = (uint32_t)(*(const uint16_t *)element) << BFLOAT_SHIFT}.value;
    }
}

static bool has_turn(const pattern_t *pattern, uint32_t rank, size_t position, uint32_t most)
{
    return ((rank + position) % ((pattern->ranks + most - 1) / most)) == 0;
}

static int input(const pattern_t *pattern, uint32_t rank, size_t position)
{
    uint32_t random = hash_add(hash_add(pattern->seed, rank), position) >> 32;

    switch (pattern->op) {
    case UCC_OP_SUM:
    case UCC_OP_AVG:
        return has_turn(pattern, rank, position, MOST_TERMS) ? 1 + (int)(random % LARGEST_TERM) : 0;
    case UCC_OP_PROD:
        return has_turn(pattern, rank, position, MOST_FACTORS) ? 1 + (int)(random % 2) : 1;
    default:
        return (int)(random % (LARGEST_VALUE + 1));
    }
}

static double reduction(const pattern_t *pattern, size_t position)
{
    double result = input(pattern, 0, position);

    for (uint32_t rank = 1; rank < pattern->ranks; rank++) {
        double value = input(pattern, rank, position);

        result = (pattern->op == UCC_OP_PROD)  ? result * value
                 : (pattern->op == UCC_OP_MIN) ? fmin(result, value)
                 : (pattern->op == UCC_OP_MAX) ? fmax(result, value)
                                               : result + value;
    }
    if (pattern->op != UCC_OP_AVG) {
        return result;
    }
    result /= pattern->ranks;
    return (UCC_PREDEFINED_DT(pattern->type) <= UCC_DT_UINT128) ? trunc(result) : result;
}

void pattern_fill(const pattern_t *pattern, uint32_t rank, size_t first, char *buffer, size_t count)
{
    size_t size = reduce_type_size[pattern->type];

    for (size_t i = 0; i < min_size(count, PERIOD); i++) {
        store(UCC_PREDEFINED_DT(pattern->type), buffer + i * size,
              input(pattern, rank, (first + i) % PERIOD));
    }
    for (size_t i = PERIOD; i < count; i += PERIOD) {
        memcpy(buffer + i * size, buffer, min_size(count - i, PERIOD) * size);
    }
}

bool pattern_matches(const pattern_t *pattern, uint32_t rank, size_t first, const char *buffer,
                     size_t count, mismatch_t *mismatch)
{
    size_t size = reduce_type_size[pattern->type];
    /* Only the division of an average rounds. */
    double tolerance = (pattern->op != UCC_OP_AVG) ? 0 : (size == 2) ? 0x1p-7 : 0x1p-22;
    double period[PERIOD];

    for (size_t i = 0; i < count; i++) {
        if (i < PERIOD) {
            size_t position = (first + i) % PERIOD;

            period[i] = (rank == PATTERN_REDUCED) ? reduction(pattern, position)
                                                  : input(pattern, rank, position);
        }
        double expected      = period[i % PERIOD];
        double complex found = load(UCC_PREDEFINED_DT(pattern->type), buffer + i * size);

        if (!(fabs(creal(found) - expected) <= (tolerance * expected)) || (cimag(found) != 0)) {
            *mismatch = (mismatch_t){i, creal(found), expected};
            return false;
        }
    }
    return true;
}

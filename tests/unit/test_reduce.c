/* Compares one instruction set's kernels with the model, bit for bit. The argument names the set.
 */
#include "reduce_model.h"

#include "base/compiler.h"
#include "reduce/kernels.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

enum {
    WIDEST      = 64,
    SWEEP_BYTES = (10 * WIDEST) + 32, /* two unrolled turns of the widest loop, and every tail */
    LONG_BYTES  = 4096 + 96,
    MOST_INPUTS = 100000,
    APART       = -1, /* the result is none of the inputs */
    GUARD       = 0xa5,
};

static const char *const isa_names[] = {"portable", "avx2", "avx512"};
static reduce_isa_t isa;

/* The case in hand. */
static const type_t *type;
static unsigned op;
static size_t element;

static uint64_t random_bits(void)
{
    static uint64_t state = 0x9e3779b97f4a7c15;

    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state;
}

static size_t random_below(size_t limit)
{
    return (random_bits() >> 16) % limit;
}

static void random_integer(char *to)
{
    uint128_t sign             = (uint128_t)1 << ((8 * type->size) - 1);
    const uint128_t specials[] = {0, 0, 0, 1, 2, -1, sign, sign - 1, sign + 1, sign >> 1};

    if (random_below(2) == 0) {
        write_bits(to, type->size, specials[random_below(ARRAY_LENGTH(specials))]);
    }
}

/* Random bits give NaNs with payloads and extreme exponents. Most are not valid long doubles. */
static void random_real(char *to)
{
    static const long double specials[] = {
        0,       0,       0,       1,       INFINITY,     NAN,          65504,   0x1p-24,
        FLT_MAX, FLT_MIN, DBL_MAX, DBL_MIN, FLT_TRUE_MIN, DBL_TRUE_MIN, LDBL_MAX};
    size_t choice = random_below(8);

    if (choice < 2) {
        long double special = specials[random_below(ARRAY_LENGTH(specials))];
        write_real(type, to, (choice == 0) ? special : -special);
    } else if ((choice == 2) && (type->size <= 8)) {
        /* Nearly all ones: a negative NaN, often a signalling one. */
        int quiet_bit = (type->size == 2) ? type->fraction_bits - 1 : (type->size == 4) ? 22 : 51;
        if (random_below(4) == 0) {
            write_bits(to, type->size, ~((uint128_t)random_below(2) << quiet_bit));
        }
    } else {
        write_real(type, to, (long double)(int64_t)random_bits() * 0x1p-61L);
    }
}

/* Padding is left holding noise. */
static void fill(char *buffer, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++) {
        buffer[i] = (char)(random_bits() >> 24);
    }
    for (char *at = buffer; at < buffer + bytes; at += element) {
        if (type->family <= UNSIGNED) {
            random_integer(at);
        } else {
            random_real(at);
        }
        if (type->family == COMPLEX) {
            random_real(at + type->size);
        }
    }
}

static void run_kernel(char *result, const void *const *inputs, int n_inputs, size_t bytes,
                       int divisor, const char *expected)
{
    reducer_t reducer = reduce_describe(isa, type->handle >> 3, op);

    assert_int_equal(reducer.kernel(&reducer, result, inputs, n_inputs, bytes, divisor), UCC_OK);
    if (memcmp(result, expected, bytes) != 0) {
        print_error("%s %s of %d inputs of %zu bytes, divisor %d\n", type->name, reduce_op_name(op),
                    n_inputs, bytes, divisor);
        assert_memory_equal(result, expected, min_size(bytes, 1024));
        fail();
    }
}

static void check(const void *const *inputs, int n_inputs, size_t bytes, int divisor)
{
    char *expected = malloc(bytes);
    char *result   = malloc(bytes);

    model_reduce(type, op, expected, inputs, n_inputs, bytes, divisor);
    run_kernel(result, inputs, n_inputs, bytes, divisor, expected);
    free(result);
    free(expected);
}

typedef struct {
    int n_inputs;
    int divisor;
    char inputs[9][LONG_BYTES];
    char expected[LONG_BYTES];
} sample_t;

static const sample_t *make_sample(int n_inputs, size_t bytes, int divisor)
{
    static sample_t sample;
    const void *inputs[ARRAY_LENGTH(sample.inputs)];

    sample.n_inputs = n_inputs;
    sample.divisor  = divisor;
    for (int i = 0; i < n_inputs; i++) {
        fill(sample.inputs[i], bytes);
        inputs[i] = sample.inputs[i];
    }
    model_reduce(type, op, sample.expected, inputs, n_inputs, bytes, divisor);
    return &sample;
}

/* Reduces the start of a sample. The result lies `skew` bytes into a cache line, between guards.
 * Inputs are skewed at random, and end with their allocations so that ASan sees an overread. */
static void check_placed(const sample_t *sample, size_t bytes, size_t skew, int alias)
{
    _Alignas(WIDEST) static char space[LONG_BYTES + (3 * WIDEST)];
    char *blocks[ARRAY_LENGTH(sample->inputs)];
    const void *inputs[ARRAY_LENGTH(sample->inputs)];
    char guard[WIDEST];
    char *result = space + WIDEST + skew;

    memset(guard, GUARD, WIDEST);
    memset(result - WIDEST, GUARD, bytes + (2 * sizeof(guard)));
    for (int i = 0; i < sample->n_inputs; i++) {
        size_t lead = 1 + random_below(WIDEST);
        blocks[i]   = malloc(lead + bytes);
        inputs[i]   = memcpy((i == alias) ? result : blocks[i] + lead, sample->inputs[i], bytes);
    }
    run_kernel(result, inputs, sample->n_inputs, bytes, sample->divisor, sample->expected);
    assert_memory_equal(result - WIDEST, guard, WIDEST);
    assert_memory_equal(result + bytes, guard, WIDEST);
    for (int i = 0; i < sample->n_inputs; i++) {
        assert_true((i == alias) || (memcmp(inputs[i], sample->inputs[i], bytes) == 0));
        free(blocks[i]);
    }
}

static void select_case(ucc_datatype_t handle, unsigned chosen_op)
{
    type    = &types[handle >> 3];
    op      = chosen_op;
    element = model_element(type, op);
}

static void for_each_case(void (*body)(void))
{
    for (size_t t = 0; t < ARRAY_LENGTH(types); t++) {
        for (unsigned o = 0; o < UCC_OP_LAST; o++) {
            if (model_fits(&types[t], o)) {
                select_case(types[t].handle, o);
                body();
            }
        }
    }
}

/* Defines a test whose body runs for each type with each op that fits it. */
#define TEST_EACH_CASE(name)                                                                       \
    static void name##_case(void);                                                                 \
    static void name(void **state)                                                                 \
    {                                                                                              \
        (void)state;                                                                               \
        for_each_case(name##_case);                                                                \
    }                                                                                              \
    static void name##_case(void)

TEST_EACH_CASE(every_length)
{
    for (int n_inputs = 1; n_inputs <= 3; n_inputs++) {
        const sample_t *sample = make_sample(n_inputs, SWEEP_BYTES, 3);
        for (size_t bytes = 0; bytes <= SWEEP_BYTES; bytes += element) {
            check_placed(sample, bytes, random_below(WIDEST), APART);
        }
    }
}

TEST_EACH_CASE(every_alignment)
{
    const sample_t *sample = make_sample(2, LONG_BYTES, 2);

    for (size_t skew = 0; skew < WIDEST; skew++) {
        check_placed(sample, LONG_BYTES - (element * random_below(8)), skew, APART);
        check_placed(sample, LONG_BYTES - (element * random_below(8)), skew, (int)(skew / 2) % 2);
    }
}

TEST_EACH_CASE(result_is_any_input)
{
    for (int n_inputs = 1; n_inputs <= 9; n_inputs++) {
        const sample_t *sample = make_sample(n_inputs, SWEEP_BYTES, n_inputs);
        for (int alias = 0; alias < n_inputs; alias++) {
            check_placed(sample, SWEEP_BYTES - element, random_below(WIDEST), alias);
        }
    }
}

TEST_EACH_CASE(divisors_past_the_range_of_the_type)
{
    static const int divisors[] = {1, 7, 128, 255, 256, 32768, 65536, 100000, INT32_MAX};

    for (size_t i = 0; (op == UCC_OP_AVG) && (i < ARRAY_LENGTH(divisors)); i++) {
        check_placed(make_sample(1, SWEEP_BYTES, divisors[i]), SWEEP_BYTES, 0, 0);
        check_placed(make_sample(2, SWEEP_BYTES, divisors[i]), SWEEP_BYTES, 0, APART);
    }
}

/* Inputs are overlapping windows on one array. Its floats are near 1, or all totals would be NaN.
 */
static void check_many(int n_inputs, size_t bytes)
{
    static char pool[LONG_BYTES];
    static const void *inputs[MOST_INPUTS];

    fill(pool, sizeof(pool));
    for (size_t at = 0; (type->family >= REAL) && (at < sizeof(pool)); at += type->size) {
        write_real(type, pool + at, 1 + (((long double)random_below(2001) - 1000) / 30000));
    }
    for (int i = 0; i < n_inputs; i++) {
        inputs[i] = pool + (element * random_below((sizeof(pool) - bytes) / element));
    }
    check(inputs, n_inputs, bytes, n_inputs);
}

TEST_EACH_CASE(many_inputs)
{
    check_many(33, (6 * sizeof(char[WIDEST])) - element);
    if (op == UCC_OP_AVG) {
        check_many(MOST_INPUTS, element);
    }
}

/* Each value meets -0, which changes nothing; its neighbour, whose mean is a tie; and noise. */
static void every_half_value(void **state)
{
    static const ucc_datatype_t handles[] = {UCC_DT_FLOAT16, UCC_DT_BFLOAT16};
    static const unsigned ops[] = {UCC_OP_SUM, UCC_OP_PROD, UCC_OP_MAX, UCC_OP_MIN, UCC_OP_AVG};
    static uint16_t values[1 << 16];
    static uint16_t zeros[1 << 16];
    static uint16_t neighbours[1 << 16];
    static uint16_t noise[1 << 16];

    (void)state;
    for (size_t i = 0; i < ARRAY_LENGTH(values); i++) {
        values[i]     = i;
        zeros[i]      = 0x8000;
        neighbours[i] = i + 1;
        noise[i]      = random_below(1 << 16);
    }
    for (size_t h = 0; h < ARRAY_LENGTH(handles); h++) {
        select_case(handles[h], UCC_OP_SUM);
        check((const void *[]){values, zeros}, 2, sizeof(values), 1);
        select_case(handles[h], UCC_OP_AVG);
        check((const void *[]){values, neighbours}, 2, sizeof(values), 2);
        for (size_t o = 0; o < ARRAY_LENGTH(ops); o++) {
            select_case(handles[h], ops[o]);
            check((const void *[]){values, noise}, 2, sizeof(values), 3);
        }
    }
}

#define EXPECT(handle, chosen_op, scalar, a, b, c, divisor, ...)                                   \
    do {                                                                                           \
        const scalar operands[] = {a, b, c};                                                       \
        const scalar expected   = __VA_ARGS__;                                                     \
        scalar result;                                                                             \
        select_case(handle, chosen_op);                                                            \
        run_kernel((char *)&result, (const void *[]){&operands[0], &operands[1], &operands[2]}, 3, \
                   sizeof(result), divisor, (const char *)&expected);                              \
    } while (0)

/* These answers come from the documentation, so they would catch a mistake shared with the model.
 */
static void known_answers(void **state)
{
    typedef struct {
        float value;
        int32_t index;
    } pair_t;

    (void)state;
    EXPECT(UCC_DT_INT8, UCC_OP_AVG, int8_t, 100, 100, 0, 3, -18);
    EXPECT(UCC_DT_INT32, UCC_OP_LXOR, int32_t, 2, 4, -8, 1, 1);
    EXPECT(UCC_DT_FLOAT32, UCC_OP_SUM, float, 1e30F, -1e30F, 1, 1, 1);
    EXPECT(UCC_DT_FLOAT64, UCC_OP_MIN, double, 0.0, -0.0, 0.0, 1, -0.0);
    EXPECT(UCC_DT_FLOAT64, UCC_OP_MAX, double, -0.0, 0.0, -0.0, 1, 0.0);
    EXPECT(UCC_DT_FLOAT32, UCC_OP_MAX, uint32_t, 0, 0xff800001, 0x7f800000, 1, 0x7fc00000);
    /* 2048 + 1 + 1, and 256 + 1 + 1: rounding after each step would lose both ones. */
    EXPECT(UCC_DT_FLOAT16, UCC_OP_SUM, uint16_t, 0x6800, 0x3c00, 0x3c00, 1, 0x6801);
    EXPECT(UCC_DT_BFLOAT16, UCC_OP_SUM, uint16_t, 0x4380, 0x3f80, 0x3f80, 1, 0x4381);
    EXPECT(UCC_DT_FLOAT32, UCC_OP_MAXLOC, pair_t, ((pair_t){2, 7}), ((pair_t){2, -3}),
           ((pair_t){1, -9}), 1, {2, -3});
    EXPECT(UCC_DT_FLOAT32, UCC_OP_MINLOC, pair_t, ((pair_t){NAN, 5}), ((pair_t){-1, 0}),
           ((pair_t){-NAN, 4}), 1, {NAN, 4});
}

static void table_describes_each_case(void **state)
{
    (void)state;
    reduce_init();
    assert_string_equal(reduce_isa_name(), isa_names[reduce_isa_best()]);
    assert_int_equal(ARRAY_LENGTH(types), UCC_DT_PREDEFINED_LAST);
    for (unsigned t = 0; t < UCC_DT_PREDEFINED_LAST; t++) {
        assert_string_equal(reduce_type_name(t), types[t].name);
        assert_int_equal(reduce_type_size[t], model_element(&types[t], UCC_OP_SUM));
        for (unsigned o = 0; o < UCC_OP_LAST; o++) {
            const reducer_t *entry = &reduce_table[t][o];
            bool rounds            = (types[t].family >= REAL) && is_arithmetic(o);
            assert_int_equal(entry->kernel != NULL, model_fits(&types[t], o));
            assert_true(entry->kernel == reduce_describe(reduce_isa_best(), t, o).kernel);
            if (entry->kernel != NULL) {
                assert_int_equal(entry->element, model_element(&types[t], o));
                assert_int_equal(entry->averages, o == UCC_OP_AVG);
                assert_int_equal(entry->order_shows, rounds);
                assert_int_equal(entry->narrow, rounds && (types[t].size == 2));
            }
        }
    }
    assert_string_equal(reduce_op_name(UCC_OP_MINLOC), "minloc");
    assert_string_equal(reduce_op_name(UCC_OP_LAST), "unknown");
    assert_string_equal(reduce_type_name(UCC_DT_PREDEFINED_LAST), "unknown");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(table_describes_each_case),
        cmocka_unit_test(known_answers),
        cmocka_unit_test(every_length),
        cmocka_unit_test(every_alignment),
        cmocka_unit_test(result_is_any_input),
        cmocka_unit_test(divisors_past_the_range_of_the_type),
        cmocka_unit_test(many_inputs),
        cmocka_unit_test(every_half_value),
    };

    while ((argc > 1) && (strcmp(argv[1], isa_names[isa]) != 0)) {
        if (++isa == REDUCE_ISA_COUNT) {
            fprintf(stderr, "usage: %s [portable|avx2|avx512]\n", argv[0]);
            return 2;
        }
    }
    if (isa > reduce_isa_best()) {
        printf("skipped: this CPU cannot run the %s kernels\n", isa_names[isa]);
        return 77;
    }
    return cmocka_run_group_tests_name(isa_names[isa], tests, NULL, NULL);
}

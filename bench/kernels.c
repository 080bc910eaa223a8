/* Times reduction kernels on one core, beside a memcpy of one input between the same buffers. */
#include "reduce/kernels.h"
#include "base/compiler.h"
#include "reduce/copy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MOST_INPUTS = 4, TRIALS = 5 };

typedef struct {
    unsigned type;
    unsigned op;
    int n_inputs;
    size_t skew; /* bytes by which every buffer misses the start of a cache line */
} row_t;

static const size_t sizes[] = {8, 4 * KIB, 32 * KIB, MIB, 32 * MIB};

static const row_t rows[] = {
    {TYPE(FLOAT32), UCC_OP_SUM, 2, 0},    {TYPE(FLOAT32), UCC_OP_SUM, 2, 4},
    {TYPE(FLOAT32), UCC_OP_SUM, 4, 0},    {TYPE(FLOAT32), UCC_OP_MAX, 2, 0},
    {TYPE(FLOAT32), UCC_OP_AVG, 2, 0},    {TYPE(FLOAT64), UCC_OP_SUM, 2, 0},
    {TYPE(FLOAT16), UCC_OP_SUM, 2, 0},    {TYPE(FLOAT16), UCC_OP_SUM, 4, 0},
    {TYPE(BFLOAT16), UCC_OP_SUM, 2, 0},   {TYPE(BFLOAT16), UCC_OP_SUM, 4, 0},
    {TYPE(INT8), UCC_OP_SUM, 2, 0},       {TYPE(INT32), UCC_OP_SUM, 2, 0},
    {TYPE(INT64), UCC_OP_MAX, 2, 0},      {TYPE(INT32), UCC_OP_AVG, 2, 0},
    {TYPE(FLOAT32), UCC_OP_MAXLOC, 2, 0}, {TYPE(FLOAT32_COMPLEX), UCC_OP_PROD, 2, 0},
};

static char *buffers[MOST_INPUTS + 1];

static KERNEL(plain_copy)
{
    (void)n_inputs;
    memcpy(result, inputs[0], bytes);
    return UCC_OK;
}

static KERNEL(streaming_copy)
{
    (void)n_inputs;
    copy_streaming(result, inputs[0], bytes);
    copy_streaming_fence();
    return UCC_OK;
}

static double now_ns(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return ((double)time.tv_sec * 1e9) + (double)time.tv_nsec;
}

/* Nanoseconds a call, in the best of several trials. */
static double measure(const reducer_t *reducer, int n_inputs, size_t skew, size_t bytes)
{
    reduce_kernel_t volatile kernel = reducer->kernel; /* so that no call is optimised away */
    size_t calls                    = 1 + (8 * MIB / (bytes + 256));
    const void *inputs[MOST_INPUTS];
    double best = 0;

    for (int i = 0; i < n_inputs; i++) {
        inputs[i] = buffers[i] + skew;
    }
    for (int trial = 0; trial < TRIALS; trial++) {
        double start = now_ns();
        for (size_t call = 0; call < calls; call++) {
            kernel(reducer, buffers[MOST_INPUTS] + skew, inputs, n_inputs, bytes, n_inputs);
        }
        double each = (now_ns() - start) / (double)calls;
        best        = ((trial == 0) || (each < best)) ? each : best;
    }
    return best;
}

static void print_row(const char *label, const reducer_t *reducer, int n_inputs, size_t skew)
{
    const reducer_t copier = {.kernel = plain_copy};

    printf("%-32s", label);
    for (size_t s = 0; s < ARRAY_LENGTH(sizes); s++) {
        double time = measure(reducer, n_inputs, skew, sizes[s]);
        printf(" %11.1f %5.2fx", time, time / measure(&copier, 1, skew, sizes[s]));
    }
    printf("\n");
}

int main(void)
{
    size_t capacity = sizes[ARRAY_LENGTH(sizes) - 1] + (4 * KIB);

    for (int i = 0; i <= MOST_INPUTS; i++) {
        buffers[i] = aligned_alloc(4 * KIB, capacity);
        if (buffers[i] == NULL) {
            perror("aligned_alloc");
            return 1;
        }
        /* These bytes are a normal number in every floating-point type of the rows. */
        memset(buffers[i], 0x3c + i, capacity);
    }

    reduce_init();
    printf("%s kernels: nanoseconds a call, and that time over memcpy's\n", reduce_isa_name());
    printf("%-32s", "bytes in each input");
    for (size_t s = 0; s < ARRAY_LENGTH(sizes); s++) {
        printf(" %18zu", sizes[s]);
    }
    printf("\n");
    print_row("memcpy", &(reducer_t){.kernel = plain_copy}, 1, 0);
    print_row("streaming copy and fence", &(reducer_t){.kernel = streaming_copy}, 1, 0);
    for (const row_t *row = rows; row < rows + ARRAY_LENGTH(rows); row++) {
        char label[64];
        snprintf(label, sizeof(label), "%s %s of %d%s", reduce_type_name(row->type),
                 reduce_op_name(row->op), row->n_inputs, (row->skew != 0) ? ", unaligned" : "");
        print_row(label, &reduce_table[row->type][row->op], row->n_inputs, row->skew);
    }
    return 0;
}

/* Calls the API with no MPI in between, beside what the hardware needs for the same work.
 *
 *     bench_direct [LARGEST_BYTES]
 *
 * A call and its floor take turns, and the ratio is the median over the turns: a virtual machine's
 * cores move between caches at any time. The floor of a small call is an exchange of cache lines.
 * That of a large allreduce is the faster of two bare pipelined loops, one with plain stores and
 * one with non-temporal ones. A word of each input line is rewritten before every large call. */
#include "pair.h"

#include "reduce/copy.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TURNS = 15, SMALL_CALLS = 20000, CHUNK_FLOATS = 8192, CHUNKS = 8, LINE_FLOATS = 16 };

typedef struct {
    struct {
        _Alignas(128) atomic_ulong number;
    } flags[CHUNKS];
    _Alignas(4096) float chunks[CHUNKS][CHUNK_FLOATS];
} ring_t;

static world_t world;
static ring_t *rings;
static float *input, *output;
static size_t count;
static ucc_coll_req_h persistent;

static void await(ucc_coll_req_h request)
{
    while (ucc_collective_test(request) == UCC_INPROGRESS) {
        ucc_context_progress(world.context);
    }
    pair_check(ucc_collective_test(request), "a collective");
}

static ucc_coll_args_t arguments(ucc_coll_type_t type, uint64_t flags)
{
    return (ucc_coll_args_t){.mask      = UCC_COLL_ARGS_FIELD_FLAGS,
                             .coll_type = type,
                             .src.info  = {input, count, UCC_DT_FLOAT32, UCC_MEMORY_TYPE_HOST},
                             .dst.info  = {output, count, UCC_DT_FLOAT32, UCC_MEMORY_TYPE_HOST},
                             .op        = UCC_OP_SUM,
                             .flags     = flags};
}

static ucc_coll_args_t args;

static void fresh_call(void)
{
    ucc_coll_req_h request;

    pair_check(ucc_collective_init(&args, &request, world.team), "ucc_collective_init");
    pair_check(ucc_collective_post(request), "ucc_collective_post");
    await(request);
    ucc_collective_finalize(request);
}

static void restart(void)
{
    pair_check(ucc_collective_post(persistent), "ucc_collective_post");
    await(persistent);
}

static void idle(void)
{
    ucc_context_progress(world.context);
}

#if defined(__x86_64__)
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
static void
add(float *restrict sum, const float *restrict a, const float *restrict b, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        sum[i] = a[i] + b[i];
    }
}

static void bare_allreduce(bool streaming)
{
    static unsigned long sent, received;
    ring_t *mine = &rings[pair_rank], *theirs = &rings[1 - pair_rank];
    size_t chunk = (count < CHUNK_FLOATS) ? count : CHUNK_FLOATS;

    for (size_t at = 0; at <= count; at += chunk) {
        if (at < count) {
            size_t i = sent++ % CHUNKS;

            if (streaming) {
                copy_streaming(mine->chunks[i], input + at, chunk * sizeof(float));
                copy_streaming_fence();
            } else {
                memcpy(mine->chunks[i], input + at, chunk * sizeof(float));
            }
            atomic_store_explicit(&mine->flags[i].number, sent, memory_order_release);
        }
        if (at > 0) {
            size_t i = received++ % CHUNKS;

            while (atomic_load_explicit(&theirs->flags[i].number, memory_order_acquire) !=
                   received) {
            }
            add(output + at - chunk, input + at - chunk, theirs->chunks[i], chunk);
        }
    }
}

static void bare_plain(void)
{
    bare_allreduce(false);
}

static void bare_streaming(void)
{
    bare_allreduce(true);
}

static double time_small(void (*call)(void))
{
    double start;

    pair_exchange();
    start = pair_now();
    for (int i = 0; i < SMALL_CALLS; i++) {
        call();
    }
    return (pair_now() - start) / SMALL_CALLS;
}

static double time_large(void (*call)(void))
{
    size_t calls = 2 + (size_t)(2 << 20) / count;
    double spent = 0;

    for (size_t k = 0; k < calls; k++) {
        for (size_t i = 0; i < count; i += LINE_FLOATS) {
            input[i] = (float)(k % 128);
        }
        pair_exchange();
        spent -= pair_now();
        call();
        spent += pair_now();
    }
    pair_check((output[count - LINE_FLOATS] == 2 * input[0]) ? UCC_OK : UCC_ERR_NO_MESSAGE,
               "the sum");
    return spent / (double)calls;
}

static void compare(const char *name, void (*call)(void), bool large)
{
    double times[TURNS], floors[TURNS], ratios[TURNS];

    for (int turn = 0; turn < TURNS; turn++) {
        floors[turn] = large ? time_large(bare_plain) : time_small(pair_exchange);
        times[turn]  = large ? time_large(call) : time_small(call);
        if (large) {
            double streaming = time_large(bare_streaming);

            floors[turn] = (streaming < floors[turn]) ? streaming : floors[turn];
        }
        ratios[turn] = times[turn] / floors[turn];
    }
    if (pair_rank == 0) {
        printf("%-28s %9zu %10.3f %10.3f %6.2f\n", name, count * sizeof(float),
               pair_median(times, TURNS), pair_median(floors, TURNS), pair_median(ratios, TURNS));
    }
}

static void compare_call(const char *name, ucc_coll_type_t type, uint64_t flags, size_t bytes)
{
    count = bytes / sizeof(float);
    args  = arguments(type, flags);
    if (flags & UCC_COLL_ARGS_FLAG_PERSISTENT) {
        pair_check(ucc_collective_init(&args, &persistent, world.team), "ucc_collective_init");
        compare(name, restart, false);
        ucc_collective_finalize(persistent);
    } else {
        compare(name, fresh_call, bytes >= 4096);
    }
}

int main(int argc, char **argv)
{
    const size_t capacity = 16 << 20;
    size_t largest        = (argc > 1) ? strtoull(argv[1], NULL, 10) : capacity;
    double idle_time;

    rings = pair_share(2 * sizeof(*rings));
    pair_fork();
    input  = aligned_alloc(4096, capacity);
    output = aligned_alloc(4096, capacity);
    pair_check(((input == NULL) || (output == NULL)) ? UCC_ERR_NO_MEMORY : UCC_OK, "buffers");
    memset(input, 0, capacity);
    memset(output, 0, capacity);
    world = pair_open();

    if (pair_rank == 0) {
        printf("%-28s %9s %10s %10s %6s\n", "call", "bytes", "us", "floor", "ratio");
    }
    compare_call("barrier", UCC_COLL_TYPE_BARRIER, 0, 0);
    compare_call("barrier, latency hint", UCC_COLL_TYPE_BARRIER,
                 UCC_COLL_ARGS_HINT_OPTIMIZE_LATENCY, 0);
    compare_call("allreduce", UCC_COLL_TYPE_ALLREDUCE, 0, 8);
    compare_call("allreduce, latency hint", UCC_COLL_TYPE_ALLREDUCE,
                 UCC_COLL_ARGS_HINT_OPTIMIZE_LATENCY, 8);
    compare_call("allreduce, persistent", UCC_COLL_TYPE_ALLREDUCE, UCC_COLL_ARGS_FLAG_PERSISTENT,
                 8);
    for (size_t bytes = 4096; (bytes <= largest) && (bytes <= capacity); bytes *= 16) {
        compare_call("allreduce", UCC_COLL_TYPE_ALLREDUCE, 0, bytes);
    }
    idle_time = time_small(idle);
    if (pair_rank == 0) {
        printf("idle progress: %.1f ns\n", idle_time * 1e3);
    }
    pair_exchange();
    pair_close(&world);
    return pair_join();
}

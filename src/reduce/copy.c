#include "reduce/copy.h"

#include "base/compiler.h"

#include <stdbool.h>
#include <string.h>

static void copy_cached(char *to, const char *from, size_t begin, size_t end)
{
    if (begin == end) {
        return;
    }
    memcpy(to + begin, from + begin, end - begin);
}

#if defined(__x86_64__)

#include <immintrin.h>

/* The CPU's own prefetcher stops at the end of each page. */
enum { LOOKAHEAD = 1024 };

/* A line is loaded whole and then streamed whole, so that it leaves the core in one write. */
#define STREAM_LINES(name, isa, vector, load, stream)                                              \
    __attribute__((target(isa))) static void name(char *to, const char *from, size_t begin,        \
                                                  size_t end)                                      \
    {                                                                                              \
        enum { PARTS = CACHE_LINE / sizeof(vector) };                                              \
        for (size_t offset = begin; offset < end; offset += CACHE_LINE) {                          \
            vector line[PARTS];                                                                    \
            __builtin_prefetch(from + offset + LOOKAHEAD);                                         \
            _Pragma("GCC unroll 4") for (size_t k = 0; k < PARTS; k++)                             \
            {                                                                                      \
                line[k] = load((const void *)(from + offset + (k * sizeof(vector))));              \
            }                                                                                      \
            _Pragma("GCC unroll 4") for (size_t k = 0; k < PARTS; k++)                             \
            {                                                                                      \
                stream((void *)(to + offset + (k * sizeof(vector))), line[k]);                     \
            }                                                                                      \
        }                                                                                          \
    }

STREAM_LINES(stream_16, "sse2", __m128i, _mm_loadu_si128, _mm_stream_si128)
STREAM_LINES(stream_32, "avx2", __m256i, _mm256_loadu_si256, _mm256_stream_si256)
STREAM_LINES(stream_64, "avx512f", __m512i, _mm512_loadu_si512, _mm512_stream_si512)

__attribute__((target("avx2"))) static void move_32(char *to, const char *from, size_t bytes)
{
    enum { PARTS = 4, STEP = PARTS * sizeof(__m256i) };
    size_t at = -(uintptr_t)to % sizeof(__m256i);

    _mm256_storeu_si256((void *)to, _mm256_loadu_si256((const void *)from));
    for (bool last = false; !last; at += STEP) {
        __m256i parts[PARTS];

        last = (at + STEP >= bytes);
        at   = last ? bytes - STEP : at;
        _Pragma("GCC unroll 4") for (size_t k = 0; k < PARTS; k++)
        {
            parts[k] = _mm256_loadu_si256((const __m256i *)(from + at) + k);
        }
        _Pragma("GCC unroll 4") for (size_t k = 0; k < PARTS; k++)
        {
            _mm256_storeu_si256((__m256i *)(to + at) + k, parts[k]);
        }
    }
}

void copy_plain(void *to, const void *from, size_t bytes)
{
    if ((bytes >= KIB) && __builtin_cpu_supports("avx2")) {
        move_32(to, from, bytes);
    } else {
        memcpy(to, from, bytes);
    }
}

enum { RUNS = 4, RUN_STEP = 2 * CACHE_LINE };

__attribute__((target("avx2"))) static void move_runs(char *to, const char *from, size_t run)
{
    for (size_t at = 0; at < run; at += RUN_STEP) {
        for (size_t start = at; start < RUNS * run; start += run) {
            _Pragma("GCC unroll 4") for (size_t k = 0; k < RUN_STEP / sizeof(__m256i); k++)
            {
                _mm256_storeu_si256((__m256i *)(to + start) + k,
                                    _mm256_loadu_si256((const __m256i *)(from + start) + k));
            }
        }
    }
}

void copy_from_memory(void *to, const void *from, size_t bytes)
{
    size_t begin = -(uintptr_t)to % CACHE_LINE;
    size_t run;

    /* Runs that share a page would share a prefetcher too. */
    if ((bytes < RUNS * 4 * KIB) || !__builtin_cpu_supports("avx2")) {
        copy_plain(to, from, bytes);
        return;
    }
    run = (bytes - begin) / RUNS / RUN_STEP * RUN_STEP;
    copy_cached(to, from, 0, begin);
    move_runs((char *)to + begin, (const char *)from + begin, run);
    copy_cached(to, from, begin + RUNS * run, bytes);
}

size_t copy_streaming_widest(void)
{
    if (__builtin_cpu_supports("avx512f")) {
        return 64;
    }
    return __builtin_cpu_supports("avx2") ? 32 : 16;
}

/* Streaming part of a line costs a read and a write of memory, so the two ends are cached. */
void copy_streaming_with(size_t width, void *to, const void *from, size_t bytes)
{
    size_t begin = min_size(-(uintptr_t)to % CACHE_LINE, bytes);
    size_t end   = bytes - ((bytes - begin) % CACHE_LINE);

    copy_cached(to, from, 0, begin);
    if (width == 64) {
        stream_64(to, from, begin, end);
    } else if (width == 32) {
        stream_32(to, from, begin, end);
    } else {
        stream_16(to, from, begin, end);
    }
    copy_cached(to, from, end, bytes);
}

#else

void copy_plain(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

void copy_from_memory(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

size_t copy_streaming_widest(void)
{
    return 16;
}

void copy_streaming_with(size_t width, void *to, const void *from, size_t bytes)
{
    (void)width;
    copy_cached(to, from, 0, bytes);
}

#endif

void copy_streaming(void *to, const void *from, size_t bytes)
{
    copy_streaming_with(copy_streaming_widest(), to, from, bytes);
}

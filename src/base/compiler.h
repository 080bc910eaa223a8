/* Hints to the compiler and the CPU, and the smallest helpers. */
#ifndef TUTTI_BASE_COMPILER_H
#define TUTTI_BASE_COMPILER_H

#include <stddef.h>
#include <stdint.h>

#define likely(condition)   __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define COLD                    __attribute__((cold, noinline))
#define NOINLINE                __attribute__((noinline))
#define FLATTEN                 __attribute__((flatten))
#define ALWAYS_INLINE           inline __attribute__((always_inline))
#define PRINTF_LIKE(text, args) __attribute__((format(printf, text, args)))

#define ARRAY_LENGTH(array)                 (sizeof(array) / sizeof((array)[0]))
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

enum { CACHE_LINE = 64 };

static inline size_t min_size(size_t a, size_t b)
{
    return (a < b) ? a : b;
}

static inline size_t max_size(size_t a, size_t b)
{
    return (a > b) ? a : b;
}

static inline size_t round_up(size_t value, size_t unit)
{
    return (value + unit - 1) / unit * unit;
}

/* Asks for the line in exclusive state. Without -mprfchw the builtin would ask for a shared one;
 * x86-64 CPUs that lack the instruction ignore it. */
static inline void cpu_prefetch_for_write(const void *address)
{
#if defined(__x86_64__)
    __asm__("prefetchw %0" : : "m"(*(const char *)address));
#else
    __builtin_prefetch(address, 1);
#endif
}

/* Called once per turn of a loop that polls memory. */
static inline void cpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

#endif

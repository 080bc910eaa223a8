/* Monotonic time in seconds. Neither clock enters the kernel. */
#ifndef TUTTI_BASE_CLOCK_H
#define TUTTI_BASE_CLOCK_H

#include <time.h>

static inline double clock_read(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static inline double clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

/* A fifth of the cost, and up to a kernel tick behind: a deadline never seems to pass early. */
static inline double clock_coarse(void)
{
    return clock_read(CLOCK_MONOTONIC_COARSE);
}

#endif

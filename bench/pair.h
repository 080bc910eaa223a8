/* Two forked ranks, pinned to a CPU each, with an OOB through shared memory. Only the UCC API is
 * used, so a benchmark built on this runs on any libucc.so.1. */
#ifndef TUTTI_BENCH_PAIR_H
#define TUTTI_BENCH_PAIR_H

#include <ucc/api/ucc.h>

#include <stddef.h>

typedef struct {
    ucc_lib_h lib;
    ucc_context_h context;
    ucc_team_h team;
} world_t;

extern int pair_rank;

/* Zeroed memory for both ranks; get it before pair_fork(). */
void *pair_share(size_t bytes);
void pair_fork(void);
int pair_join(void);

/* Each rank writes a cache line and waits for the other's: the floor of any collective. */
void pair_exchange(void);

/* Ends the benchmark unless the status is UCC_OK. */
void pair_check(ucc_status_t status, const char *what);

world_t pair_open(void);
void pair_close(world_t *world);

/* As Open MPI makes them if `id` is not negative, and otherwise from an OOB. */
ucc_team_h pair_team(const world_t *world, int id);
void pair_destroy_team(ucc_team_h team);

/* Microseconds. */
double pair_now(void);
double pair_median(double *values, int count);

#endif

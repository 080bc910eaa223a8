/* Assertions for programs that run as ranks. */
#ifndef TUTTI_TESTS_COMM_CHECK_H
#define TUTTI_TESTS_COMM_CHECK_H

#include <stdio.h>
#include <stdlib.h>
#include <tutti/tutti.h>

enum { EXIT_CHECK_FAILED = 99 };

#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)
#define CHECK_OK(call)   check((call) == UCC_OK, #call, __FILE__, __LINE__)

static inline void check(int holds, const char *text, const char *file, int line)
{
    if (!holds) {
        fprintf(stderr, "%s:%d: check failed: %s\n", file, line, text);
        _Exit(EXIT_CHECK_FAILED);
    }
}

/* Proves that all ranks of `comm` are there, and numbered without gaps. */
static inline void check_sum_of_ranks(tutti_comm_h comm)
{
    uint64_t size = tutti_comm_size(comm);
    uint64_t sum  = tutti_comm_rank(comm) + 1;

    CHECK_OK(tutti_allreduce(comm, &sum, &sum, 1, UCC_DT_UINT64, UCC_OP_SUM));
    CHECK(sum == size * (size + 1) / 2);
}

#endif

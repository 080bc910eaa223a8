/* Runs test cases on several ranks. A test program is a table of cases:
 *
 *     static void sums(team_t *world)
 *     {
 *         call_run(world, (spec_t){UCC_COLL_TYPE_ALLREDUCE, .count = 100});
 *     }
 *
 *     static const test_case_t cases[] = {
 *         {CASE(sums), .sizes = {2, 5}},
 *     };
 *
 *     TEST_MAIN(cases)
 *
 * Run it with --help for its options. A case passes when every rank returns in time and
 * leaves nothing unread in its log. */
#ifndef TUTTI_TESTS_HARNESS_H
#define TUTTI_TESTS_HARNESS_H

#include "harness/check.h"
#include "harness/group.h"
#include "harness/model.h"
#include "harness/team.h"
#include "harness/types.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name;
    void (*run)(team_t *world);
    int sizes[10];    /* it runs once with each number of ranks */
    const char *only; /* the paths that it applies to, such as "ucp hosts"; NULL for all */
    const char *env;  /* "NAME=value NAME=value", for all ranks */
    void (*prepare)(int rank, int size); /* runs in each process before any call of the library */
    int deadline;                        /* seconds; 0 for the default */
    bool bare;         /* the case opens its own library: `world` has a rank and a size only */
    bool multiple;     /* the world has UCC_THREAD_MULTIPLE */
    bool rank_threads; /* ranks are threads of one process, and share one log */
    bool noisy;        /* unread lines in the log are no failure */
} test_case_t;

int test_main(int argc, char **argv, const test_case_t *cases, size_t n_cases);

#define CASE(function) .name = #function, .run = (function)

#define TEST_MAIN(cases)                                                                           \
    int main(int argc, char **argv)                                                                \
    {                                                                                              \
        return test_main(argc, argv, cases, COUNT_OF(cases));                                      \
    }

#endif

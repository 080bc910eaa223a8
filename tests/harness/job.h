/* One run of one case: what the launcher and the ranks share. Private to the harness. */
#ifndef TUTTI_TESTS_JOB_H
#define TUTTI_TESTS_JOB_H

#include "harness/harness.h"

#include <stdatomic.h>

enum { EXIT_SKIPPED = 77, NOTE_MAX = 256, MAILBOX_BYTES = 1000 };

typedef enum { PASSED, FAILED, SKIPPED } outcome_t;

typedef struct {
    const char *name;
    const char *env;
    bool fakes_hosts;
} path_t;

/* Carries an allgather from one rank to another, a piece at a time. */
typedef struct {
    atomic_size_t filled;
    size_t total;
    char data[MAILBOX_BYTES];
} mailbox_t;

typedef struct {
    atomic_int pid;
    atomic_int barriers;
    atomic_bool doomed;
    atomic_bool dead;
    char note[NOTE_MAX];
} job_rank_t;

typedef struct {
    const test_case_t *test;
    const path_t *path;
    unsigned seed;
    int size;
    int report; /* the launcher's stdout */
    atomic_int counters[TEST_COUNTERS];
    job_rank_t ranks[TEST_MAX_RANKS];
    mailbox_t mail[GROUP_CHANNELS][TEST_MAX_RANKS][TEST_MAX_RANKS];
} job_t;

/* An anonymous shared mapping. */
extern job_t *job;

outcome_t job_run(const test_case_t *test, const path_t *path, int size, unsigned seed);

/* Makes the calling thread the main one of `rank`. */
void job_become(int rank);

#endif

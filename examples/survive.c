/* Counts the primes below a million, loses a rank halfway, and still gets the right answer:
 *
 *     tutti run -n 4 --keep-going build/bin/example-survive
 *
 * The range is counted in steps, each shared among the ranks alive and summed by an allreduce. */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <tutti/tutti.h>

enum { LIMIT = 1000000, PRIMES_BELOW_LIMIT = 78498, STEPS = 20, STEP_LENGTH = LIMIT / STEPS };

/* Both only grow, so the greatest of each belong to the rank that is furthest ahead. */
typedef struct {
    uint64_t steps;
    uint64_t primes;
} progress_t;

static bool is_prime(uint32_t n)
{
    for (uint32_t divisor = 2; divisor * divisor <= n; divisor++) {
        if (n % divisor == 0) {
            return false;
        }
    }
    return n >= 2;
}

/* Changes `progress` only if the step succeeds: a failed collective leaves its output undefined. */
static ucc_status_t take_step(tutti_comm_h comm, progress_t *progress)
{
    uint64_t first = progress->steps * STEP_LENGTH;
    uint64_t rank  = tutti_comm_rank(comm);
    uint64_t size  = tutti_comm_size(comm);
    uint64_t found = 0;

    for (uint64_t i = STEP_LENGTH * rank / size; i < STEP_LENGTH * (rank + 1) / size; i++) {
        found += is_prime((uint32_t)(first + i));
    }

    ucc_status_t status = tutti_allreduce(comm, &found, &found, 1, UCC_DT_UINT64, UCC_OP_SUM);
    if (status == UCC_OK) {
        *progress = (progress_t){progress->steps + 1, progress->primes + found};
    }
    return status;
}

/* A collective can succeed on some ranks and fail on the rest, so survivors may be a step apart. */
static ucc_status_t catch_up(tutti_comm_h comm, progress_t *progress)
{
    progress_t furthest;

    ucc_status_t status = tutti_allreduce(comm, progress, &furthest, 2, UCC_DT_UINT64, UCC_OP_MAX);
    if (status == UCC_OK) {
        *progress = furthest;
    }
    return status;
}

static ucc_status_t count_primes(tutti_comm_h comm, progress_t *progress, bool doomed)
{
    ucc_status_t status = catch_up(comm, progress);

    while ((status == UCC_OK) && (progress->steps < STEPS)) {
        if (doomed && (progress->steps == STEPS / 2)) {
            raise(SIGKILL);
        }
        status = take_step(comm, progress);
    }
    return status;
}

int main(void)
{
    progress_t progress = {0, 0};
    tutti_comm_h comm;
    ucc_status_t status;

    if (tutti_comm_join(&comm) != UCC_OK) {
        return EXIT_FAILURE;
    }
    uint32_t started = tutti_comm_size(comm);
    bool doomed      = (tutti_comm_rank(comm) == 1);

    /* A rank that dies during the shrink may still be a member. Then this just goes round again. */
    while ((status = count_primes(comm, &progress, doomed)) == UCC_ERR_IO_ERROR) {
        if (tutti_comm_shrink(comm) != UCC_OK) {
            break;
        }
    }

    bool right = (status == UCC_OK) && (progress.primes == PRIMES_BELOW_LIMIT);
    if ((tutti_comm_rank(comm) == 0) || !right) {
        printf("survive: %u of %u ranks are left, and found %llu primes below %d: %s\n",
               tutti_comm_size(comm), started, (unsigned long long)progress.primes, LIMIT,
               right ? "correct" : "WRONG");
    }
    tutti_comm_leave(comm);
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}

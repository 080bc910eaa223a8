/* Measures tutti_context_wait() while the last rank is late. */
#ifndef TUTTI_TESTS_WAITING_H
#define TUTTI_TESTS_WAITING_H

#include "harness/harness.h"

#include <tutti/ucc_ext.h>

#include <poll.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static int n_wakings;

/* Takes the place of the C library's, to count the sleeps that something other than time ends. */
int ppoll(struct pollfd *fds, nfds_t nfds, const struct timespec *timeout, const sigset_t *ss)
{
    struct timespec left = *timeout;
    int ready            = (int)syscall(SYS_ppoll, fds, nfds, &left, ss, sizeof(uint64_t));

    n_wakings += (ready > 0);
    return ready;
}

static inline void allreduce_after(const team_t *team, double delay)
{
    call_t *call;

    if (team->rank == team->size - 1) {
        test_sleep(delay);
    }
    call = call_start(team, (spec_t){UCC_COLL_TYPE_ALLREDUCE, .count = 1});
    while (ucc_collective_test(call->request) == UCC_INPROGRESS) {
        CHECK_OK(tutti_context_wait(team->context, -1));
    }
    call_finish(call);
}

static inline double share_of_core_while_waiting(const team_t *team, double seconds)
{
    clock_t began;

    allreduce_after(team, 0);
    began = clock();
    allreduce_after(team, seconds);
    return (double)(clock() - began) / CLOCKS_PER_SEC / seconds;
}

/* Counts wakings, since on a busy machine the time that they take proves nothing. There, news often
 * comes before a rank has got as far as sleeping. */
static inline void check_prompt_waking(const team_t *team)
{
    enum { ROUNDS = 15 };
    int woken = 0;

    for (int round = 0; round < ROUNDS; round++) {
        n_wakings = 0;
        allreduce_after(team, 0.04);
        woken += (n_wakings > 0);
    }
    CHECK((team->rank == team->size - 1) || (woken > 0));
}

#endif

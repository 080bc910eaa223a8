/* Aborting a team, and shrinking it. */
#include "failure/support.h"

#include <pthread.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define GONE    UCC_ERR_IO_ERROR
#define BARRIER spec_of(UCC_COLL_TYPE_BARRIER, 0, 0)
#define VISIBLE __attribute__((visibility("default")))

/* A message of the library ends in one of the three calls below: TCP carries it, or a datagram
 * wakes its reader. So counting them kills a rank between any two messages. */
static _Thread_local int sends_to_live;

static void count_send(void)
{
    if (sends_to_live > 0) {
        test_sleep(0.004); /* readers go back to sleep */
        if (--sends_to_live == 0) {
            test_die();
        }
    }
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
VISIBLE ssize_t sendto(int fd, const void *data, size_t bytes, int flags, __CONST_SOCKADDR_ARG to,
                       socklen_t to_bytes)
{
    count_send();
    return syscall(SYS_sendto, fd, data, bytes, flags, to, to_bytes);
}

VISIBLE ssize_t send(int fd, const void *data, size_t bytes, int flags)
{
    count_send();
    return syscall(SYS_sendto, fd, data, bytes, flags, NULL, 0);
}

VISIBLE ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    count_send();
    return syscall(SYS_sendmsg, fd, message, flags);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static uint32_t all_ranks(void)
{
    return (1U << test_size()) - 1;
}

static void *abort_soon(void *team)
{
    test_sleep(0.05);
    CHECK_OK(tutti_team_abort(team));
    CHECK_OK(tutti_team_abort(team));
    return NULL;
}

/* Rank 0 never posts, so only the abort can end the call. */
static void abort_from_a_thread(team_t *world)
{
    team_t other = team_from(world, 0);
    call_t *call = (world->rank == 0)
                       ? NULL
                       : call_start(world, spec_of(UCC_COLL_TYPE_ALLREDUCE, LARGE / 4, 0));
    pthread_t thread;

    test_barrier();
    if (world->rank == 1) {
        CHECK_EQ(pthread_create(&thread, NULL, abort_soon, world->handle), 0);
    }
    if (call != NULL) {
        CHECK_STATUS(await_failure(call), GONE);
    }
    if (world->rank == 1) {
        CHECK_EQ(pthread_join(thread, NULL), 0);
    }
    idle_until_all_come(world);
    CHECK_STATUS(try_run(world, BARRIER), GONE);
    CHECK_LINES(1, naming(1, "aborted the team"));
    CHECK_EQ(failed_ranks(world), 0);
    call_run_all(&other, 100);
    team_close(&other);
}

static void abort_and_leave(team_t *world)
{
    test_barrier();
    if (world->rank == 0) {
        CHECK_OK(tutti_team_abort(world->handle));
        world_close(world);
        *world = (team_t){0};
    } else {
        CHECK_STATUS(try_run(world, BARRIER), GONE);
    }
    CHECK_LINES(1, naming(0, "aborted the team"));
}

static void shrinking_a_whole_team(team_t *world)
{
    for (int round = 0; round < 3; round++) {
        CHECK_EQ(shrink(world), all_ranks());
        call_run_all(world, 100);
        idle_until_all_come(world);
    }
    CHECK_LINES(3, "is shrinking the team");
}

static void shrinking_lists_all_the_dead(team_t *world)
{
    const uint32_t dead = (1 << 0) | (1 << 1) | (1 << 4);
    team_t survivors    = *world;
    uint32_t first[2]   = {7, 7}, count;

    test_barrier();
    if (dead & (1U << world->rank)) {
        test_die();
    }
    CHECK_STATUS(try_run(world, BARRIER), GONE);
    CHECK((failed_ranks(world) != 0) && ((failed_ranks(world) & ~dead) == 0));
    CHECK_OK(tutti_team_shrink(world->handle, &survivors.handle));
    while (ucc_team_create_test(survivors.handle) == UCC_INPROGRESS) {
        idle(world, 0.001);
    }
    CHECK_EQ(members_of(&survivors), all_ranks() & ~dead);
    CHECK_EQ(failed_ranks(world), dead);
    CHECK_OK(tutti_team_failed_ranks(world->handle, first, 1, &count));
    CHECK((count == 3) && (first[0] == 0) && (first[1] == 7));
    team_close(&survivors);
    CHECK_LINES(1, "is gone");
}

static void shrinking_to_one(team_t *world)
{
    test_barrier();
    if (world->rank != 1) {
        test_die();
    }
    CHECK_EQ(shrink(world), 1 << 1);
    call_run_all(world, 100);
    CHECK_LINES(1, "failed");
}

/* Ranks 0 and 2 are away while the others fail and begin to shrink, and do not look before they
 * join in. */
static void shrinking_waits_for_late_survivors(team_t *world)
{
    bool is_late = (world->rank == 0) || (world->rank == 2);
    call_t *call;

    call_run(world, spec_of(UCC_COLL_TYPE_ALLTOALL, 5000, 0));
    test_barrier();
    if (world->rank == 1) {
        test_die();
    }
    if (is_late) {
        test_sleep(1.0);
    } else {
        call = call_start(world, spec_of(UCC_COLL_TYPE_ALLTOALL, LARGE / 4, 0));
        CHECK_STATUS(await_failure(call), GONE);
    }
    CHECK_EQ(shrink(world), all_ranks() & ~(1U << 1));
    call_run_all(world, 100);
    CHECK_LINES(1, "failed");
}

/* Shrinks until the rank is out. Each list must be the same on all that got one. */
static void shrink_away(team_t *team, int rank, int *generation)
{
    for (bool is_out = false; !is_out;) {
        int members = (int)shrink(team);
        int agreed  = 0;

        if (!__atomic_compare_exchange_n((int *)test_counter((*generation)++), &agreed, members,
                                         false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
            CHECK_EQ(members, agreed);
        }
        if (test_rank() == rank) {
            test_die();
        }
        is_out = !(members & (1 << rank));
        CHECK_STATUS(try_run(team, spec_of(UCC_COLL_TYPE_ALLTOALL, 100, 0)),
                     is_out ? UCC_OK : GONE);
    }
}

/* The chair sends a list to each of n ranks and then a commit to each. One chair after another dies
 * before the first, the second and the last of either. */
static void chairs_die_at_each_step(team_t *world)
{
    int generation = 0;

    call_run(world, spec_of(UCC_COLL_TYPE_ALLTOALL, 5000, 0));
    for (int chair = 0; chair < 6; chair++) {
        int n               = world->size - 1;
        const int moments[] = {1, 2, n, n + 1, n + 2, 2 * n};

        idle_until_all_come(world);
        CHECK_OK(tutti_team_abort(world->handle));
        idle(world, 0.02);
        if (test_rank() == chair) {
            idle(world, 0.02);
            sends_to_live = moments[(chair + test_seed()) % COUNT_OF(moments)];
        }
        shrink_away(world, chair, &generation);
    }
    CHECK_EQ(members_of(world), all_ranks() & ~0x3fU);
    CHECK_LINES(generation, "failed");
}

static void a_member_dies_after_answering(team_t *world)
{
    int generation = 0;
    ucc_team_h never_complete;

    call_run(world, spec_of(UCC_COLL_TYPE_ALLTOALL, 5000, 0));
    idle_until_all_come(world);
    if (world->rank == 2) {
        CHECK_OK(tutti_team_shrink(world->handle, &never_complete));
        test_die();
    }
    test_barrier();
    shrink_away(world, 2, &generation);
    CHECK_EQ(members_of(world), all_ranks() & ~(1U << 2));
    CHECK_LINES(generation, "failed");
}

static const test_case_t cases[] = {
    {CASE(abort_from_a_thread), .sizes = {5}},
    {CASE(abort_and_leave), .sizes = {4}},
    {CASE(shrinking_a_whole_team), .sizes = {1, 4}},
    {CASE(shrinking_lists_all_the_dead), .sizes = {7}},
    {CASE(shrinking_to_one), .sizes = {3}},
    {CASE(shrinking_waits_for_late_survivors), .sizes = {5}, .only = "shm ucp hosts"},
    {CASE(chairs_die_at_each_step), .sizes = {9}, .only = "shm ucp hosts"},
    {CASE(a_member_dies_after_answering), .sizes = {4}},
};

FAILURE_MAIN(cases)

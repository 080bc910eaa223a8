/* Ranks that are late, slow or stopped. */
#include "failure/support.h"

#include <signal.h>

#define SUM spec_of(UCC_COLL_TYPE_ALLREDUCE, SMALL, 0)

enum { REPORTS, RESUMED };

/* Stays away until `count` ranks have logged, and then for several rounds of the watch. */
static void stay_away(int count)
{
    while (*test_counter(REPORTS) < count) {
        test_sleep(0.01);
    }
    test_sleep(0.1);
}

static void await_report(const team_t *team, const char *call, const char *who)
{
    while (!test_has_logged()) {
        idle(team, 0.001);
    }
    CHECK_LINES(1, "team ", call, " has waited ", who);
    ++*test_counter(REPORTS);
}

static void run_without(const team_t *team, uint32_t late, call_t *call, const char *what,
                        const char *who)
{
    team_t other = team_from(team, 0);

    /* On a busy machine, connecting could take longer than the report waits for an answer. */
    call_run(&other, spec_of(UCC_COLL_TYPE_ALLTOALL, 5000, 0));
    team_close(&other);
    test_log(); /* set-up may have been slow */
    test_barrier();
    if (late & (1U << team->rank)) {
        stay_away(team->size - __builtin_popcount(late));
        CHECK_OK(try_post(call));
    } else {
        CHECK_OK(try_post(call));
        await_report(team, what, who);
    }
    CHECK_OK(try_wait(call));
    call_free(call);
}

static void one_late_rank_is_named_once(team_t *world)
{
    run_without(world, 1 << 3, call_prepare(world, SUM), "allreduce #0 (8 bytes, int32 sum)",
                naming(3, "has not arrived"));
}

static void all_late_ranks_are_named(team_t *world)
{
    run_without(world, (1 << 1) | (1 << 4) | (1 << 5) | (1 << 6), call_prepare(world, SUM),
                "allreduce #0", "ranks 1, 4-6 have not arrived");
}

static void late_for_a_persistent_call(team_t *world)
{
    call_t *call = call_prepare(world, SUM);

    call_add_flags(call, UCC_COLL_ARGS_FLAG_PERSISTENT);
    run_without(world, 1 << 3, call, "allreduce #0", naming(3, "has not arrived"));
}

static void late_for_a_tagged_call(team_t *world)
{
    call_t *call = call_prepare(world, SUM);

    call_set_tag(call, 9);
    run_without(world, 1 << 1, call, "allreduce with tag 9", naming(1, "has not arrived"));
}

/* Calls with different tags never meet. Each rank's report shows its own. */
static void tags_that_differ(team_t *world)
{
    call_t *call = call_prepare(world, SUM);

    test_log(); /* set-up may have been slow */
    test_barrier();
    call_set_tag(call, world->rank);
    CHECK_OK(try_post(call));
    await_report(world, (world->rank == 0) ? "with tag 0" : "with tag 1",
                 naming(1 - world->rank, "has not arrived"));
    idle_until_all_come(world);
    CHECK_OK(tutti_team_abort(world->handle));
    CHECK_STATUS(await_failure(call), UCC_ERR_IO_ERROR);
    CHECK_LINES(1, "aborted");
}

static void a_timeout_names_the_late_rank(team_t *world)
{
    call_t *call = call_prepare(world, spec_of(UCC_COLL_TYPE_ALLREDUCE, LARGE / 4, 0));

    if (world->rank == 0) {
        call_add_flags(call, UCC_COLL_ARGS_FLAG_TIMEOUT);
        call->args.timeout = 0.6;
    }
    test_barrier();
    if (world->rank == 3) {
        stay_away(world->size - 1);
    }
    if (try_post(call) == UCC_OK) {
        CHECK_STATUS(try_wait(call), UCC_ERR_TIMED_OUT);
    }
    buffers_forbid(call);
    ++*test_counter(REPORTS);
    idle_until_all_come(world);
    CHECK_LINES(1, "on rank 0, allreduce #0", "timed out after 0.6 s",
                naming(3, "has not arrived"));
    CHECK_EQ(failed_ranks(world), 0);
    CHECK_EQ(shrink(world), (1U << world->size) - 1);
    call_run_all(world, 100);
    buffers_check(call);
    call_free(call);
}

/* Rank 1 stops for longer than any grace, before it has a connection or in the middle of a call. */
static void stop_rank_1(team_t *world, bool after_post)
{
    call_t *call = call_prepare(world, spec_of(UCC_COLL_TYPE_ALLREDUCE, LARGE / 2, 0));

    test_barrier();
    if ((world->rank == 1) && !after_post) {
        raise(SIGSTOP);
    }
    CHECK_OK(try_post(call));
    if ((world->rank == 1) && after_post) {
        raise(SIGSTOP);
    }
    *test_counter(RESUMED) += (world->rank == 1);
    if (world->rank == 0) {
        idle(world, 1.3);
    }
    while ((world->rank == 0) && (*test_counter(RESUMED) == 0)) {
        CHECK(kill(test_pid_of(1), SIGCONT) == 0);
        idle(world, 0.01);
    }
    CHECK_OK(try_wait(call));
    CHECK_EQ(failed_ranks(world), 0);
    call_free(call);
    test_barrier();
}

static void a_stopped_rank_is_not_gone(team_t *world)
{
    stop_rank_1(world, false);
}

static void nor_one_stopped_in_a_call(team_t *world)
{
    call_run(world, SUM);
    stop_rank_1(world, true);
}

#define IMPATIENT .env = "UCC_STALL_TIME=600ms"

static const test_case_t cases[] = {
    {CASE(one_late_rank_is_named_once), .sizes = {5}, IMPATIENT},
    {CASE(all_late_ranks_are_named), .sizes = {8}, IMPATIENT, .only = "ucp hosts groups"},
    {CASE(late_for_a_persistent_call), .sizes = {5}, IMPATIENT, .only = "shm hosts"},
    {CASE(late_for_a_tagged_call), .sizes = {4}, IMPATIENT, .only = "shm ucp"},
    {CASE(tags_that_differ), .sizes = {2}, IMPATIENT, .only = "shm ucp"},
    {CASE(a_timeout_names_the_late_rank), .sizes = {5}},
    {CASE(a_stopped_rank_is_not_gone), .sizes = {4}, .only = "hosts"},
    {CASE(nor_one_stopped_in_a_call), .sizes = {4}, .only = "shm ucp"},
};

FAILURE_MAIN(cases)

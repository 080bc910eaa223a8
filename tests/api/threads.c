/* UCC_THREAD_MULTIPLE, and ranks that are threads. */
#include "harness/harness.h"

#include <tutti/ucc_ext.h>

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { N_WORKERS = 3, N_CALLS = 60, MAX_BYTES = 40000 };

typedef struct {
    team_t team;
    int index;
} worker_t;

static atomic_bool stop;

static void *progress_until_stopped(void *team)
{
    while (!stop) {
        team_progress(team);
    }
    return NULL;
}

/* Runs `work` on N_WORKERS threads, beside others that only progress. */
static void run_workers(team_t *world, void *(*work)(void *), int n_progressors)
{
    worker_t workers[N_WORKERS];
    pthread_t threads[N_WORKERS];
    pthread_t progressors[2];

    for (int i = 0; i < n_progressors; i++) {
        CHECK_EQ(pthread_create(&progressors[i], NULL, progress_until_stopped, world), 0);
    }
    for (int i = 0; i < N_WORKERS; i++) {
        workers[i] = (worker_t){*world, .index = i};
        CHECK_EQ(pthread_create(&threads[i], NULL, work, &workers[i]), 0);
    }
    EACH (thread, threads) {
        CHECK_EQ(pthread_join(*thread, NULL), 0);
    }
    stop = true;
    for (int i = 0; i < n_progressors; i++) {
        CHECK_EQ(pthread_join(progressors[i], NULL), 0);
    }
}

static team_t open_own_team(const worker_t *worker)
{
    group_t all              = group_all();
    ucc_team_params_t params = team_params_map(&all);

    params.mask |= UCC_TEAM_PARAM_FIELD_ID;
    params.id = worker->index;
    return team_open(&worker->team, &all, params);
}

static void *create_use_and_destroy(void *data)
{
    worker_t *worker = data;
    uint64_t state   = test_seed() + worker->index;

    for (int round = 0; round < 4; round++) {
        team_t team = open_own_team(worker);

        for (int i = 0; i < N_CALLS / 4; i++) {
            call_run(&team, spec_random(&state, team.size, MAX_BYTES));
        }
        team_close(&team);
    }
    return NULL;
}

static void a_team_for_each_thread(team_t *world)
{
    run_workers(world, create_use_and_destroy, 0);
}

/* Finalizes the moment the status shows, while the progressing thread may still be near it. */
static void *post_with_own_tag(void *data)
{
    worker_t *worker = data;
    uint64_t state   = test_seed() + worker->index;

    for (int i = 0; i < N_CALLS; i++) {
        call_t *call = call_prepare(&worker->team, spec_random(&state, test_size(), MAX_BYTES));

        if (worker->index > 0) {
            call_set_tag(call, worker->index);
        }
        call_init(call);
        call_post(call);
        while (ucc_collective_test(call->request) == UCC_INPROGRESS) {
            sched_yield();
        }
        call_finish(call);
    }
    return NULL;
}

static void some_post_and_others_progress(team_t *world)
{
    run_workers(world, post_with_own_tag, 2);
}

static atomic_int callbacks;

static void verify_and_free(void *call, ucc_status_t status)
{
    CHECK_OK(status);
    call_verify(call);
    call_free(call);
    callbacks++;
}

static void *post_and_forget(void *data)
{
    worker_t *worker = data;
    team_t team      = open_own_team(worker);
    uint64_t state   = test_seed() + worker->index;

    for (int i = 0; i < N_CALLS; i++) {
        call_t *call = call_prepare(&team, spec_random(&state, team.size, MAX_BYTES));

        call_set_callback(call, verify_and_free, call);
        call_init(call);
        call_post(call);
    }
    while (callbacks < N_WORKERS * N_CALLS) {
        sched_yield();
    }
    team_close(&team);
    return NULL;
}

static void callbacks_on_other_threads(team_t *world)
{
    run_workers(world, post_and_forget, 2);
    CHECK_EQ(callbacks, (long)N_WORKERS * N_CALLS);
}

static void *trigger_later(void *engine)
{
    test_sleep(0.01);
    CHECK_OK(ucc_ee_set_event(engine, &(ucc_ev_t){.ev_type = UCC_EVENT_COMPUTE_COMPLETE}));
    return NULL;
}

static void trigger_from_another_thread(team_t *world)
{
    call_t *call   = call_prepare(world, (spec_t){UCC_COLL_TYPE_ALLREDUCE, .count = 100});
    ucc_ev_t event = {.ev_type = UCC_EVENT_COMPUTE_COMPLETE};
    ucc_ee_h engine;
    pthread_t thread;

    CHECK_OK(
        ucc_ee_create(world->handle, &(ucc_ee_params_t){.ee_type = UCC_EE_CPU_THREAD}, &engine));
    call_init(call);
    event.req = call->request;
    CHECK_OK(ucc_collective_triggered_post(engine, &event));
    CHECK_EQ(pthread_create(&thread, NULL, trigger_later, engine), 0);
    while (event.ev_type != UCC_EVENT_COLLECTIVE_COMPLETE) {
        CHECK_OK(ucc_ee_wait(engine, &event));
    }
    CHECK_EQ(pthread_join(thread, NULL), 0);
    call_finish(call);
    CHECK_OK(ucc_ee_destroy(engine));
}

static void *abort_team(void *team)
{
    CHECK_OK(tutti_team_abort(team));
    return NULL;
}

/* The failure may show, and the owner clean up, before the call that caused it has returned. */
static void destroy_while_the_abort_returns(team_t *world)
{
    ucc_coll_args_t args = {.coll_type = UCC_COLL_TYPE_BARRIER};

    for (int round = 0; round < 20; round++) {
        team_t team = open_own_team(&(worker_t){.team = *world});
        pthread_t thread;

        CHECK_EQ(pthread_create(&thread, NULL, abort_team, team.handle), 0);
        while (team_run(&team, &args) == UCC_OK) {
            sched_yield();
        }
        team_close(&team);
        CHECK_EQ(pthread_join(thread, NULL), 0);
        CHECK_LOGGED("aborted");
    }
}

/* Each thread has a library of its own, so even UCC_THREAD_SINGLE must do. */
static void ranks_as_threads(team_t *world)
{
    call_run_all(world, 3);
    call_run_all(world, 30000);
}

static const test_case_t cases[] = {
    {CASE(a_team_for_each_thread), .sizes = {3}, .multiple = true},
    {CASE(some_post_and_others_progress), .sizes = {3}, .multiple = true},
    {CASE(callbacks_on_other_threads), .sizes = {3}, .multiple = true},
    {CASE(trigger_from_another_thread), .sizes = {2}, .multiple = true},
    {CASE(destroy_while_the_abort_returns), .sizes = {1}},
    {CASE(ranks_as_threads), .sizes = {2, 5}, .rank_threads = true},
};

TEST_MAIN(cases)

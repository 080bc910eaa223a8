/* Execution engines on a CPU thread. */
#include "harness/harness.h"

static ucc_ee_h engine_open(const team_t *team)
{
    ucc_ee_h engine;

    CHECK_OK(
        ucc_ee_create(team->handle, &(ucc_ee_params_t){.ee_type = UCC_EE_CPU_THREAD}, &engine));
    return engine;
}

static call_t *post_triggered(const team_t *team, ucc_ee_h engine, spec_t spec)
{
    call_t *call = call_prepare(team, spec);

    call_init(call);
    CHECK_OK(ucc_collective_triggered_post(
        engine, &(ucc_ev_t){.ev_type = UCC_EVENT_COMPUTE_COMPLETE, .req = call->request}));
    return call;
}

static void trigger(ucc_ee_h engine)
{
    CHECK_OK(ucc_ee_set_event(engine, &(ucc_ev_t){.ev_type = UCC_EVENT_COMPUTE_COMPLETE}));
}

static void await_event(ucc_ee_h engine, ucc_event_type_t type, const call_t *call)
{
    ucc_ev_t event;

    CHECK_OK(ucc_ee_wait(engine, &event));
    CHECK_EQ(event.ev_type, type);
    CHECK(event.req == call->request);
}

/* The input changes between the post and its trigger, and the result must be of the new input. */
static void trigger_after_post(team_t *world)
{
    ucc_ee_h engine = engine_open(world);
    ucc_ev_t *event;

    EACH (coll, colls) {
        call_t *call = post_triggered(world, engine, (spec_t){coll->type, .count = 100});

        team_progress_for(world, 0.001);
        CHECK_STATUS(ucc_collective_test(call->request), UCC_INPROGRESS);
        CHECK_STATUS(ucc_ee_get_event(engine, &event), UCC_ERR_NOT_FOUND);
        call_refill(call);
        trigger(engine);
        await_event(engine, UCC_EVENT_COLLECTIVE_POST, call);
        await_event(engine, UCC_EVENT_COLLECTIVE_COMPLETE, call);
        CHECK_OK(ucc_collective_test(call->request));
        call_finish(call);
    }
    CHECK_OK(ucc_ee_destroy(engine));
}

static void take_event(ucc_ee_h engine, ucc_event_type_t type, const call_t *call)
{
    ucc_ev_t *event;

    CHECK_OK(ucc_ee_get_event(engine, &event));
    CHECK_EQ(event->ev_type, type);
    CHECK(event->req == call->request);
    CHECK_OK(ucc_ee_ack_event(engine, event));
}

/* One trigger releases one post, the oldest. */
static void trigger_before_post(team_t *world)
{
    ucc_ee_h engine = engine_open(world);
    call_t *calls[2];

    trigger(engine);
    for (int i = 0; i < 2; i++) {
        calls[i] = post_triggered(world, engine, (spec_t){UCC_COLL_TYPE_ALLREDUCE, 9, .seed = i});
    }
    call_wait(calls[0]);
    team_progress_for(world, 0.005);
    CHECK_STATUS(ucc_collective_test(calls[1]->request), UCC_INPROGRESS);
    trigger(engine);
    call_wait(calls[1]);

    EACH (call, calls) {
        take_event(engine, UCC_EVENT_COLLECTIVE_POST, *call);
        take_event(engine, UCC_EVENT_COLLECTIVE_COMPLETE, *call);
        call_free(*call);
    }
    CHECK_OK(ucc_ee_destroy(engine));
}

/* Calls that can overlap must not race for a trigger: the later one's input is not ready. */
static void a_later_post_leaves_the_trigger(team_t *world)
{
    ucc_ee_h engine = engine_open(world);
    call_t *calls[2];

    for (int i = 0; i < 2; i++) {
        calls[i] = post_triggered(world, engine, (spec_t){UCC_COLL_TYPE_ALLREDUCE, 9, .seed = i});
        if (i == 0) {
            trigger(engine);
        }
    }
    await_event(engine, UCC_EVENT_COLLECTIVE_POST, calls[0]);
    call_finish(calls[0]);
    call_refill(calls[1]);
    trigger(engine);
    call_finish(calls[1]);
    CHECK_OK(ucc_ee_destroy(engine));
}

/* On one rank the second call may start first. They still match in the order of their posts. */
static void a_late_trigger_keeps_the_order(team_t *world)
{
    ucc_ee_h engine = engine_open(world);
    call_t *first, *second;

    if (world->rank != 0) {
        trigger(engine);
    }
    first  = post_triggered(world, engine, (spec_t){UCC_COLL_TYPE_ALLREDUCE, .count = 9});
    second = call_start(world, (spec_t){UCC_COLL_TYPE_ALLGATHER, .count = 5});
    if (world->rank == 0) {
        trigger(engine);
    }
    call_finish(first);
    call_finish(second);
    CHECK_OK(ucc_ee_destroy(engine));
}

static void triggered_matches_plain(team_t *world)
{
    spec_t spec     = {UCC_COLL_TYPE_ALLGATHER, 5000, .flags = UCC_COLL_ARGS_FLAG_PERSISTENT};
    ucc_ee_h engine = engine_open(world);
    call_t *call    = call_prepare(world, spec);
    ucc_ev_t post   = {.ev_type = UCC_EVENT_COMPUTE_COMPLETE};

    call_init(call);
    post.req = call->request;
    for (int round = 0; round < 4; round++) {
        if ((round + world->rank) % 2 == 0) {
            CHECK_OK(ucc_collective_triggered_post(engine, &post));
            trigger(engine);
        } else {
            call_post(call);
        }
        call_wait(call);
        call_refill(call);
    }
    call_free(call);

    /* After its team, and with events unread. */
    team_close(world);
    CHECK_OK(ucc_ee_destroy(engine));
}

static void refusals(team_t *world)
{
    ucc_ee_h engine = engine_open(world);
    call_t *call    = call_prepare(world, (spec_t){.coll = UCC_COLL_TYPE_BARRIER});
    ucc_ee_h other;

    CHECK_STATUS(
        ucc_ee_create(world->handle, &(ucc_ee_params_t){.ee_type = UCC_EE_ROCM_STREAM}, &other),
        UCC_ERR_NOT_SUPPORTED);
    CHECK_LOGGED("ROCm");
    call_init(call);
    CHECK(ucc_collective_triggered_post(
              engine, &(ucc_ev_t){.ev_type = UCC_EVENT_OVERFLOW, .req = call->request}) < 0);
    CHECK_LOGGED("COMPUTE_COMPLETE");
    call_post(call);
    call_finish(call);
    CHECK_OK(ucc_ee_destroy(engine));
}

static const test_case_t cases[] = {
    {CASE(trigger_after_post), .sizes = {1, 3}},
    {CASE(trigger_before_post), .sizes = {3}},
    {CASE(a_later_post_leaves_the_trigger), .sizes = {1, 3}},
    {CASE(a_late_trigger_keeps_the_order), .sizes = {3}},
    {CASE(triggered_matches_plain), .sizes = {3}},
    {CASE(refusals), .sizes = {1}},
};

TEST_MAIN(cases)

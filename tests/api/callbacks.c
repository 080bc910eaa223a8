/* What a completion callback may do. */
#include "harness/harness.h"

static void finalize_at_once(void *data, ucc_status_t status)
{
    call_t *call = data;

    CHECK_OK(status);
    CHECK_OK(ucc_collective_test(call->request));
    call_verify(call);
    CHECK_OK(ucc_collective_finalize(call->request));
    call->request = NULL;
}

static void callbacks_may_finalize(team_t *world)
{
    static const size_t counts[] = {0, 3, 20000};

    EACH (count, counts) {
        call_t *calls[N_COLLS];

        for (int i = 0; i < N_COLLS; i++) {
            calls[i] = call_prepare(world, (spec_t){colls[i].type, *count, .seed = i});
            call_set_callback(calls[i], finalize_at_once, calls[i]);
            call_init(calls[i]);
            call_post(calls[i]);
        }
        EACH (call, calls) {
            while ((*call)->request != NULL) {
                team_progress(world);
            }
            call_free(*call);
        }
    }
}

enum { CHAIN_LENGTH = 50 };

static void post_again(void *data, ucc_status_t status)
{
    call_t *call = data;

    CHECK_OK(status);
    call_verify(call);
    call_refill(call);
    if (call->round <= CHAIN_LENGTH) {
        call_post(call);
    }
}

static void callbacks_may_post(team_t *world)
{
    call_t *call = call_prepare(world, (spec_t){UCC_COLL_TYPE_ALLREDUCE, 5, .type = UCC_DT_INT32});

    call_add_flags(call, UCC_COLL_ARGS_FLAG_PERSISTENT);
    call_set_callback(call, post_again, call);
    call_init(call);
    call_post(call);
    while (call->round <= CHAIN_LENGTH) {
        team_progress(world);
    }
    call_free(call);
}

typedef struct {
    ucc_coll_req_h request;
    int left;
    int depth;
} chain_t;

static void extend_chain(void *data, ucc_status_t status)
{
    chain_t *chain = data;

    CHECK_OK(status);
    CHECK(++chain->depth < 100);
    if (--chain->left > 0) {
        CHECK_OK(ucc_collective_post(chain->request));
    }
    chain->depth--;
}

/* A root's call ends within its post, and so does a lone rank's. The stack must not grow. */
static void a_chain_of_callbacks_stays_shallow(team_t *world)
{
    chain_t chain        = {.left = 2000};
    ucc_coll_args_t args = {.mask      = UCC_COLL_ARGS_FIELD_FLAGS | UCC_COLL_ARGS_FIELD_CB,
                            .flags     = UCC_COLL_ARGS_FLAG_PERSISTENT,
                            .coll_type = UCC_COLL_TYPE_FANOUT,
                            .cb        = {extend_chain, &chain}};

    CHECK_OK(ucc_collective_init(&args, &chain.request, world->handle));
    CHECK_OK(ucc_collective_post(chain.request));
    while (chain.left > 0) {
        team_progress(world);
    }
    CHECK_OK(ucc_collective_finalize(chain.request));
}

typedef struct {
    team_t *world;
    call_t *calls[2];
} ending_t;

static void end_everything(void *data, ucc_status_t status)
{
    ending_t *ending = data;

    CHECK_OK(status);
    call_finish(ending->calls[1]);
    call_free(ending->calls[0]);
    team_close(ending->world);
    CHECK_OK(ucc_context_destroy(ending->world->context));
    ending->world->context = NULL;
}

/* Both calls end in one pass, so the library has another to report when it calls back. */
static void a_callback_may_destroy_the_context(team_t *world)
{
    ending_t ending = {.world = world};

    if (world->rank == 0) {
        test_barrier();
    }
    for (int i = 0; i < 2; i++) {
        ending.calls[i] = call_prepare(world, (spec_t){UCC_COLL_TYPE_BCAST, .count = 1});
        if ((i == 0) && (world->rank != 0)) {
            call_set_callback(ending.calls[i], end_everything, &ending);
        }
        call_init(ending.calls[i]);
        call_post(ending.calls[i]);
    }
    if (world->rank == 0) {
        call_finish(ending.calls[0]);
        call_finish(ending.calls[1]);
    } else {
        test_barrier();
    }
    test_barrier();
    while ((world->rank != 0) && (world->context != NULL)) {
        team_progress(world);
    }
}

static const test_case_t cases[] = {
    {CASE(callbacks_may_finalize), .sizes = {1, 4}},
    {CASE(callbacks_may_post), .sizes = {1, 3}},
    {CASE(a_chain_of_callbacks_stays_shallow), .sizes = {1, 2}},
    {CASE(a_callback_may_destroy_the_context), .sizes = {2}, .only = "shm"},
};

TEST_MAIN(cases)

/* How ranks' calls find each other: the six orderings, tags and active sets. */
#include "harness/harness.h"

enum { N_CALLS = 2 * N_COLLS };

static const ucc_post_ordering_t orderings[] = {
    UCC_COLLECTIVE_POST_ORDERED,   UCC_COLLECTIVE_INIT_AND_POST_ORDERED,
    UCC_COLLECTIVE_POST_UNORDERED, UCC_COLLECTIVE_INIT_ORDERED,
    UCC_COLLECTIVE_INIT_UNORDERED, UCC_COLLECTIVE_INIT_AND_POST_UNORDERED};

static team_t open_ordered(const team_t *world, ucc_post_ordering_t ordering)
{
    group_t all              = group_all();
    ucc_team_params_t params = team_params_map(&all);

    params.mask |= UCC_TEAM_PARAM_FIELD_ORDERING;
    params.ordering = ordering;
    return team_open(world, &all, params);
}

/* Calls come in pairs of one shape, so that only their data can tell a wrong match. */
static void prepare_calls(const team_t *team, call_t **calls)
{
    for (int i = 0; i < N_CALLS; i++) {
        calls[i] = call_prepare(team, (spec_t){colls[i / 2].type, (i % 6 < 2) ? 9000 : 10,
                                               UCC_DT_INT32, .root = i / 2 % team->size});
        if (i % 2 == 1) {
            call_refill(calls[i]);
        }
    }
}

/* Visits all calls in an order that is the same on all ranks, or that differs between them. */
static void visit(call_t **calls, void (*step)(call_t *), bool shuffled)
{
    int stride = shuffled ? (int[]){1, N_CALLS - 1, 5, 13}[test_rank() % 4] : 1;

    for (int i = 0; i < N_CALLS; i++) {
        step(calls[i * stride % N_CALLS]);
    }
}

static void untagged(team_t *world)
{
    call_t *calls[N_CALLS];

    EACH (ordering, orderings) {
        team_t team = open_ordered(world, *ordering);

        prepare_calls(&team, calls);
        visit(calls, call_init,
              (*ordering == UCC_COLLECTIVE_INIT_UNORDERED) ||
                  (*ordering == UCC_COLLECTIVE_INIT_AND_POST_UNORDERED));
        visit(calls, call_post,
              (*ordering == UCC_COLLECTIVE_POST_UNORDERED) ||
                  (*ordering == UCC_COLLECTIVE_INIT_ORDERED));
        visit(calls, call_finish, true);
        team_close(&team);
    }
}

static void tagged(team_t *world)
{
    call_t *calls[N_CALLS];

    EACH (ordering, orderings) {
        team_t team = open_ordered(world, *ordering);

        prepare_calls(&team, calls);
        for (int i = 0; i < N_CALLS; i++) {
            /* All 16 bits count. */
            call_set_tag(calls[i], (i / 2) | ((i % 2) << 15));
        }
        visit(calls, call_init, true);
        if (team.rank % 2 == 0) {
            visit(calls, call_post, true);
        }
        call_run_all(&team, 10);
        if (team.rank % 2 == 1) {
            visit(calls, call_post, true);
        }
        visit(calls, call_finish, true);
        team_close(&team);
    }
}

static void equal_tags_match_in_post_order(team_t *world)
{
    call_t *calls[N_CALLS];

    prepare_calls(world, calls);
    EACH (call, calls) {
        call_set_tag(*call, 7);
    }
    visit(calls, call_init, true);
    visit(calls, call_post, false);
    visit(calls, call_finish, true);
}

static void post_if_possible(call_t *call)
{
    if (ucc_collective_post(call->request) != UCC_OK) {
        CHECK_OK(ucc_collective_finalize(call->request));
        call->request = NULL;
    }
}

static void finish_right_or_failed(call_t *call)
{
    if ((call->request != NULL) && (team_await(&call->team, call->request) == UCC_OK)) {
        call_verify(call);
    }
    call_free(call);
}

static void broken_post_order(team_t *world)
{
    call_t *calls[N_CALLS];

    prepare_calls(world, calls);
    visit(calls, call_init, false);
    visit(calls, post_if_possible, true);
    visit(calls, finish_right_or_failed, false);
}

/* The posts do come in one order, as POST_ORDERED says. Matching by init would swap the data. */
static void broken_init_order(team_t *world)
{
    call_t *calls[2];

    for (int i = 0; i < 2; i++) {
        calls[i] = call_prepare(world, (spec_t){UCC_COLL_TYPE_ALLREDUCE, 10, .seed = i});
    }
    call_init(calls[world->rank % 2]);
    call_init(calls[1 - world->rank % 2]);
    EACH (call, calls) {
        post_if_possible(*call);
    }
    EACH (call, calls) {
        finish_right_or_failed(*call);
    }
}

typedef struct {
    int start;
    int stride;
    int size;
    int root;
    int tag; /* negative for none */
    size_t count;
} active_set_t;

/* NULL on a rank that is not in the set. */
static call_t *start_in_set(const team_t *team, const active_set_t *set, uint64_t seed)
{
    if (group_strided(set->start, set->stride, set->size).rank < 0) {
        return NULL;
    }
    call_t *call = call_prepare(team, (spec_t){UCC_COLL_TYPE_BCAST, set->count, UCC_DT_INT32,
                                               .root = set->root, .seed = seed});

    call->args.mask |= UCC_COLL_ARGS_FIELD_ACTIVE_SET;
    call->args.active_set.start  = set->start;
    call->args.active_set.stride = set->stride;
    call->args.active_set.size   = set->size;
    if (set->tag >= 0) {
        call_set_tag(call, set->tag);
    }
    call_init(call);
    call_post(call);
    return call;
}

static void run_sets(const team_t *team, const active_set_t *sets, int n_sets, bool backwards)
{
    call_t *calls[16] = {0};

    for (int turn = 0; turn < n_sets; turn++) {
        int i = backwards ? n_sets - 1 - turn : turn;

        calls[i] = start_in_set(team, &sets[i], i);
    }
    /* Sets leave the team's own sequence alone. */
    call_run_all(team, 10);
    for (int i = 0; i < n_sets; i++) {
        if (calls[i] != NULL) {
            call_finish(calls[i]);
        }
    }
}

static void active_sets_with_one_tag(team_t *world)
{
    static const active_set_t sets[] = {
        {0, 1, 2, 0, 0, 10},     {0, 1, 2, 0, 0, 10},   {1, -1, 2, 1, 0, 10},
        {5, -5, 2, 5, 0, 90000}, {5, -5, 2, 5, 0, 1},   {1, 2, 3, 3, 0, 90000},
        {5, -1, 6, 2, 0, 100},   {0, 2, 3, 4, -1, 100}, {0, 2, 3, 0, -1, 100},
        {3, 1, 1, 3, 0, 10},     {2, 1, 2, 2, 0, 0},    {2, 1, 2, 2, 0, 10},
    };

    run_sets(world, sets, COUNT_OF(sets), false);
}

static void active_sets_match_by_tag(team_t *world)
{
    static const active_set_t sets[] = {
        {0, 1, 2, 0, 0, 10},  {0, 1, 2, 0, 1, 10},    {0, 1, 2, 0, 65535, 10},
        {0, 1, 2, 0, -1, 10}, {0, 1, 4, 3, 2, 90000}, {0, 1, 4, 3, 32770, 90000},
    };

    run_sets(world, sets, COUNT_OF(sets), world->rank % 2 == 1);
}

static const test_case_t cases[] = {
    {CASE(untagged), .sizes = {2, 5}},
    {CASE(tagged), .sizes = {4}},
    {CASE(equal_tags_match_in_post_order), .sizes = {2, 5}},
    {CASE(broken_post_order), .sizes = {2, 4, 5}, .noisy = true},
    {CASE(broken_init_order), .sizes = {2, 4, 5}, .noisy = true},
    {CASE(active_sets_with_one_tag), .sizes = {6}},
    {CASE(active_sets_match_by_tag), .sizes = {4}},
};

TEST_MAIN(cases)

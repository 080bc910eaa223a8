/* Random calls on random teams, progressed in random order, against the model. --seed varies it. */
#include "harness/harness.h"

enum { N_ROUNDS = 5, N_TEAMS = 3, N_BATCHES = 5, BATCH = 12, MAX_BYTES = 300000 };

/* All ranks draw the same numbers from `common`, whether they are members or not. */
typedef struct {
    uint64_t common;
    uint64_t own;
} dice_t;

static int draw(uint64_t *state, int limit)
{
    return (int)(test_random(state) % limit);
}

static team_t open_random_team(const team_t *world, dice_t *dice)
{
    uint32_t ranks[TEST_MAX_RANKS] = {0};

    for (int i = 0; i < world->size; i++) {
        int j = draw(&dice->common, i + 1);

        ranks[i] = ranks[j];
        ranks[j] = i;
    }
    int left_out                 = draw(&dice->common, draw(&dice->common, world->size) + 1);
    group_t group                = group_of(ranks, world->size - left_out);
    bool with_oob                = draw(&dice->common, 2);
    ucc_post_ordering_t ordering = draw(&dice->common, 2) ? 0 : draw(&dice->common, 6);
    bool synchronous             = draw(&dice->common, 5) == 0;

    if (group.rank < 0) {
        return (team_t){.size = group.size};
    }
    ucc_team_params_t params =
        with_oob ? team_params_oob(&group, OOB_POLLED) : team_params_map(&group);

    params.mask |= UCC_TEAM_PARAM_FIELD_ORDERING | UCC_TEAM_PARAM_FIELD_SYNC_TYPE;
    params.ordering  = ordering;
    params.sync_type = synchronous ? UCC_SYNC_COLLECTIVES : UCC_NO_SYNC_COLLECTIVES;
    return team_open(world, &group, params);
}

static void dawdle(const team_t *world, dice_t *dice)
{
    for (int passes = draw(&dice->own, 4); passes > 0; passes--) {
        team_progress(world);
    }
}

static void run_batch(const team_t *world, const team_t *teams, dice_t *dice)
{
    call_t *calls[BATCH];
    int n_calls = 0;

    for (int i = 0; i < BATCH; i++) {
        const team_t *team = &teams[draw(&dice->common, N_TEAMS)];
        spec_t spec        = spec_random(&dice->common, team->size, MAX_BYTES);
        int kind           = draw(&dice->common, 8);

        if (team->handle == NULL) {
            continue;
        }
        spec.flags |= (kind < 2) ? UCC_COLL_ARGS_FLAG_PERSISTENT : 0;
        calls[n_calls] = call_prepare(team, spec);
        if ((kind == 1) || (kind == 2)) {
            call_set_tag(calls[n_calls], i);
        }
        call_init(calls[n_calls++]);
    }

    /* A team's calls keep their order, but each rank takes the teams in its own. */
    for (int turn = 0, first = draw(&dice->own, N_TEAMS); turn < N_TEAMS; turn++) {
        for (int i = 0; i < n_calls; i++) {
            if (calls[i]->team.handle == teams[(first + turn) % N_TEAMS].handle) {
                call_post(calls[i]);
                dawdle(world, dice);
            }
        }
    }
    for (int i = 0; i < n_calls; i++) {
        if (calls[i]->spec.flags & UCC_COLL_ARGS_FLAG_PERSISTENT) {
            call_wait(calls[i]);
            call_refill(calls[i]);
            call_post(calls[i]);
        }
    }
    while (n_calls > 0) {
        int i = draw(&dice->own, n_calls);

        call_finish(calls[i]);
        calls[i] = calls[--n_calls];
    }
}

static void anything(team_t *world)
{
    dice_t dice = {.common = (uint64_t)test_seed() * TEST_MAX_RANKS + world->size};
    team_t teams[N_TEAMS];

    dice.own = test_random(&dice.common) + world->rank;
    for (int round = 0; round < N_ROUNDS; round++) {
        EACH (team, teams) {
            *team = open_random_team(world, &dice);
        }
        for (int batch = 0; batch < N_BATCHES; batch++) {
            run_batch(world, teams, &dice);
        }
        EACH (team, teams) {
            if (team->handle != NULL) {
                team_close(team);
            }
        }
    }
}

static const test_case_t cases[] = {
    {CASE(anything), .sizes = {2, 4, 6, 7}},
    {.name = "anything_reproducible", anything, .sizes = {5}, .env = "UCC_REPRODUCIBLE=y"},
};

TEST_MAIN(cases)

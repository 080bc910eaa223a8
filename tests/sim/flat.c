/* Every algorithm on messages gives the right result, within its stated cost. */
#include "trial.h"

#include <string.h>

#define GIB (1024 * MIB)

static bool is_vector(coll_t coll)
{
    return (coll == COLL_ALLREDUCE) || (coll == COLL_REDUCE) || (coll == COLL_BCAST);
}

static void require_at_most(trial_t *trial, const rank_t *rank, const char *what, size_t found,
                            size_t stated)
{
    if (found > stated) {
        machine_fail(&trial->machine, rank, "%zu %s, where %zu are stated", found, what, stated);
    }
}

/* Slices are whole lines or elements, and each message may round up by one. Rounds and messages are
 * stated for a single piece, and bytes for blocks of equal length. */
static void check_cost(trial_t *trial, const algorithm_t *algorithm)
{
    int size     = trial->team->size;
    size_t bytes = algorithm_bytes(&trial->machine.ranks[0].call);
    size_t block = trial->count * trial->reducer.element;
    cost_t cost  = algorithm->cost(size, bytes, algorithm->radix);
    size_t unit  = is_vector(trial->coll) ? max_size(CACHE_LINE, trial->reducer.element) : 0;
    bool even    = !shape_of(trial->coll).varies;
    bool whole   = (block <= 4 * KIB);

    for (int i = 0; i < size; i++) {
        const rank_t *rank = &trial->machine.ranks[i];
        size_t messages    = max_size(rank->sent.messages, rank->received.messages);

        if (whole) {
            require_at_most(trial, rank, "rounds", rank->depth, cost.rounds);
        }
        if (whole && even) {
            require_at_most(trial, rank, "messages", messages, cost.messages);
        }
        if (even) {
            require_at_most(trial, rank, "bytes", max_size(rank->sent.bytes, rank->received.bytes),
                            cost.bytes + messages * unit);
        }
    }
}

static void run_forced(trial_t *trial, const algorithm_t *algorithm)
{
    int size = trial->team->size;

    trial->params.forced[trial->coll] = algorithm;
    trial->ordered =
        shape_of(trial->coll).reduces && algorithm->cost(size, 0, algorithm->radix).ordered;
    trial_plan(trial);
    trial_run(trial);
    if (strcmp(trial->algorithm, algorithm->name) == 0) {
        check_cost(trial, algorithm);
    } else if (algorithm_bytes(&trial->machine.ranks[0].call) * (size_t)size < MIB) {
        /* Only too much scratch may overrule the choice. */
        machine_fail(&trial->machine, trial->machine.ranks, "%s was forced", algorithm->name);
    }
    trial_finish(trial);
}

/* From nothing to several pieces, with as many of each magnitude. */
static size_t draw_bytes(int size, coll_t coll)
{
    size_t most_bits = (size <= 20) ? 24 : is_vector(coll) ? 20 : 14;

    return draw((size_t)1 << draw(most_bits));
}

/* The cost model's own choice, where the result must be ordered. */
static void run_ordered(const team_t *team, coll_t coll)
{
    trial_t trial = trial_draw(team, coll, draw_bytes(team->size, coll));

    trial.reducer.narrow      = (team->size <= 64) && (draw(2) == 0);
    trial.params.reproducible = !trial.reducer.narrow;
    trial.ordered             = shape_of(coll).reduces;
    trial_plan(&trial);
    trial_run(&trial);
    trial_finish(&trial);
}

static void run_small_team(int size)
{
    team_t team = team_create(size, NULL, 0);

    for (int repeat = (size <= 12) ? 40 : (size <= 34) ? 4 : 1; repeat > 0; repeat--) {
        for (coll_t coll = 0; coll < COLL_COUNT; coll++) {
            for (const algorithm_t *each = algorithms_of(coll); each->name != NULL; each++) {
                trial_t trial = trial_draw(&team, coll, draw_bytes(size, coll));

                if (size >= each->min_size) {
                    run_forced(&trial, each);
                }
            }
            if (shape_of(coll).reduces || (size == 1)) {
                run_ordered(&team, coll);
            }
        }
    }
    team_destroy(&team);
}

/* Blocks past 4 GiB, with scratch and steps together under a hundredth of one; and elements that
 * are longer than a piece. */
static void run_huge(int size)
{
    team_t team = team_create(size, NULL, 0);

    for (int i = 0; i < 4 * COLL_COUNT; i++) {
        trial_t trial = trial_draw(&team, (coll_t)(i / 4), 4 * GIB + 12345);

        trial.in_place            = (i % 2 == 0);
        trial.params.reproducible = (i % 4 >= 2);
        trial.ordered             = trial.params.reproducible && shape_of(trial.coll).reduces;
        for (int pass = 0; pass < 2; pass++) {
            trial_plan(&trial);
            trial_run(&trial);
            for (int rank = 0; rank < size; rank++) {
                const rank_t *own = &trial.machine.ranks[rank];

                require_at_most(&trial, own, "bytes held", own->heap.bytes, 4 * GIB / 100);
            }
            trial_finish(&trial);
            trial.reducer.element = 3 * MIB + 4;
            trial.count           = min_size(trial.count, 7);
        }
    }
    team_destroy(&team);
}

/* Whether all ranks together take p * p steps or symbols. */
static bool is_quadratic(coll_t coll, const algorithm_t *algorithm)
{
    shape_t shape = shape_of(coll);

    if (strcmp(algorithm->name, "direct") == 0) {
        return shape.reduces || !(shape.root_gives || shape.root_takes);
    }
    return shape.varies || (coll == COLL_ALLTOALL) ||
           ((coll == COLL_ALLREDUCE) && (strcmp(algorithm->name, "gather") == 0));
}

/* Of a quadratic algorithm. The direct v collectives share their generators with the plain ones. */
static int largest_full_run(coll_t coll, const algorithm_t *algorithm)
{
    if (!shape_of(coll).varies) {
        return 1024;
    }
    return (strcmp(algorithm->name, "direct") == 0) ? 130 : 1000;
}

/* For schedules that do not fit in memory together: each is made, counted and dropped. This shows
 * the cost, and that every send has a receive of its length, but runs nothing. */
static void audit(trial_t *trial, const algorithm_t *algorithm)
{
    uint64_t balance = 0;

    trial->params.forced[trial->coll] = algorithm;
    trial_start(trial);
    for (int i = 0; i < trial->team->size; i++) {
        rank_t *rank = &trial->machine.ranks[i];

        trial_plan_rank(trial, i);
        for (size_t s = 0; s < rank->sched.n_steps; s++) {
            const step_t *step = &rank->sched.steps[s];

            if (step->kind == STEP_SEND) {
                balance += mix(mix((uint64_t)i, (uint64_t)step->peer), step->data.bytes);
                rank->sent =
                    (traffic_t){rank->sent.messages + 1, rank->sent.bytes + step->data.bytes};
            } else if (step->kind == STEP_RECV) {
                balance -= mix(mix((uint64_t)step->peer, (uint64_t)i), step->data.bytes);
            }
            rank->depth += (step->kind == STEP_WAIT);
        }
        sched_cleanup(&rank->sched);
    }
    if (balance != 0) {
        machine_fail(&trial->machine, trial->machine.ranks, "sends and receives do not pair up");
    }
    check_cost(trial, algorithm);
    trial_finish(trial);
}

static void run_large_team(int size)
{
    team_t team = team_create(size, NULL, 0);

    for (coll_t coll = 0; coll < COLL_COUNT; coll++) {
        for (const algorithm_t *each = algorithms_of(coll); each->name != NULL; each++) {
            bool sliced =
                is_vector(coll) && (each->radix == 0) && (strcmp(each->name, "gather") != 0);
            trial_t trial =
                trial_draw(&team, coll, sliced ? ((size > 1024) ? 4 * KIB : 100 * KIB) : 24);

            trial.machine.ignores_bits = (size > 4097);
            if ((size <= largest_full_run(coll, each)) || !is_quadratic(coll, each)) {
                run_forced(&trial, each);
            } else if ((size <= 4097) && !shape_of(coll).varies) {
                audit(&trial, each);
            }
        }
    }
    team_destroy(&team);
}

static void run_size(int size)
{
    if (size > 130) {
        run_large_team(size);
        return;
    }
    run_small_team(size);
    if ((size == 2) || (size == 5)) {
        run_huge(size);
    }
}

int main(int argc, char **argv)
{
    return trial_main(argc, argv, run_size);
}

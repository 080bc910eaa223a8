/* Calls the library as Legate does: ranks are threads, which share one library handle. */
#include "harness/harness.h"

static ucc_lib_h shared_lib;

/* Legate passes its count on unchanged, so it need not divide by the team's size. */
static void alltoall_with_remainder(const team_t *team)
{
    int32_t src[3 * TEST_MAX_RANKS];
    int32_t dst[3 * TEST_MAX_RANKS] = {0};
    int count                       = 3 * team->size - 1;

    for (int i = 0; i < count; i++) {
        src[i] = 100 * team->rank + i + 1;
    }
    CHECK_OK(team_run(team, &(ucc_coll_args_t){.mask      = UCC_COLL_ARGS_FIELD_FLAGS,
                                               .flags     = UCC_COLL_ARGS_FLAG_COUNT_64BIT,
                                               .coll_type = UCC_COLL_TYPE_ALLTOALL,
                                               .src.info  = host_buffer(src, count, UCC_DT_INT32),
                                               .dst.info = host_buffer(dst, count, UCC_DT_INT32)}));
    for (int i = 0; i < count; i++) {
        CHECK_EQ(dst[i], (i < 2 * team->size) ? 100 * (i / 2) + 2 * team->rank + i % 2 + 1 : 0);
    }
}

static void communicate(const team_t *team)
{
    enum { WIDE = UCC_COLL_ARGS_FLAG_COUNT_64BIT };
    static const spec_t specs[] = {
        {UCC_COLL_TYPE_ALLGATHER, 1, UCC_DT_INT64, .flags = WIDE},
        {UCC_COLL_TYPE_ALLREDUCE, 20000, UCC_DT_FLOAT64, UCC_OP_SUM, .flags = WIDE},
        {UCC_COLL_TYPE_ALLREDUCE, 10, UCC_DT_UINT32, UCC_OP_BXOR, .flags = WIDE},
        {UCC_COLL_TYPE_ALLTOALLV, 50000, .flags = WIDE | UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT},
    };

    /* A task ends after its collective, and makes no more progress. */
    EACH (spec, specs) {
        call_run(team, *spec);
        test_barrier();
    }
    alltoall_with_remainder(team);
}

static void legate(team_t *ranks)
{
    group_t all = group_all();
    team_t teams[2];

    /* Each communicator initialises the library again. */
    EACH (team, teams) {
        ucc_team_params_t params = {.mask      = UCC_TEAM_PARAM_FIELD_OOB,
                                    .oob       = group_oob(&all, OOB_BLOCKING),
                                    .ordering  = UCC_COLLECTIVE_POST_UNORDERED,
                                    .team_size = all.size};

        if (ranks->rank == 0) {
            shared_lib = lib_open(NULL, (ucc_lib_params_t){.mask = UCC_LIB_PARAM_FIELD_THREAD_MODE,
                                                           .thread_mode = UCC_THREAD_MULTIPLE});
        }
        test_barrier();
        team->lib     = shared_lib;
        team->context = context_open(team->lib, context_params(&all, OOB_BLOCKING));
        *team         = team_open(team, &all, params);
        communicate(team);
    }
    EACH (team, teams) {
        team_close(team);
        CHECK_OK(ucc_context_destroy(team->context));
        test_barrier();
        if (ranks->rank == 0) {
            CHECK_OK(ucc_finalize(team->lib));
        }
    }
}

static const test_case_t cases[] = {
    {CASE(legate), .sizes = {4}, .bare = true, .rank_threads = true},
};

TEST_MAIN(cases)

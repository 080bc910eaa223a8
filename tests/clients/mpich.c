/* Calls the library as MPICH's ch4:ucx device does. */
#include "harness/harness.h"

static uint64_t world_rank_of(uint64_t rank, void *group)
{
    return ((group_t *)group)->members[rank];
}

static team_t open_communicator(const team_t *process, group_t *group, uint64_t context_id)
{
    ucc_team_params_t params = {.mask = UCC_TEAM_PARAM_FIELD_EP_MAP | UCC_TEAM_PARAM_FIELD_EP |
                                        UCC_TEAM_PARAM_FIELD_EP_RANGE | UCC_TEAM_PARAM_FIELD_ID,
                                .ep     = group->rank,
                                .ep_map = {(context_id == 0) ? UCC_EP_MAP_FULL : UCC_EP_MAP_CB,
                                           group->size, .cb= {world_rank_of, group}},
                                .id = context_id};

    return team_open(process, group, params);
}

/* A side that does not count has the datatype -1. MPI_IN_PLACE is -1 as well. */
static void mark_unused(ucc_coll_buffer_info_t *side)
{
    memset(side, 0xff, sizeof(*side));
    side->mem_type = UCC_MEMORY_TYPE_UNKNOWN;
}

static void run_as_mpich(const team_t *team, const coll_t *coll, uint64_t flags)
{
    bool has_root = coll->root_sends || coll->root_receives;
    spec_t spec   = {coll->type, 500, coll->reduces ? UCC_DT_FLOAT128 : UCC_DT_INT32,
                     .root = team->size - 1, .flags = UCC_COLL_ARGS_HINT_OPTIMIZE_LATENCY};

    if (coll->vector) {
        spec.flags |= UCC_COLL_ARGS_FLAG_COUNT_64BIT |
                      (coll->reduces ? 0 : UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT);
    }
    if (!has_root || (team->rank == spec.root)) {
        spec.flags |= flags;
    }
    call_t *call = call_prepare(team, spec);

    if ((call->source == NULL) && (coll->type != UCC_COLL_TYPE_BCAST)) {
        mark_unused(&call->args.src.info);
    }
    if (call->output.n_blocks == 0) {
        mark_unused(&call->args.dst.info);
    }
    call_init(call);
    call_post(call);
    call_finish(call);
}

static void communicate(const team_t *team)
{
    EACH (coll, colls) {
        if (!(coll->type & (UCC_COLL_TYPE_FANIN | UCC_COLL_TYPE_FANOUT))) {
            run_as_mpich(team, coll, 0);
            run_as_mpich(team, coll, UCC_COLL_ARGS_FLAG_IN_PLACE);
        }
    }
}

static void mpich(team_t *process)
{
    group_t all                 = group_all();
    group_t half                = group_strided(process->rank % 2, 2, process->size / 2);
    ucc_context_params_t params = {.mask = UCC_CONTEXT_PARAM_FIELD_OOB,
                                   .oob  = group_oob(&all, OOB_POLLED)};
    ucc_lib_attr_t attr = {.mask = UCC_LIB_ATTR_FIELD_THREAD_MODE | UCC_LIB_ATTR_FIELD_COLL_TYPES};
    ucc_lib_config_h lib_config;
    ucc_context_config_h config;

    CHECK_OK(ucc_lib_config_read(NULL, NULL, &lib_config));
    CHECK_OK(ucc_init(&(ucc_lib_params_t){0}, lib_config, &process->lib));
    CHECK_OK(ucc_lib_get_attr(process->lib, &attr));
    CHECK_EQ(attr.coll_types, UCC_MASK(N_COLLS));
    CHECK_OK(ucc_context_config_read(process->lib, NULL, &config));
    CHECK_OK(ucc_context_config_modify(config, NULL, "ESTIMATED_NUM_EPS", "6"));
    CHECK_OK(ucc_context_config_modify(config, NULL, "ESTIMATED_NUM_PPN", "6"));
    CHECK_OK(ucc_context_create(process->lib, &params, config, &process->context));

    /* The context's type is zero, which would be EXCLUSIVE if the mask named it. */
    team_t world = open_communicator(process, &all, 0);
    team_t split = open_communicator(process, &half, 49152);

    communicate(&world);
    communicate(&split);
    team_close(&split);
    world_close(&world);

    /* As on MPICH's error path, the configs outlive the library. */
    ucc_context_config_release(config);
    ucc_lib_config_release(lib_config);
}

static const test_case_t cases[] = {
    {CASE(mpich), .sizes = {6}, .bare = true},
};

TEST_MAIN(cases)

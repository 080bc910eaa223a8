/* A bad argument gets a status and one line that names the cause, and harms nothing. */
#include "harness/harness.h"

#include <math.h>

#define INVALID     UCC_ERR_INVALID_PARAM
#define UNSUPPORTED UCC_ERR_NOT_SUPPORTED

static void check_refused(const team_t *team, call_t *call, ucc_status_t status, const char *word)
{
    ucc_coll_req_h request;

    CHECK_STATUS(ucc_collective_init(&call->args, &request, team->handle), status);
    CHECK_LOGGED(word);
    CHECK_STATUS(ucc_collective_init_and_post(&call->args, &request, team->handle), status);
    test_log();
    call_free(call);
}

/* Spoils the good arguments of a collective with the given statements, which see them as `args`. */
#define REFUSED(coll, status, word, ...)                                                           \
    do {                                                                                           \
        call_t *call = call_prepare(                                                               \
            world, (spec_t){UCC_COLL_TYPE_##coll, 8, UCC_DT_INT32, .root = world->rank});          \
        ucc_coll_args_t *args = &call->args;                                                       \
                                                                                                   \
        test_note("%s with %s", #coll, #__VA_ARGS__);                                              \
        __VA_ARGS__;                                                                               \
        check_refused(world, call, status, word);                                                  \
    } while (0)

static void set_types(ucc_coll_args_t *args, ucc_datatype_t type)
{
    args->src.info.datatype = type;
    args->dst.info.datatype = type;
}

static void set_active(ucc_coll_args_t *args, uint64_t start, int64_t stride, uint64_t size)
{
    args->mask |= UCC_COLL_ARGS_FIELD_ACTIVE_SET;
    args->active_set.start  = start;
    args->active_set.stride = stride;
    args->active_set.size   = size;
}

static void refuse_calls(const team_t *world)
{
    REFUSED(BARRIER, INVALID, "type", args->coll_type = 0);
    REFUSED(BARRIER, INVALID, "type", args->coll_type |= UCC_COLL_TYPE_BCAST);
    REFUSED(BARRIER, INVALID, "type", args->coll_type = 1 << N_COLLS);
    REFUSED(BCAST, INVALID, "root", args->root = world->size);
    REFUSED(FANIN, INVALID, "root", args->root = 1ULL << 32);
    REFUSED(ALLREDUCE, INVALID, "op", args->op = -1);
    REFUSED(ALLREDUCE, INVALID, "op", args->op = UCC_OP_LAST);
    REFUSED(BARRIER, INVALID, "timeout", call_add_flags(call, UCC_COLL_ARGS_FLAG_TIMEOUT),
            args->timeout = NAN);
}

static void refuse_buffers(const team_t *world)
{
    REFUSED(ALLREDUCE, INVALID, "datatype", set_types(args, -1));
    REFUSED(BCAST, INVALID, "datatype", set_types(args, UCC_PREDEFINED_DT(18)));
    REFUSED(ALLREDUCE, INVALID, "NULL", args->src.info.buffer = NULL);
    REFUSED(ALLGATHER, INVALID, "NULL", args->dst.info.buffer = NULL);
    REFUSED(BCAST, INVALID, "count", args->src.info.count = UINT64_MAX / 2);
    REFUSED(ALLREDUCE, INVALID, "bytes", args->src.info.count--);
    REFUSED(ALLGATHER, INVALID, "bytes", args->src.info.count++);
    REFUSED(ALLGATHERV, INVALID, "counts", args->dst.info_v.counts = NULL);
    REFUSED(ALLTOALLV, INVALID, "displacements", args->src.info_v.displacements = NULL);
    REFUSED(BCAST, UNSUPPORTED, "memory", args->src.info.mem_type = UCC_MEMORY_TYPE_ROCM);
    REFUSED(BCAST, INVALID, "memory", args->src.info.mem_type = 99);
}

static void refuse_sets(const team_t *world)
{
    REFUSED(ALLREDUCE, UNSUPPORTED, "active", set_active(args, 0, 1, world->size));
    REFUSED(BCAST, INVALID, "active", set_active(args, world->rank, 0, 2));
    REFUSED(BCAST, INVALID, "active", set_active(args, world->rank, 1, 0));
    REFUSED(BCAST, INVALID, "active", set_active(args, 0, 1, world->size + 1));
    REFUSED(BCAST, INVALID, "active", set_active(args, world->rank, INT64_MIN, 3));
    REFUSED(BCAST, INVALID, "active", set_active(args, world->rank + 1, 1, 1));
}

/* A refusal takes no place in the sequence: one rank alone errs, and the team goes on. */
static void bad_collectives(team_t *world)
{
    if (world->rank == 0) {
        refuse_calls(world);
        refuse_buffers(world);
        refuse_sets(world);
    }
    call_run_all(world, 10);
}

/* Clients fall back rank by rank, so ranks that would reduce nothing must refuse as well. */
static void ops_that_do_not_fit(team_t *world)
{
    for (int index = 0; index < UCC_DT_PREDEFINED_LAST; index++) {
        for (ucc_reduction_op_t op = 0; op < UCC_OP_LAST; op++) {
            if (!op_fits(op, UCC_PREDEFINED_DT(index))) {
                call_t *call = call_prepare(world, (spec_t){UCC_COLL_TYPE_REDUCE, op % 2,
                                                            .type = UCC_PREDEFINED_DT(index)});

                call->args.op = op;
                check_refused(world, call, UNSUPPORTED, op_name(op));
            }
        }
    }
    call_run_all(world, 10);
}

static void bad_generic_types(team_t *world)
{
    ucc_generic_dt_ops_t ops = {.mask = UCC_GENERIC_DT_OPS_FIELD_FLAGS, .contig_size = 4};
    ucc_datatype_t type;

    CHECK_STATUS(ucc_dt_create_generic(&ops, NULL, &type), INVALID);
    CHECK_LOGGED("pack");
    ops.flags = UCC_GENERIC_DT_OPS_FLAG_CONTIG | UCC_GENERIC_DT_OPS_FLAG_REDUCE;
    CHECK_STATUS(ucc_dt_create_generic(&ops, NULL, &type), INVALID);
    CHECK_LOGGED("reduc");

    ops.flags = UCC_GENERIC_DT_OPS_FLAG_CONTIG;
    CHECK_OK(ucc_dt_create_generic(&ops, NULL, &type));
    REFUSED(ALLREDUCE, UNSUPPORTED, "reduc", set_types(args, type));
    ucc_dt_destroy(type);
}

static void check_team_refused(team_t *world, ucc_team_params_t params, const char *word)
{
    team_t team         = {.context = world->context};
    ucc_status_t status = ucc_team_create_post(&team.context, 1, &params, &team.handle);

    if (status == UCC_OK) {
        status = team_await_creation(&team);
        team_close(&team);
    }
    CHECK_STATUS(status, INVALID);
    CHECK_LOGGED(word);
}

#define TEAM_REFUSED(word, ...)                                                                    \
    do {                                                                                           \
        group_t all              = group_all();                                                    \
        ucc_team_params_t params = team_params_map(&all);                                          \
                                                                                                   \
        test_note("team with %s", #__VA_ARGS__);                                                   \
        __VA_ARGS__;                                                                               \
        check_team_refused(world, params, word);                                                   \
    } while (0)

static void bad_teams(team_t *world)
{
    TEAM_REFUSED("team", params.mask = 0);
    TEAM_REFUSED("ep", params.ep = world->size);
    TEAM_REFUSED("size", params.mask |= UCC_TEAM_PARAM_FIELD_TEAM_SIZE, params.team_size = 9);
    TEAM_REFUSED("ordering", params.mask |= UCC_TEAM_PARAM_FIELD_ORDERING);
    TEAM_REFUSED("sync", params.mask |= UCC_TEAM_PARAM_FIELD_SYNC_TYPE);
    TEAM_REFUSED("map", params.ep_map.type = 0);
    TEAM_REFUSED("map", params.ep_map.array.elem_size = 3);
    TEAM_REFUSED("map", params.ep_map.array.map = NULL);
    TEAM_REFUSED("rank", all.members[1 - world->rank] = 5);
    TEAM_REFUSED("rank", all.members[1 - world->rank] = world->rank);
    call_run_all(world, 10);
}

static void destroying_too_early(team_t *world)
{
    CHECK_STATUS(ucc_context_destroy(world->context), INVALID);
    CHECK_LOGGED("team");
    CHECK_STATUS(ucc_finalize(world->lib), INVALID);
    CHECK_LOGGED("context");
    call_run_all(world, 10);
}

static void init_on_an_unfinished_team(team_t *world)
{
    group_t all              = group_all();
    ucc_team_params_t params = team_params_oob(&all, OOB_POLLED);
    team_t team              = *world;

    if (world->rank != 0) {
        test_barrier();
    }
    CHECK_OK(ucc_team_create_post(&team.context, 1, &params, &team.handle));
    if (world->rank == 0) {
        check_refused(&team, call_prepare(&team, (spec_t){.coll = UCC_COLL_TYPE_BARRIER}), INVALID,
                      "team");
        test_barrier();
    }
    CHECK_OK(team_await_creation(&team));
    call_run_all(&team, 10);
    team_close(&team);
}

static void null_handles(team_t *world)
{
    ucc_coll_args_t args = {.coll_type = UCC_COLL_TYPE_BARRIER};
    ucc_coll_req_h request;

    CHECK_STATUS(ucc_collective_init(&args, &request, NULL), INVALID);
    CHECK_STATUS(ucc_collective_init(NULL, &request, world->handle), INVALID);
    CHECK_STATUS(ucc_collective_post(NULL), INVALID);
    CHECK_STATUS(ucc_collective_finalize(NULL), INVALID);
    CHECK_STATUS(ucc_team_create_test(NULL), INVALID);
    CHECK_STATUS(ucc_team_destroy(NULL), INVALID);
    CHECK_STATUS(ucc_context_destroy(NULL), INVALID);
    CHECK_STATUS(ucc_finalize(NULL), INVALID);
}

static const test_case_t cases[] = {
    {CASE(bad_collectives), .sizes = {1, 3}},
    {CASE(ops_that_do_not_fit), .sizes = {3}},
    {CASE(bad_generic_types), .sizes = {1}},
    {CASE(bad_teams), .sizes = {2}},
    {CASE(destroying_too_early), .sizes = {2}},
    {CASE(init_on_an_unfinished_team), .sizes = {2}},
    {CASE(null_handles), .sizes = {1}, .noisy = true},
};

TEST_MAIN(cases)

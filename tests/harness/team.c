#include "harness/job.h"

#include <sched.h>

ucc_lib_h lib_open(const char *prefix, ucc_lib_params_t params)
{
    ucc_lib_config_h config;
    ucc_lib_h lib;

    CHECK_OK(ucc_lib_config_read(prefix, NULL, &config));
    CHECK_OK(ucc_init(&params, config, &lib));
    ucc_lib_config_release(config);
    return lib;
}

ucc_context_h context_open(ucc_lib_h lib, ucc_context_params_t params)
{
    const char *host = test_host_of(test_rank());
    ucc_context_config_h config;
    ucc_context_h context;

    CHECK_OK(ucc_context_config_read(lib, NULL, &config));
    if (job->test->rank_threads && (host != NULL)) {
        CHECK_OK(ucc_context_config_modify(config, NULL, "HOST_ID", host));
    }
    CHECK_OK(ucc_context_create(lib, &params, config, &context));
    ucc_context_config_release(config);
    return context;
}

ucc_context_params_t context_params(group_t *group, oob_style_t style)
{
    ucc_context_params_t params;

    test_scramble(&params, sizeof(params));
    params.mask = UCC_CONTEXT_PARAM_FIELD_OOB;
    params.oob  = group_oob(group, style);
    return params;
}

ucc_team_params_t team_params_oob(group_t *group, oob_style_t style)
{
    ucc_team_params_t params;

    test_scramble(&params, sizeof(params));
    params.mask = UCC_TEAM_PARAM_FIELD_OOB;
    params.oob  = group_oob(group, style);
    return params;
}

ucc_team_params_t team_params_map(group_t *group)
{
    ucc_team_params_t params;

    test_scramble(&params, sizeof(params));
    params.mask =
        UCC_TEAM_PARAM_FIELD_EP_MAP | UCC_TEAM_PARAM_FIELD_EP | UCC_TEAM_PARAM_FIELD_EP_RANGE;
    params.ep       = group->rank;
    params.ep_range = UCC_COLLECTIVE_EP_RANGE_CONTIG;
    params.ep_map   = (ucc_ep_map_t){.type   = UCC_EP_MAP_ARRAY,
                                     .ep_num = group->size,
                                     .array  = {group->members, sizeof(group->members[0])}};
    return params;
}

void team_progress(const team_t *team)
{
    CHECK_OK(ucc_context_progress(team->context));
    sched_yield();
}

void team_progress_for(const team_t *team, double seconds)
{
    for (double end = test_now() + seconds; test_now() < end;) {
        team_progress(team);
    }
}

ucc_status_t team_await_creation(const team_t *team)
{
    ucc_status_t status;

    while ((status = ucc_team_create_test(team->handle)) == UCC_INPROGRESS) {
        team_progress(team);
    }
    return status;
}

team_t team_open(const team_t *parent, const group_t *group, ucc_team_params_t params)
{
    team_t team = {parent->lib, parent->context, NULL, group->rank, group->size};

    CHECK_OK(ucc_team_create_post(&team.context, 1, &params, &team.handle));
    test_scramble(&params, sizeof(params));
    CHECK_OK(team_await_creation(&team));
    CHECK(!group->exchange.open);
    return team;
}

void team_close(team_t *team)
{
    CHECK_OK(ucc_team_destroy(team->handle));
    team->handle = NULL;
}

team_t world_open(ucc_thread_mode_t mode)
{
    group_t all = group_all();
    team_t world;

    world.lib = lib_open(
        NULL, (ucc_lib_params_t){.mask = UCC_LIB_PARAM_FIELD_THREAD_MODE, .thread_mode = mode});
    world.context = context_open(world.lib, context_params(&all, OOB_POLLED));
    return team_open(&world, &all, team_params_oob(&all, OOB_POLLED));
}

void world_close(team_t *world)
{
    if (world->handle != NULL) {
        team_close(world);
    }
    if (world->context != NULL) {
        CHECK_OK(ucc_context_destroy(world->context));
    }
    if (world->lib != NULL) {
        CHECK_OK(ucc_finalize(world->lib));
    }
}

ucc_status_t team_await(const team_t *team, ucc_coll_req_h request)
{
    CHECK(ucc_collective_test(request) != UCC_OPERATION_INITIALIZED);
    while (ucc_collective_test(request) == UCC_INPROGRESS) {
        CHECK_OK(ucc_context_progress(team->context));
        if (ucc_collective_test(request) == UCC_INPROGRESS) {
            sched_yield();
        }
    }
    return ucc_collective_test(request);
}

ucc_status_t team_run(const team_t *team, ucc_coll_args_t *args)
{
    ucc_coll_req_h request;
    ucc_status_t status = ucc_collective_init(args, &request, team->handle);

    if (status != UCC_OK) {
        return status;
    }
    status = ucc_collective_post(request);
    if (status == UCC_OK) {
        status = team_await(team, request);
    }
    CHECK_OK(ucc_collective_finalize(request));
    return status;
}

ucc_coll_buffer_info_t host_buffer(void *buffer, size_t count, ucc_datatype_t type)
{
    return (ucc_coll_buffer_info_t){buffer, count, type, UCC_MEMORY_TYPE_HOST};
}

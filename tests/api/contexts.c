/* Libraries and contexts: attributes, kinds, options and the trace. */
#include "harness/harness.h"

static void version_and_statuses(team_t *ranks)
{
    unsigned version[3];
    char text[32];

    (void)ranks;
    ucc_get_version(&version[0], &version[1], &version[2]);
    CHECK((version[0] == 1) && (version[1] >= 8));
    snprintf(text, sizeof(text), "%u.%u.%u", version[0], version[1], version[2]);
    CHECK(strcmp(ucc_get_version_string(), text) == 0);

    for (int status = UCC_ERR_IO_ERROR; status <= UCC_OPERATION_INITIALIZED; status++) {
        for (int other = UCC_ERR_IO_ERROR - 1; other < status; other++) {
            CHECK(strcmp(ucc_status_string(status), ucc_status_string(other)) != 0);
        }
    }
}

static void library_attributes(team_t *ranks)
{
    (void)ranks;
    for (ucc_thread_mode_t mode = UCC_THREAD_SINGLE; mode <= UCC_THREAD_MULTIPLE; mode++) {
        ucc_lib_attr_t attr = {.mask = UCC_MASK(4)};
        ucc_lib_h lib = lib_open(NULL, (ucc_lib_params_t){UCC_MASK(4), mode, UCC_COLL_TYPE_BCAST,
                                                          UCC_BIT(UCC_OP_SUM), mode % 2});

        CHECK_OK(ucc_lib_get_attr(lib, &attr));
        CHECK_EQ(attr.thread_mode, mode);
        CHECK_EQ(attr.coll_types, UCC_MASK(N_COLLS));
        CHECK_EQ(attr.reduction_types, UCC_MASK(UCC_OP_LAST));
        CHECK_EQ(attr.sync_type, mode % 2);

        attr = (ucc_lib_attr_t){.mask = UCC_LIB_ATTR_FIELD_THREAD_MODE};
        CHECK_OK(ucc_lib_get_attr(lib, &attr));
        CHECK_EQ(attr.coll_types, 0);
        CHECK_OK(ucc_finalize(lib));
    }
}

static void context_attributes(team_t *world)
{
    ucc_context_attr_t attr = {.mask = UCC_MASK(5)};

    CHECK_OK(ucc_context_get_attr(world->context, &attr));
    CHECK_EQ(attr.type, UCC_CONTEXT_SHARED);
    CHECK_EQ(attr.sync_type, UCC_NO_SYNC_COLLECTIVES);
    CHECK((attr.global_work_buffer_size > 0) && (attr.global_work_buffer_size <= 4096));
    CHECK(!all_ranks_agree(attr.ctx_addr, attr.ctx_addr_len));

    attr = (ucc_context_attr_t){.mask = UCC_CONTEXT_ATTR_FIELD_CTX_ADDR_LEN};
    CHECK_OK(ucc_context_get_attr(world->context, &attr));
    CHECK((attr.ctx_addr_len > 0) && (attr.ctx_addr == NULL));
}

static void sync_type_is_inherited(team_t *world)
{
    group_t all                 = group_all();
    ucc_context_params_t params = context_params(&all, OOB_POLLED);

    world->lib = lib_open(NULL, (ucc_lib_params_t){.mask      = UCC_LIB_PARAM_FIELD_SYNC_TYPE,
                                                   .sync_type = UCC_SYNC_COLLECTIVES});
    for (int expected = UCC_SYNC_COLLECTIVES; expected >= UCC_NO_SYNC_COLLECTIVES; expected--) {
        ucc_context_attr_t context_attr = {.mask = UCC_CONTEXT_ATTR_FIELD_SYNC_TYPE};
        ucc_team_attr_t team_attr       = {.mask = UCC_TEAM_ATTR_FIELD_SYNC_TYPE};

        world->context = context_open(world->lib, params);
        team_t team    = team_open(world, &all, team_params_map(&all));

        CHECK_OK(ucc_context_get_attr(team.context, &context_attr));
        CHECK_OK(ucc_team_get_attr(team.handle, &team_attr));
        CHECK_EQ(context_attr.sync_type, expected);
        CHECK_EQ(team_attr.sync_type, expected);
        team_close(&team);
        CHECK_OK(ucc_context_destroy(team.context));

        params.mask |= UCC_CONTEXT_PARAM_FIELD_SYNC_TYPE;
        params.sync_type = UCC_NO_SYNC_COLLECTIVES;
    }
    CHECK_OK(ucc_finalize(world->lib));
}

static void exclusive_context(team_t *world)
{
    group_t all                   = group_all();
    ucc_context_params_t params   = context_params(&all, OOB_POLLED);
    ucc_team_params_t team_params = team_params_map(&all);
    ucc_context_attr_t attr = {.mask = UCC_CONTEXT_ATTR_FIELD_TYPE, .type = UCC_CONTEXT_SHARED};

    params.mask |= UCC_CONTEXT_PARAM_FIELD_TYPE;
    params.type    = UCC_CONTEXT_EXCLUSIVE;
    world->lib     = lib_open(NULL, (ucc_lib_params_t){0});
    world->context = context_open(world->lib, params);
    CHECK_OK(ucc_context_get_attr(world->context, &attr));
    CHECK_EQ(attr.type, UCC_CONTEXT_EXCLUSIVE);

    for (int round = 0; round < 2; round++) {
        team_t team = team_open(world, &all, team_params);
        /* Programs written for the reference do not keep their promise of one team. */
        team_t second = team_open(world, &all, team_params);

        call_run_all(&team, 10);
        call_run_all(&second, 10);
        team_close(&second);
        team_close(&team);
    }
    world_close(world);
}

/* Two libraries, three contexts with one ctx_id, one of them with no OOB; all busy at once. */
static void contexts_side_by_side(team_t *world)
{
    group_t all    = group_all();
    ucc_lib_h lib  = lib_open(NULL, (ucc_lib_params_t){0});
    team_t teams[] = {{.lib = world->lib}, {.lib = lib}, {.lib = lib}};
    call_t *calls[COUNT_OF(teams)];

    for (int i = 0; i < 3; i++) {
        ucc_context_params_t params = context_params(&all, OOB_BLOCKING);

        params.mask      = UCC_CONTEXT_PARAM_FIELD_ID | ((i > 0) ? params.mask : 0);
        params.ctx_id    = 42;
        teams[i].context = context_open(teams[i].lib, params);
        teams[i]         = team_open(&teams[i], &all, team_params_oob(&all, OOB_BLOCKING));
    }
    for (int turn = 0; turn < 3; turn++) {
        int i = (turn + world->rank) % 3;

        calls[i] = call_start(&teams[i], (spec_t){UCC_COLL_TYPE_ALLREDUCE, 50000, .seed = i});
    }
    for (int i = 0; i < 3; i++) {
        call_finish(calls[i]);
        team_close(&teams[i]);
        CHECK_OK(ucc_context_destroy(teams[i].context));
    }
    CHECK_OK(ucc_finalize(lib));
}

static ucc_status_t broken_allgather(void *mine, void *all, size_t bytes, void *info,
                                     void **request)
{
    (void)mine, (void)all, (void)bytes, (void)info, (void)request;
    return UCC_ERR_LAST;
}

static void failing_oob(team_t *world)
{
    group_t all                   = group_all();
    ucc_context_params_t params   = context_params(&all, OOB_BLOCKING);
    ucc_team_params_t team_params = team_params_oob(&all, OOB_BLOCKING);
    team_t team                   = *world;
    ucc_context_h context;

    params.oob.allgather      = broken_allgather;
    team_params.oob.allgather = broken_allgather;
    CHECK(ucc_context_create(world->lib, &params, NULL, &context) < 0);
    CHECK_LOGGED("OOB");
    if (ucc_team_create_post(&team.context, 1, &team_params, &team.handle) == UCC_OK) {
        CHECK(team_await_creation(&team) < 0);
        team_close(&team);
    }
    CHECK_LOGGED("OOB");
    call_run_all(world, 10);
}

static void check_printed(ucc_context_config_h config, const char *line)
{
    ucc_context_config_print(config, stdout, "title", UCC_CONFIG_PRINT_CONFIG);
    CHECK(strstr(test_log(), line) != NULL);
}

static void options(team_t *ranks)
{
    ucc_lib_config_h lib_config;
    ucc_context_config_h config;
    ucc_lib_h lib;

    (void)ranks;
    CHECK_OK(ucc_lib_config_read("CLIENT", NULL, &lib_config));
    CHECK_OK(ucc_lib_config_modify(lib_config, "CLS", "basic"));
    CHECK_OK(ucc_init(&(ucc_lib_params_t){0}, lib_config, &lib));
    CHECK_OK(ucc_context_config_read(lib, NULL, &config));
    check_printed(config, "UCC_HOST_ID=prefixed\n");

    CHECK_OK(ucc_context_config_modify(config, NULL, "HOST_ID", "modified"));
    CHECK_STATUS(ucc_context_config_modify(config, NULL, "NO_SUCH", "1"), UCC_ERR_NOT_FOUND);
    CHECK_LOGGED("NO_SUCH");
    CHECK_STATUS(ucc_context_config_modify(config, NULL, "REPRODUCIBLE", "perhaps"),
                 UCC_ERR_INVALID_PARAM);
    CHECK_LOGGED("perhaps");

    CHECK_OK(ucc_finalize(lib));
    check_printed(config, "UCC_HOST_ID=modified\n");
    ucc_context_config_release(config);
    ucc_lib_config_release(lib_config);
}

/* Rank 0 of the team writes one line a call, and the others nothing. */
static void trace(team_t *world)
{
    EACH (coll, colls) {
        call_run(world, (spec_t){coll->type, 10, .root = world->size - 1});
        if (world->rank == 0) {
            const char *line = test_log();

            CHECK((strstr(line, "trace:") != NULL) && (strstr(line, coll->name) != NULL));
            CHECK(strchr(line, '\n')[1] == '\0');
        }
    }
}

static bool ucx_is_mapped(const char *folder)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    bool found = false;
    char line[1024];

    CHECK(maps != NULL);
    while (fgets(line, sizeof(line), maps) != NULL) {
        found |= (strstr(line, "/libucp.so") != NULL) && (strstr(line, folder) != NULL);
    }
    fclose(maps);
    return found;
}

/* The paths are what they claim. TUTTI_TEST_UCX_DIR says which UCX must be the one. */
static void ucx_is_loaded_only_when_needed(team_t *world)
{
    const char *folder = getenv("TUTTI_TEST_UCX_DIR");

    call_run_all(world, 10);
    CHECK_EQ(ucx_is_mapped((folder != NULL) ? folder : ""), !test_path_is("shm"));
}

static const test_case_t cases[] = {
    {CASE(version_and_statuses), .only = "shm", .bare = true},
    {CASE(library_attributes), .only = "shm", .bare = true},
    {CASE(context_attributes), .sizes = {2}},
    {CASE(sync_type_is_inherited), .sizes = {2}, .bare = true},
    {CASE(exclusive_context), .sizes = {3}, .bare = true},
    {CASE(contexts_side_by_side), .sizes = {3}},
    {CASE(failing_oob), .sizes = {2}},
    {CASE(options), .only = "shm", .bare = true,
     .env = "UCC_HOST_ID=plain CLIENT_UCC_HOST_ID=prefixed"},
    {CASE(trace), .sizes = {1, 3}, .env = "UCC_COLL_TRACE=info"},
    {CASE(ucx_is_loaded_only_when_needed), .sizes = {3}},
};

TEST_MAIN(cases)

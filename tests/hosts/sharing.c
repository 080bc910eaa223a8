/* A UCP context that the application hands in. */
#include "harness/harness.h"
#include "hosts/waiting.h"

#include <ucp/api/ucp.h>

static ucp_context_h ucp_open(uint64_t features)
{
    ucp_params_t params = {.field_mask = UCP_PARAM_FIELD_FEATURES, .features = features};
    ucp_context_h ucp;

    CHECK_EQ(ucp_init(&params, NULL, &ucp), UCS_OK);
    /* From here on, a context that the library made for itself would have no transport. */
    setenv("UCX_TLS", "self", 1);
    return ucp;
}

static team_t world_on(ucp_context_h ucp, uint64_t features)
{
    team_t world                = {.lib = lib_open(NULL, (ucc_lib_params_t){0})};
    group_t all                 = group_all();
    ucc_context_params_t params = context_params(&all, OOB_POLLED);
    ucc_context_config_h config;

    CHECK_OK(ucc_context_config_read(world.lib, NULL, &config));
    CHECK_OK(tutti_context_config_set_ucp(config, ucp, features));
    CHECK_OK(ucc_context_create(world.lib, &params, config, &world.context));
    ucc_context_config_release(config);
    return team_open(&world, &all, team_params_map(&all));
}

/* Two of our contexts use it at once, and it outlives them. */
static void share(uint64_t features)
{
    ucp_context_h ucp = ucp_open(features);
    team_t first = world_on(ucp, features), second = world_on(ucp, features);
    ucp_worker_h worker;

    call_run_all(&first, 50000);
    test_barrier();
    world_close(&first);
    call_run_all(&second, 1);
    if ((features & UCP_FEATURE_WAKEUP) != 0) {
        check_prompt_waking(&second);
    } else {
        CHECK(share_of_core_while_waiting(&second, 0.5) < 0.25);
    }
    world_close(&second);

    CHECK_EQ(ucp_worker_create(ucp, &(ucp_worker_params_t){0}, &worker), UCS_OK);
    ucp_worker_destroy(worker);
    ucp_cleanup(ucp);
}

static void with_wakeup(team_t *unused)
{
    (void)unused;
    share(UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP);
}

static void without_wakeup(team_t *unused)
{
    (void)unused;
    share(UCP_FEATURE_TAG);
}

static void without_tags_is_refused(team_t *world)
{
    ucp_context_h ucp = ucp_open(UCP_FEATURE_RMA);
    ucc_context_config_h config;

    CHECK_OK(ucc_context_config_read(world->lib, NULL, &config));
    CHECK_STATUS(tutti_context_config_set_ucp(config, ucp, UCP_FEATURE_RMA), UCC_ERR_INVALID_PARAM);
    CHECK_LOGGED("TAG");
    ucc_context_config_release(config);
    ucp_cleanup(ucp);
}

static const test_case_t cases[] = {
    {CASE(with_wakeup), .sizes = {3}, .bare = true},
    {CASE(without_wakeup), .sizes = {3}, .bare = true},
    {CASE(without_tags_is_refused)},
};

TEST_MAIN(cases)

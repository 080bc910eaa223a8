/* Every way to make a team. */
#include "harness/harness.h"

static ucc_team_attr_t attributes_of(const team_t *team)
{
    ucc_team_attr_t attr = {.mask = UCC_MASK(8)};

    CHECK_OK(ucc_team_get_attr(team->handle, &attr));
    return attr;
}

/* The model knows who should be which rank, so every collective checks the numbering. */
static void use_and_close(team_t team)
{
    CHECK_EQ(attributes_of(&team).size, team.size);
    call_run_all(&team, 100);
    team_close(&team);
}

/* The ranks of this rank's parity, descending. */
static group_t my_half(void)
{
    int size = (test_size() + 1 - test_rank() % 2) / 2;

    return group_strided(test_rank() % 2 + 2 * (size - 1), -2, size);
}

static void from_oob_alone(team_t *world)
{
    for (oob_style_t style = OOB_POLLED; style <= OOB_BLOCKING_FREE; style++) {
        group_t half = my_half();

        half.reenters = world->context;
        use_and_close(team_open(world, &half, team_params_oob(&half, style)));
    }
}

static uint64_t member_of(uint64_t rank, void *group)
{
    return ((group_t *)group)->members[rank];
}

/* The two halves share an id, as the halves of an MPI split do. */
static void from_every_map(team_t *world)
{
    group_t all  = group_all();
    group_t half = my_half();
    uint64_t wide[TEST_MAX_RANKS];
    const ucc_ep_map_t maps[] = {
        {UCC_EP_MAP_FULL, all.size, .cb = {member_of, &half}},
        {UCC_EP_MAP_STRIDED, half.size, .strided = {half.members[0], -2}},
        {UCC_EP_MAP_ARRAY, half.size, .array = {half.members, sizeof(half.members[0])}},
        {UCC_EP_MAP_ARRAY, half.size, .array = {wide, sizeof(wide[0])}},
        {UCC_EP_MAP_CB, half.size, .cb = {member_of, &half}},
    };

    for (int i = 0; i < half.size; i++) {
        wide[i] = half.members[i];
    }
    EACH (map, maps) {
        group_t *group           = (map->type == UCC_EP_MAP_FULL) ? &all : &half;
        ucc_team_params_t params = team_params_map(group);

        params.ep_map = *map;
        use_and_close(team_open(world, group, params));
        params.mask |= UCC_TEAM_PARAM_FIELD_ID;
        params.id = 40000 + map->type;
        use_and_close(team_open(world, group, params));
    }
}

static team_t open_with_id(const team_t *world, group_t group, uint64_t id)
{
    ucc_team_params_t params = team_params_map(&group);

    params.mask |= UCC_TEAM_PARAM_FIELD_ID;
    params.id = id;
    return team_open(world, &group, params);
}

/* Rank 0 sends on a new team 3 while rank 2 has yet to receive on the old one. */
static void id_reused_while_a_peer_has_the_old_team(team_t *world)
{
    spec_t from_0 = {UCC_COLL_TYPE_BCAST, .count = 10};

    for (int round = 0; round < 10; round++, from_0.seed++) {
        team_t old = open_with_id(world, group_all(), 3);

        if (world->rank == 2) {
            team_progress_for(world, 0.003);
        }
        call_run(&old, from_0);
        team_close(&old);
        if (world->rank != 2) {
            team_t pair = open_with_id(world, group_strided(0, 1, 2), 3);

            call_run(&pair, (spec_t){UCC_COLL_TYPE_BCAST, 10, .seed = 100 + round});
            team_close(&pair);
        }
    }
}

/* With ids, creations may overlap and be posted in any order. */
static void several_at_once(team_t *world)
{
    group_t all = group_all();
    team_t teams[4];

    for (int turn = 0; turn < 4; turn++) {
        ucc_team_params_t params = team_params_map(&all);

        params.mask |= UCC_TEAM_PARAM_FIELD_ID;
        params.id        = (turn + world->rank) % 4;
        teams[params.id] = *world;
        CHECK_OK(ucc_team_create_post(&world->context, 1, &params, &teams[params.id].handle));
    }
    for (bool waiting = true; waiting; team_progress(world)) {
        waiting = false;
        EACH (team, teams) {
            waiting |= ucc_team_create_test(team->handle) == UCC_INPROGRESS;
        }
    }
    EACH (team, teams) {
        CHECK_OK(ucc_team_create_test(team->handle));
        call_run_all(team, 10);
    }
    for (int turn = 0; turn < 4; turn++) {
        team_close(&teams[(turn + world->rank) % 4]);
    }
}

static void from_ep_list(team_t *world)
{
    group_t half = my_half();
    uint64_t eps[TEST_MAX_RANKS];
    ucc_team_params_t params = {.mask = UCC_TEAM_PARAM_FIELD_EP | UCC_TEAM_PARAM_FIELD_EP_LIST |
                                        UCC_TEAM_PARAM_FIELD_EP_RANGE |
                                        UCC_TEAM_PARAM_FIELD_TEAM_SIZE,
                                .ep        = world->rank,
                                .ep_list   = eps,
                                .ep_range  = UCC_COLLECTIVE_EP_RANGE_NONCONTIG,
                                .team_size = half.size};

    for (int i = 0; i < half.size; i++) {
        eps[i] = half.members[i];
    }
    team_t team = team_open(world, &half, params);

    test_scramble(eps, sizeof(eps));
    for (int i = 0; i < half.size; i++) {
        CHECK_EQ(attributes_of(&team).eps[i], half.members[i]);
    }
    use_and_close(team);
}

static void from_size_and_ep(team_t *world)
{
    group_t first_three = group_strided(0, 1, 3);

    if (first_three.rank >= 0) {
        use_and_close(team_open(
            world, &first_three,
            (ucc_team_params_t){.mask = UCC_TEAM_PARAM_FIELD_EP | UCC_TEAM_PARAM_FIELD_TEAM_SIZE,
                                .ep   = world->rank,
                                .team_size = 3}));
    }
}

static uint64_t sparse_ep(int rank)
{
    return (1ULL << 40) - 1000ULL * rank;
}

static void noncontiguous_eps_with_oob(team_t *world)
{
    group_t all              = group_all();
    ucc_team_params_t params = team_params_oob(&all, OOB_POLLED);

    params.mask |= UCC_TEAM_PARAM_FIELD_EP | UCC_TEAM_PARAM_FIELD_EP_RANGE;
    params.ep            = sparse_ep(world->rank);
    params.ep_range      = UCC_COLLECTIVE_EP_RANGE_NONCONTIG;
    team_t team          = team_open(world, &all, params);
    ucc_team_attr_t attr = attributes_of(&team);

    CHECK_EQ(attr.ep, sparse_ep(world->rank));
    CHECK_EQ(attr.ep_range, UCC_COLLECTIVE_EP_RANGE_NONCONTIG);
    for (int rank = 0; rank < world->size; rank++) {
        CHECK_EQ(attr.eps[rank], sparse_ep(rank));
    }
    use_and_close(team);
}

enum { ADDRESS_MAX = 4096 };

static struct {
    char addresses[TEST_MAX_RANKS][ADDRESS_MAX];
    int polls;
    int requests;
    int held;
} directory;

static int look_up(void *context, uint64_t ep, ucc_p2p_conn_t **address, void *request)
{
    CHECK((context == &directory) && ((int)ep < test_size()));
    *address          = (ucc_p2p_conn_t *)directory.addresses[ep];
    *(void **)request = &directory;
    directory.requests++;
    directory.held++;
    return 0;
}

static int release_address(ucc_p2p_conn_t *address)
{
    CHECK(((char *)address - (char *)directory.addresses) % ADDRESS_MAX == 0);
    directory.held--;
    return 0;
}

static ucc_status_t test_lookup(void *request)
{
    CHECK(request == &directory);
    return (++directory.polls % 3 == 0) ? UCC_OK : UCC_INPROGRESS;
}

static ucc_status_t free_lookup(void *request)
{
    CHECK(request == &directory);
    directory.requests--;
    return UCC_OK;
}

/* The library sees no OOB at all. */
static void from_p2p_conn(team_t *world)
{
    group_t all             = group_all();
    ucc_context_attr_t attr = {.mask = UCC_CONTEXT_ATTR_FIELD_CTX_ADDR |
                                       UCC_CONTEXT_ATTR_FIELD_CTX_ADDR_LEN};
    char mine[ADDRESS_MAX]  = {0};

    world->lib     = lib_open(NULL, (ucc_lib_params_t){0});
    world->context = context_open(world->lib, (ucc_context_params_t){0});
    CHECK_OK(ucc_context_get_attr(world->context, &attr));
    CHECK((attr.ctx_addr_len > 0) && (attr.ctx_addr_len <= ADDRESS_MAX));
    memcpy(mine, attr.ctx_addr, attr.ctx_addr_len);
    group_allgather(&all, mine, directory.addresses, ADDRESS_MAX);

    use_and_close(team_open(world, &all,
                            (ucc_team_params_t){.mask = UCC_TEAM_PARAM_FIELD_P2P_CONN |
                                                        UCC_TEAM_PARAM_FIELD_EP |
                                                        UCC_TEAM_PARAM_FIELD_TEAM_SIZE,
                                                .ep        = world->rank,
                                                .team_size = world->size,
                                                .p2p_conn  = {look_up, release_address, &directory,
                                                              test_lookup, free_lookup}}));
    CHECK(directory.polls > 0);
    CHECK_EQ(directory.requests, 0);
    CHECK_EQ(directory.held, 0);
    world_close(world);
}

static team_t open_child(const team_t *parent, const group_t *group, uint64_t ep)
{
    team_t team = {parent->lib, parent->context, NULL, group->rank, group->size};

    CHECK_OK(ucc_team_create_from_parent(ep, group->rank >= 0, parent->handle, &team.handle));
    CHECK_OK(team_await_creation(&team));
    return team;
}

static void from_parent(team_t *world)
{
    group_t nobody        = group_strided(0, 1, 0);
    group_t without_first = group_strided(world->size - 1, -1, world->size - 1);
    group_t ascending     = group_strided(1, 1, world->size - 1);
    team_t empty          = open_child(world, &nobody, 0);
    team_t child          = open_child(world, &without_first, sparse_ep(world->rank));

    CHECK_EQ(attributes_of(&empty).size, 0);
    team_close(&empty);
    call_run_all(world, 10);
    team_close(world);

    if (world->rank == 0) {
        CHECK_EQ(attributes_of(&child).size, 0);
        team_close(&child);
        return;
    }
    CHECK_EQ(attributes_of(&child).ep, sparse_ep(world->rank));
    use_and_close(open_child(&child, &ascending, world->rank));
    use_and_close(child);
}

static void of_several_contexts(team_t *world)
{
    group_t all              = group_all();
    ucc_context_h contexts[] = {world->context,
                                context_open(world->lib, context_params(&all, OOB_POLLED))};
    ucc_team_params_t params = team_params_map(&all);
    team_t team              = *world;

    CHECK_OK(ucc_team_create_post(contexts, 2, &params, &team.handle));
    team.context = contexts[1];
    CHECK_OK(team_await_creation(&team));
    call_run_all(&team, 10000);
    team.context = contexts[world->rank % 2];
    use_and_close(team);
    CHECK_OK(ucc_context_destroy(contexts[1]));
}

static void attributes(team_t *world)
{
    static char memory[2][4096];
    group_t all              = group_all();
    ucc_mem_map_t segments[] = {{memory[0], 4096}, {memory[1], 100}};
    ucc_team_params_t params = team_params_map(&all);
    ucc_team_attr_t attr     = attributes_of(world);

    CHECK_EQ(attr.ordering, UCC_COLLECTIVE_POST_ORDERED);
    CHECK_EQ(attr.ep, world->rank);
    CHECK_EQ(attr.ep_range, UCC_COLLECTIVE_EP_RANGE_CONTIG);
    CHECK_EQ(attr.sync_type, UCC_NO_SYNC_COLLECTIVES);
    CHECK_EQ(attr.mem_params.n_segments, 0);
    CHECK_EQ(attr.eps[world->size - 1], world->size - 1);

    params.mask |= UCC_TEAM_PARAM_FIELD_ORDERING | UCC_TEAM_PARAM_FIELD_OUTSTANDING_COLLS |
                   UCC_TEAM_PARAM_FIELD_SYNC_TYPE | UCC_TEAM_PARAM_FIELD_MEM_PARAMS;
    params.ordering          = UCC_COLLECTIVE_INIT_UNORDERED;
    params.outstanding_colls = 17;
    params.sync_type         = UCC_SYNC_COLLECTIVES;
    params.mem_params        = (ucc_mem_map_params_t){segments, 2};
    team_t team              = team_open(world, &all, params);

    test_scramble(segments, sizeof(segments));
    attr = attributes_of(&team);
    CHECK_EQ(attr.ordering, UCC_COLLECTIVE_INIT_UNORDERED);
    CHECK_EQ(attr.outstanding_colls, 17);
    CHECK_EQ(attr.sync_type, UCC_SYNC_COLLECTIVES);
    CHECK_EQ(attr.mem_params.n_segments, 2);
    CHECK(attr.mem_params.segments[1].address == memory[1]);
    CHECK_EQ(attr.mem_params.segments[1].len, 100);

    attr = (ucc_team_attr_t){.mask = UCC_TEAM_ATTR_FIELD_SIZE, .ep = 99};
    CHECK_OK(ucc_team_get_attr(team.handle, &attr));
    CHECK((attr.ep == 99) && (attr.eps == NULL));
    use_and_close(team);
}

static const test_case_t cases[] = {
    {CASE(from_oob_alone), .sizes = {1, 7}},
    {CASE(from_every_map), .sizes = {1, 7}},
    {CASE(id_reused_while_a_peer_has_the_old_team), .sizes = {3}},
    {CASE(several_at_once), .sizes = {4}},
    {CASE(from_ep_list), .sizes = {5}},
    {CASE(from_size_and_ep), .sizes = {4}},
    {CASE(noncontiguous_eps_with_oob), .sizes = {3}},
    {CASE(from_p2p_conn), .sizes = {4}, .bare = true},
    {CASE(from_parent), .sizes = {2, 5}},
    {CASE(of_several_contexts), .sizes = {3}},
    {CASE(attributes), .sizes = {3}},
};

TEST_MAIN(cases)

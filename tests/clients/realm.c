/* Calls the library as Realm's UCX network module does for its bootstrap and control traffic. */
#include "harness/harness.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

/* Realm's mask is 0, and whatever it has no use for is garbage. The struct has the length that it
 * had in UCC 1.0, and ends where readable memory does. */
static ucc_coll_args_t *fresh_args(ucc_coll_type_t type)
{
    static char *pages;
    size_t length = offsetof(ucc_coll_args_t, active_set);
    size_t page   = getpagesize();

    if (pages == NULL) {
        pages = mmap(NULL, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK((pages != MAP_FAILED) && (mprotect(pages, page, PROT_READ | PROT_WRITE) == 0));
    }
    ucc_coll_args_t *args = (ucc_coll_args_t *)(pages + page - length);

    test_scramble(args, length);
    args->mask      = 0;
    args->coll_type = type;
    return args;
}

static void broadcast_and_sum(const team_t *team)
{
    ucc_coll_args_t *args = fresh_args(UCC_COLL_TYPE_BCAST);
    uint64_t value        = 100 + team->rank;
    uint64_t sum          = 0;

    args->src.info = host_buffer(&value, 1, UCC_DT_UINT64);
    args->root     = team->size - 1;
    CHECK_OK(team_run(team, args));
    CHECK_EQ(value, 100 + team->size - 1);

    args           = fresh_args(UCC_COLL_TYPE_ALLREDUCE);
    args->src.info = host_buffer(&value, 1, UCC_DT_UINT64);
    args->dst.info = host_buffer(&sum, 1, UCC_DT_UINT64);
    args->op       = UCC_OP_SUM;
    CHECK_OK(team_run(team, args));
    CHECK_EQ(sum, value * team->size);
}

/* The root's dst.count is one rank's bytes, not the total. */
static void gather(const team_t *team)
{
    ucc_coll_args_t *args       = fresh_args(UCC_COLL_TYPE_GATHER);
    int32_t mine                = 7 * team->rank + 1;
    int32_t all[TEST_MAX_RANKS] = {0};

    args->src.info = host_buffer(&mine, sizeof(mine), UCC_DT_UINT8);
    args->root     = 0;
    if (team->rank == 0) {
        args->dst.info = host_buffer(all, sizeof(mine), UCC_DT_UINT8);
    }
    CHECK_OK(team_run(team, args));
    for (int rank = 0; (team->rank == 0) && (rank < team->size); rank++) {
        CHECK_EQ(all[rank], 7 * rank + 1);
    }
}

/* Lengths go out as INT32 and come back as UINT32; then the strings themselves. */
static void exchange_addresses(const team_t *team)
{
    ucc_coll_args_t *args                = fresh_args(UCC_COLL_TYPE_ALLGATHER);
    int32_t length                       = team->rank + 1;
    uint32_t lengths[TEST_MAX_RANKS]     = {0};
    uint32_t offsets[TEST_MAX_RANKS + 1] = {0};
    char mine[TEST_MAX_RANKS];
    char all[TEST_MAX_RANKS * TEST_MAX_RANKS] = {0};

    args->src.info = host_buffer(&length, 1, UCC_DT_INT32);
    args->dst.info = host_buffer(lengths, team->size, UCC_DT_UINT32);
    CHECK_OK(team_run(team, args));
    for (int rank = 0; rank < team->size; rank++) {
        CHECK_EQ(lengths[rank], rank + 1);
        offsets[rank + 1] = offsets[rank] + lengths[rank];
    }

    memset(mine, 'a' + team->rank, sizeof(mine));
    args             = fresh_args(UCC_COLL_TYPE_ALLGATHERV);
    args->src.info   = host_buffer(mine, length, UCC_DT_UINT8);
    args->dst.info_v = (ucc_coll_buffer_info_v_t){all, (void *)lengths, (void *)offsets,
                                                  UCC_DT_UINT8, UCC_MEMORY_TYPE_HOST};
    CHECK_OK(team_run(team, args));
    for (int rank = 0; rank < team->size; rank++) {
        CHECK((all[offsets[rank]] == 'a' + rank) && (all[offsets[rank + 1] - 1] == 'a' + rank));
    }
}

static void check_version(void)
{
    void *library = dlopen("libucc.so.1", RTLD_NOW);
    void (*get_version)(unsigned *, unsigned *, unsigned *);
    unsigned version[3];

    CHECK(library != NULL);
    *(void **)&get_version = dlsym(library, "ucc_get_version");
    CHECK(get_version != NULL);
    get_version(&version[0], &version[1], &version[2]);
    CHECK(UCC_VERSION(version[0], version[1]) >= UCC_VERSION(1, 8));
    dlclose(library);
}

static void realm(team_t *team)
{
    group_t all = group_all();

    check_version();
    team->lib     = lib_open(NULL, (ucc_lib_params_t){.mask        = UCC_LIB_PARAM_FIELD_THREAD_MODE,
                                                      .thread_mode = UCC_THREAD_MULTIPLE});
    team->context = context_open(team->lib, context_params(&all, OOB_BLOCKING));
    *team         = team_open(team, &all, team_params_oob(&all, OOB_BLOCKING));

    /* Between collectives it makes no progress. */
    exchange_addresses(team);
    test_barrier();
    broadcast_and_sum(team);
    test_barrier();
    gather(team);
    test_barrier();
    CHECK_OK(team_run(team, fresh_args(UCC_COLL_TYPE_BARRIER)));
    world_close(team);
}

static const test_case_t cases[] = {
    {CASE(realm), .sizes = {1, 5}, .bare = true},
};

TEST_MAIN(cases)

/* What a rank spends on its peers: connections, and room for what they send early. */
#include "harness/harness.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/resource.h>

enum { MAX_DESCRIPTOR = 512, MESSAGE_BYTES = 4000, N_MESSAGES = 2000 };

static int count_connections(void)
{
    int count = 0;

    for (int fd = 0; fd < MAX_DESCRIPTOR; fd++) {
        struct tcp_info info;
        socklen_t length = sizeof(info);

        count += (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &length) == 0) &&
                 (info.tcpi_state == TCP_ESTABLISHED);
    }
    return count;
}

static void connections_open_on_first_use(team_t *world)
{
    group_t pair = group_strided(0, 1, 2);

    team_progress_for(world, 0.05);
    CHECK_EQ(count_connections(), 0);
    test_barrier();
    if (pair.rank >= 0) {
        team_t team = team_open(world, &pair, team_params_oob(&pair, OOB_POLLED));

        call_run(&team, (spec_t){UCC_COLL_TYPE_ALLREDUCE, .count = 1});
        team_close(&team);
    }
    test_barrier();
    CHECK_EQ(count_connections() > 0, pair.rank >= 0);
    test_barrier();
}

static long peak_kilobytes(void)
{
    struct rusage usage;

    CHECK_EQ(getrusage(RUSAGE_SELF, &usage), 0);
    return usage.ru_maxrss;
}

static ucc_coll_args_t bcast_args(int *data, bool tagged)
{
    return (ucc_coll_args_t){.mask      = tagged ? UCC_COLL_ARGS_FIELD_TAG : 0,
                             .coll_type = UCC_COLL_TYPE_BCAST,
                             .src.info  = host_buffer(data, MESSAGE_BYTES, UCC_DT_INT8),
                             .tag       = 1};
}

/* Rank 0 broadcasts as fast as it may. Rank 1 meanwhile waits for it in another team, so it reads
 * all that comes and has to keep it. Tagged calls use mailboxes, the others a channel. */
static void flood(team_t *world, bool tagged)
{
    static int data[MESSAGE_BYTES / sizeof(int)];
    group_t all          = group_all();
    team_t other         = team_open(world, &all, team_params_map(&all));
    call_t *last         = call_prepare(&other, (spec_t){.coll = UCC_COLL_TYPE_BARRIER});
    ucc_coll_args_t args = bcast_args(data, tagged);
    _Atomic int *sent    = test_counter(0);
    long before          = peak_kilobytes();

    call_set_tag(last, 2);
    call_init(last);
    if (world->rank == 0) {
        for (; *sent < N_MESSAGES; ++*sent) {
            data[0] = *sent;
            CHECK_OK(team_run(world, &args));
        }
        call_post(last);
        call_finish(last);
        team_close(&other);
        return;
    }

    call_post(last);
    for (int seen = -1; (seen != *sent) || (seen == 0);) {
        seen = *sent;
        team_progress_for(world, 0.2);
    }
    CHECK(*sent * MESSAGE_BYTES < 2 << 20);
    CHECK(peak_kilobytes() - before < 16 << 10);
    for (int i = 0; i < N_MESSAGES; i++) {
        CHECK_OK(team_run(world, &args));
        CHECK_EQ(data[0], i);
    }
    call_finish(last);
    team_close(&other);
}

static void fast_sender_is_held_back(team_t *world)
{
    flood(world, false);
}

static void fast_tagged_sender_is_held_back(team_t *world)
{
    flood(world, true);
}

static const test_case_t cases[] = {
    {CASE(connections_open_on_first_use), .sizes = {4}, .only = "ucp"},
    {CASE(fast_sender_is_held_back), .sizes = {2}},
    {CASE(fast_tagged_sender_is_held_back), .sizes = {2}},
};

TEST_MAIN(cases)

#include "failure/support.h"

#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { UNTOUCHED = 0x5a };

static bool enter_namespaces(void)
{
    unsigned uid = geteuid();
    bool mapped;
    int map;

    if (unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0) {
        return false;
    }
    map    = open("/proc/self/uid_map", O_WRONLY | O_CLOEXEC);
    mapped = (map >= 0) && (dprintf(map, "%u %u 1", uid, uid) > 0);
    close(map);
    return mapped;
}

static bool raise_loopback(void)
{
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    int control           = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool is_up            = (control >= 0) && (ioctl(control, SIOCSIFFLAGS, &loopback) == 0);

    close(control);
    return is_up;
}

/* A child tries first, since a process cannot go back from half-way. */
void isolate_network(void)
{
    pid_t child = fork();
    int status  = -1;

    if (child == 0) {
        _exit(!(enter_namespaces() && raise_loopback()));
    }
    if ((child > 0) && (waitpid(child, &status, 0) == child) && (status == 0) &&
        enter_namespaces()) {
        raise_loopback();
    }
}

spec_t spec_of(ucc_coll_type_t coll, size_t count, int root)
{
    return (spec_t){coll, count, UCC_DT_INT32, UCC_OP_SUM, .root = root};
}

team_t team_from(const team_t *world, int first)
{
    group_t group = group_strided(first, 1, world->size - first);

    return team_open(world, &group, team_params_map(&group));
}

void idle(const team_t *team, double seconds)
{
    for (double end = test_now() + seconds; test_now() < end;) {
        tutti_context_wait(team->context, 0.0001);
        test_sleep(0.002);
    }
}

void idle_until_all_come(const team_t *team)
{
    for (test_arrive(); !test_all_arrived();) {
        idle(team, 0.001);
    }
}

ucc_status_t try_post(call_t *call)
{
    ucc_status_t status = UCC_OK;

    if (call->request == NULL) {
        status = ucc_collective_init(&call->args, &call->request, call->team.handle);
    }
    return (status == UCC_OK) ? ucc_collective_post(call->request) : status;
}

ucc_status_t try_wait(call_t *call)
{
    while (ucc_collective_test(call->request) == UCC_INPROGRESS) {
        CHECK_OK(tutti_context_wait(call->team.context, -1));
    }
    if (ucc_collective_test(call->request) == UCC_OK) {
        call_verify(call);
    }
    return ucc_collective_test(call->request);
}

ucc_status_t try_run(const team_t *team, spec_t spec)
{
    call_t *call        = call_prepare(team, spec);
    ucc_status_t status = try_post(call);

    if (status == UCC_OK) {
        status = try_wait(call);
    }
    call_free(call);
    return status;
}

ucc_status_t await_failure(call_t *call)
{
    team_t team         = call->team;
    ucc_status_t status = try_wait(call);

    call_free(call);
    return (status != UCC_OK) ? status : try_run(&team, spec_of(UCC_COLL_TYPE_BARRIER, 0, 0));
}

void buffers_forbid(call_t *call)
{
    size_t skew = (uintptr_t)call->source % getpagesize();

    memset(call->target, UNTOUCHED, call->target_bytes);
    if (call->source != NULL) {
        CHECK(mprotect(call->source - skew, skew + call->input.bytes, PROT_NONE) == 0);
    }
}

void buffers_check(call_t *call)
{
    for (size_t i = 0; i < call->target_bytes; i++) {
        if (call->target[i] != UNTOUCHED) {
            FAIL("byte %zu of %zu was written after the call had failed", i, call->target_bytes);
        }
    }
}

uint32_t members_of(const team_t *team)
{
    ucc_team_attr_t attr = {.mask = UCC_TEAM_ATTR_FIELD_SIZE | UCC_TEAM_ATTR_FIELD_EPS};
    uint32_t members     = 0;

    CHECK_OK(ucc_team_get_attr(team->handle, &attr));
    for (uint32_t i = 0; i < attr.size; i++) {
        CHECK((members >> attr.eps[i]) == 0);
        members |= 1U << attr.eps[i];
    }
    return members;
}

uint32_t shrink(team_t *team)
{
    team_t survivors = *team;
    ucc_status_t status;
    uint32_t members;

    test_note("shrinking a team of %d", team->size);
    CHECK_OK(tutti_team_shrink(team->handle, &survivors.handle));
    while ((status = ucc_team_create_test(survivors.handle)) == UCC_INPROGRESS) {
        tutti_context_wait(team->context, 0.1);
    }
    CHECK_OK(status);
    team_close(team);
    members        = members_of(&survivors);
    survivors.size = __builtin_popcount(members);
    survivors.rank = __builtin_popcount(members & ((1U << test_rank()) - 1));
    *team          = survivors;
    CHECK(members & (1U << test_rank()));
    return members;
}

uint32_t failed_ranks(const team_t *team)
{
    uint32_t ranks[TEST_MAX_RANKS], count, failed = 0;

    CHECK_OK(tutti_team_failed_ranks(team->handle, ranks, TEST_MAX_RANKS, &count));
    for (uint32_t i = 0; i < count; i++) {
        CHECK((failed >> ranks[i]) == 0);
        failed |= 1U << ranks[i];
    }
    return failed;
}

const char *naming(int rank, const char *rest)
{
    static char text[256];
    char host[64] = {0};

    gethostname(host, sizeof(host) - 1);
    snprintf(text, sizeof(text), "rank %d (host %s, pid %d) %s", rank, host, test_pid_of(rank),
             rest);
    return text;
}

void check_lines(const char *file, int line, int count, const char *const *words)
{
    const char *text = test_log();
    int found        = 0;

    for (const char *end; (end = strchr(text, '\n')) != NULL; text = end + 1) {
        for (const char *const *word = words; *word != NULL; word++) {
            if (memmem(text, end - text, *word, strlen(*word)) == NULL) {
                test_fail(file, line, "no \"%s\" in \"%.*s\"", *word, (int)(end - text), text);
            }
        }
        found++;
    }
    check_equal(file, line, "the number of lines in the log", found, count);
}

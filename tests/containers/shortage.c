/* One rank runs out of something, at each point of set-up in turn. Every rank must come out of it
 * with a status, and a line in its log, and be able to try again. */
#include "harness/descriptors.h"
#include "harness/harness.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define HAS_SANITIZER
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define HAS_SANITIZER
#endif
#endif

enum { MAX_ATTEMPTS = 200 };

/* Negative for no limit. */
static long allocations_left = -1, allocations_granted = -1;

#ifndef HAS_SANITIZER
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's own names */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t nmemb, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static bool may_allocate(void)
{
    if (allocations_left == 0) {
        errno = ENOMEM;
        return false;
    }
    allocations_left -= (allocations_left > 0);
    return true;
}

void *malloc(size_t size)
{
    return may_allocate() ? __libc_malloc(size) : NULL;
}

void *calloc(size_t nmemb, size_t size)
{
    return may_allocate() ? __libc_calloc(nmemb, size) : NULL;
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return may_allocate() ? __libc_memalign(alignment, size) : NULL;
}
#endif

static ucc_status_t (*plain_allgather)(void *, void *, size_t, void *, void **);

static ucc_status_t rationing_allgather(void *mine, void *all, size_t bytes, void *info,
                                        void **request)
{
    allocations_left = allocations_granted;
    return plain_allgather(mine, all, bytes, info, request);
}

/* Sets how much the victim has left, or lifts the limit if that is negative. */
typedef void (*ration_t)(long amount);

static ucc_status_t set_up(team_t *team)
{
    group_t all                     = group_all();
    ucc_context_params_t of_context = context_params(&all, OOB_POLLED);
    ucc_team_params_t of_team       = team_params_map(&all);
    ucc_status_t status;

    plain_allgather          = of_context.oob.allgather;
    of_context.oob.allgather = rationing_allgather;
    status                   = ucc_context_create(team->lib, &of_context, NULL, &team->context);
    if (status == UCC_OK) {
        status = ucc_team_create_post(&team->context, 1, &of_team, &team->handle);
    }
    return (status == UCC_OK) ? team_await_creation(team) : status;
}

/* Returns whether all ranks succeeded. */
static bool attempt(const team_t *world, ration_t ration, long amount)
{
    team_t team = {lib_open(NULL, (ucc_lib_params_t){0}), .rank = world->rank, .size = world->size};
    ucc_status_t statuses[TEST_MAX_RANKS], status;
    group_t all    = group_all();
    bool succeeded = true;

    test_note("with %ld left", amount);
    ration((world->rank == world->size / 2) ? amount : -1);
    status = set_up(&team);
    ration(-1);
    if (status != UCC_OK) {
        CHECK((status == UCC_ERR_NO_RESOURCE) || (status == UCC_ERR_NO_MEMORY) ||
              (status == UCC_ERR_IO_ERROR));
        CHECK(strstr(test_log(), "ERROR") != NULL);
        world_close(&team);
    }
    all.channel = 1;
    group_allgather(&all, &status, statuses, sizeof(status));
    for (int rank = 0; rank < world->size; rank++) {
        succeeded &= (statuses[rank] == UCC_OK);
    }
    if (succeeded) {
        call_run_all(&team, 100);
    }
    if (status == UCC_OK) {
        world_close(&team);
    }
    test_log();
    return succeeded;
}

static void sweep(const team_t *world, ration_t ration, long step)
{
    int descriptors, attempts = 0;

    CHECK(attempt(world, ration, -1)); /* loads what stays loaded */
    descriptors = count_descriptors();
    while (!attempt(world, ration, attempts * step)) {
        CHECK_EQ(count_descriptors(), descriptors);
        CHECK(++attempts < MAX_ATTEMPTS);
    }
    CHECK(attempts >= 3);
}

static void set_limit(int resource, long base, long amount)
{
    struct rlimit limit;

    CHECK_EQ(getrlimit(resource, &limit), 0);
    limit.rlim_cur = (amount < 0) ? limit.rlim_max : (rlim_t)(base + amount);
    CHECK_EQ(setrlimit(resource, &limit), 0);
}

static void ration_descriptors(long amount)
{
    int lowest_free = (amount < 0) ? 0 : dup(STDERR_FILENO);

    CHECK((amount < 0) || (close(lowest_free) == 0));
    set_limit(RLIMIT_NOFILE, lowest_free, amount);
}

static void descriptors(team_t *world)
{
    sweep(world, ration_descriptors, 1);
}

static void ration_address_space(long amount)
{
    char pages[32] = "";

    if (amount >= 0) {
        int fd = open("/proc/self/statm", O_RDONLY);

        CHECK((fd >= 0) && (read(fd, pages, sizeof(pages) - 1) > 0) && (close(fd) == 0));
    }
    set_limit(RLIMIT_AS, strtol(pages, NULL, 10) * getpagesize(), amount);
}

static void address_space(team_t *world)
{
#ifdef HAS_SANITIZER
    test_skip("a sanitizer cannot live with a limit on address space");
#endif
    sweep(world, ration_address_space, 2 << 20);
}

/* A rank without room for the others' cards cannot tell them so. Among several, the count therefore
 * starts at the first allgather. */
static void ration_allocations(long amount)
{
    allocations_granted = amount;
    allocations_left    = (test_size() == 1) ? amount : -1;
}

static void allocations(team_t *world)
{
#ifdef HAS_SANITIZER
    test_skip("a sanitizer has its own malloc");
#endif
    sweep(world, ration_allocations, 1);
}

static const test_case_t cases[] = {
    {CASE(allocations), .sizes = {1, 3}, .only = "shm", .bare = true, .deadline = 30},
    {CASE(descriptors), .sizes = {3}, .bare = true, .deadline = 30},
    {CASE(address_space), .sizes = {3}, .bare = true, .deadline = 30, .env = "UCC_SHM_SIZE=8M"},
};

TEST_MAIN(cases)

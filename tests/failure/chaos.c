/* Ranks run random collectives while timers kill and stop some of them. After each failure they
 * shrink and go on. Every call must fail or be right, the survivors must end in one team, and
 * nothing may be left open. The seed fixes the calls and the timers, but not where they strike. */
#include "failure/support.h"

#include <dirent.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

enum { CALLS_AT_ONCE = 3, LAST_BATCHES = 4, MAX_BYTES = 1 << 19 };

static double uniform(uint64_t *state, double most)
{
    return most * (double)(test_random(state) % 1000000) / 1e6;
}

static void signal_after(int signal, double seconds)
{
    long nanoseconds       = 1 + (long)(seconds * 1e9);
    struct sigevent event  = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal};
    struct itimerspec when = {.it_value = {nanoseconds / 1000000000, nanoseconds % 1000000000}};
    timer_t timer;

    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    /* A stop that overtakes its end must not last for ever. */
    when.it_interval.tv_nsec = (signal == SIGCONT) ? 200000000 : 0;
    CHECK(timer_settime(timer, 0, &when, NULL) == 0);
}

/* A third of the ranks die and a third stop, some while the others recover. One is spared. Returns
 * those that live. */
static uint32_t set_timers(uint64_t *state)
{
    double recovery    = (test_path_is("shm") || test_path_is("groups")) ? 0.05 : 0.35;
    int spared         = (int)(test_random(state) % test_size());
    uint32_t survivors = 0;

    for (int rank = 0; rank < test_size(); rank++) {
        bool dies     = (test_random(state) % 3 == 0) && (rank != spared);
        bool stops    = (test_random(state) % 3 == 0);
        double death  = uniform(state, (test_random(state) % 2 == 0) ? 0.02 : recovery);
        double stop   = uniform(state, (test_random(state) % 2 == 0) ? 0.02 : recovery);
        double length = uniform(state, (test_random(state) % 4 == 0) ? 3 * recovery : 0.02);

        survivors |= (uint32_t)!dies << rank;
        if (stops && (rank == test_rank())) {
            signal_after(SIGCONT, stop + length);
            signal_after(SIGSTOP, stop);
        }
        if (dies && (rank == test_rank())) {
            test_expect_death();
            signal_after(SIGKILL, death);
        }
    }
    return survivors;
}

static ucc_status_t run_batch(const team_t *team, uint64_t *state)
{
    int n_calls         = 1 + (int)(test_random(state) % CALLS_AT_ONCE);
    ucc_status_t result = UCC_OK;
    ucc_status_t statuses[CALLS_AT_ONCE];
    call_t *calls[CALLS_AT_ONCE];

    for (int i = 0; i < n_calls; i++) {
        uint64_t kind = test_random(state) % 8;

        calls[i] = call_prepare(team, spec_random(state, team->size, MAX_BYTES));
        if (kind == 0) {
            call_set_tag(calls[i], i);
        } else if (kind == 1) {
            call_add_flags(calls[i], UCC_COLL_ARGS_FLAG_PERSISTENT);
        }
        statuses[i] = try_post(calls[i]);
    }
    for (int i = 0; i < n_calls; i++) {
        ucc_status_t status = (statuses[i] == UCC_OK) ? try_wait(calls[i]) : statuses[i];

        result = (status != UCC_OK) ? status : result;
        call_free(calls[i]);
    }
    return result;
}

/* Sockets and segments. UCX keeps a few other descriptors until the process ends. */
static int count_leftovers(void)
{
    DIR *descriptors = opendir("/proc/self/fd");
    FILE *maps       = fopen("/proc/self/maps", "re");
    char text[512];
    int count = 0;

    CHECK((descriptors != NULL) && (maps != NULL));
    for (struct dirent *entry; (entry = readdir(descriptors)) != NULL;) {
        memset(text, 0, sizeof(text));
        count += (readlinkat(dirfd(descriptors), entry->d_name, text, sizeof(text) - 1) > 0) &&
                 ((strstr(text, "socket:") != NULL) || (strstr(text, "memfd:") != NULL));
    }
    while (fgets(text, sizeof(text), maps) != NULL) {
        count += (strstr(text, "memfd:") != NULL);
    }
    closedir(descriptors);
    CHECK(fclose(maps) == 0);
    return count;
}

static void chaos(team_t *ranks)
{
    int leftovers    = count_leftovers();
    uint64_t state   = (uint64_t)test_seed() * TEST_MAX_RANKS + ranks->size;
    team_t team      = world_open(UCC_THREAD_SINGLE);
    uint32_t members = members_of(&team);
    uint32_t survivors;
    int failures = 0;

    idle_until_all_come(&team);
    survivors = set_timers(&state);
    while (members != survivors) {
        uint64_t calls = test_random(&state);
        ucc_status_t status;

        while ((status = run_batch(&team, &calls)) == UCC_OK) {
        }
        CHECK_STATUS(status, UCC_ERR_IO_ERROR);
        failures++;
        members = shrink(&team);
        CHECK_EQ(members & survivors, survivors);
    }
    for (int i = 0; i < LAST_BATCHES; i++) {
        CHECK_OK(run_batch(&team, &state));
    }
    world_close(&team);
    CHECK_LINES(failures, "is gone");
    CHECK_EQ(count_leftovers(), leftovers);
}

static const test_case_t cases[] = {
    {CASE(chaos), .sizes = {3, 4, 5, 6, 8}, .bare = true, .deadline = 30},
};

FAILURE_MAIN(cases)

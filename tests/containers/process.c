/* The process stays the application's: its children, its signals and its user. */
#include "harness/harness.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BULK = 50000, NOBODY = 65534, MAX_DESCRIPTOR = 256 };

static void reap(pid_t child)
{
    int status;

    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
}

static void fork_in_mid_call(team_t *world)
{
    call_t *call = call_start(world, (spec_t){UCC_COLL_TYPE_ALLREDUCE, .count = BULK});
    pid_t child  = fork();

    if (child == 0) {
        memset(call->target, 0, call->target_bytes);
        execlp("true", "true", NULL);
        _exit(EXIT_FAILURE);
    }
    reap(child);
    call_finish(call);
    call_run_all(world, BULK);
}

/* A data loader's worker, say, which inherits every descriptor. */
static void child_hides_no_death(team_t *world)
{
    ucc_coll_args_t barrier = {.coll_type = UCC_COLL_TYPE_BARRIER};

    CHECK_OK(team_run(world, &barrier));
    test_barrier();
    if (world->rank == 1) {
        if (fork() == 0) {
            for (double end = test_now() + 10; (*test_counter(0) == 0) && (test_now() < end);) {
                test_sleep(0.01);
            }
            ++*test_counter(1);
            _exit(EXIT_SUCCESS);
        }
        test_die();
    }
    CHECK_STATUS(team_run(world, &barrier), UCC_ERR_IO_ERROR);
    CHECK_EQ(*test_counter(1), 0);
    ++*test_counter(0);
    CHECK_LOGGED("is gone");
}

static volatile sig_atomic_t n_signals;

static void count_signal(int number)
{
    (void)number;
    n_signals++;
}

static void check_handlers(const struct sigaction *before)
{
    for (int number = 1; number < SIGSYS; number++) {
        struct sigaction now;

        CHECK_EQ(sigaction(number, NULL, &now), 0);
        if (now.sa_handler != before[number].sa_handler) {
            FAIL("the handler of \"%s\" has changed", strsignal(number));
        }
    }
}

/* With a timer that interrupts system calls all along. */
static void signals_stay_ours(team_t *unused)
{
    static const int handled[] = {SIGHUP, SIGBUS, SIGALRM};
    struct sigaction before[SIGSYS];

    (void)unused;
    EACH (number, handled) {
        CHECK_EQ(sigaction(*number, &(struct sigaction){.sa_handler = count_signal}, NULL), 0);
    }
    for (int number = 1; number < SIGSYS; number++) {
        CHECK_EQ(sigaction(number, NULL, &before[number]), 0);
    }
    CHECK_EQ(setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL), 0);

    team_t world = world_open(UCC_THREAD_SINGLE);
    call_run_all(&world, BULK);
    check_handlers(before);
    world_close(&world);
    check_handlers(before);
    CHECK(n_signals > 0);
    CHECK_EQ(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL), 0);
}

static int count_private_segments(void)
{
    int n_segments = 0;

    for (int fd = 0; fd < MAX_DESCRIPTOR; fd++) {
        char path[64], target[64] = "";
        struct stat file;

        snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
        if ((readlink(path, target, sizeof(target) - 1) > 0) &&
            (strstr(target, "memfd:tutti") != NULL)) {
            CHECK_EQ(fstat(fd, &file), 0);
            CHECK_EQ(file.st_mode & (S_IRWXG | S_IRWXO), 0);
            CHECK_EQ(file.st_nlink, 0);
            CHECK_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
            n_segments++;
        }
    }
    return n_segments;
}

/* It gets no segment, and is reached by the network. */
static void rank_of_another_user(team_t *world)
{
    team_t team;

    /* Loads UCX while the build directory can still be read. */
    setenv("UCC_TLS", "ucp,self", 1);
    team = world_open(UCC_THREAD_SINGLE);
    world_close(&team);
    unsetenv("UCC_TLS");

    if (world->rank == 1) {
        if ((geteuid() != 0) || (seteuid(NOBODY) != 0)) {
            test_skip("cannot become another user");
        }
        prctl(PR_SET_PDEATHSIG, SIGKILL); /* which a change of user clears */
    }
    team = world_open(UCC_THREAD_SINGLE);
    CHECK_LOGGED("another user");
    call_run_all(&team, BULK);
    CHECK_EQ(count_private_segments(), (world->rank == 1) ? 1 : world->size - 1);
    world_close(&team);
    CHECK((world->rank != 1) || (seteuid(0) == 0));
}

static const test_case_t cases[] = {
    {CASE(fork_in_mid_call), .sizes = {3}},
    {CASE(child_hides_no_death), .sizes = {2}, .only = "shm"},
    {CASE(signals_stay_ours), .sizes = {3}, .bare = true},
    {CASE(rank_of_another_user), .sizes = {3}, .only = "shm", .bare = true},
};

TEST_MAIN(cases)

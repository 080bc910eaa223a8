/* System calls that a container's filter refuses. */
#include "harness/harness.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { BULK = 100000 };

static void deny(unsigned call)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};

    if ((prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) ||
        (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(code), code}) !=
         0)) {
        test_skip("cannot install a seccomp filter");
    }
    CHECK((syscall(call, 0, 0, 0, 0, 0, 0) < 0) && (errno == EPERM));
    unsetenv("UCX_TLS"); /* the library's own choice is under test */
}

static void deny_reading(int rank, int size)
{
    (void)rank;
    (void)size;
    deny(SYS_process_vm_readv);
    deny(SYS_process_vm_writev);
}

static void deny_reading_to_one(int rank, int size)
{
    unsetenv("UCX_TLS");
    if (rank == 1) {
        deny_reading(rank, size);
    }
}

static void reading_denied_to_all(team_t *world)
{
    call_run_all(world, BULK);
}

static void reading_denied_to_one(team_t *world)
{
    call_run_all(world, BULK);
}

static void run_without_memfd(bool is_denied)
{
    if (is_denied) {
        deny(SYS_memfd_create);
    }
    team_t world = world_open(UCC_THREAD_SINGLE);

    call_run_all(&world, 1);
    call_run_all(&world, BULK);
    world_close(&world);
    if (is_denied) {
        CHECK_LOGGED("this rank uses the network");
    }
}

static void memfd_denied_to_all(team_t *world)
{
    (void)world;
    run_without_memfd(true);
}

static void memfd_denied_to_one(team_t *world)
{
    run_without_memfd(world->rank == 1);
}

static const test_case_t cases[] = {
    {CASE(reading_denied_to_all), .sizes = {3}, .prepare = deny_reading},
    {CASE(reading_denied_to_one), .sizes = {3}, .prepare = deny_reading_to_one},
    {CASE(memfd_denied_to_all), .sizes = {3}, .only = "shm", .bare = true},
    {CASE(memfd_denied_to_one), .sizes = {3}, .only = "shm", .bare = true},
};

TEST_MAIN(cases)

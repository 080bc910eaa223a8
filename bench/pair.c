#include "pair.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { LINES = 8, OOB_BYTES = 1 << 16, TIME_LIMIT = 300 };

typedef struct {
    struct {
        _Alignas(128) atomic_ulong turn;
    } lines[LINES];
    _Alignas(4096) char oob[OOB_BYTES];
} outbox_t;

int pair_rank;
static outbox_t *boxes;
static unsigned long turn;

void *pair_share(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    pair_check((memory == MAP_FAILED) ? UCC_ERR_NO_MEMORY : UCC_OK, "mmap");
    return memory;
}

void pair_fork(void)
{
    cpu_set_t allowed, own;
    int cpu = -1;

    sched_getaffinity(0, sizeof(allowed), &allowed);
    pair_check((CPU_COUNT(&allowed) < 2) ? UCC_ERR_NO_RESOURCE : UCC_OK, "finding two CPUs");
    boxes     = pair_share(2 * sizeof(*boxes));
    pair_rank = (fork() == 0);
    if (pair_rank == 1) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    }
    alarm(TIME_LIMIT);
    for (int skipped = 0; skipped <= pair_rank; skipped += (CPU_ISSET(cpu, &allowed) != 0)) {
        cpu++;
    }
    CPU_ZERO(&own);
    CPU_SET(cpu, &own);
    sched_setaffinity(0, sizeof(own), &own);
}

int pair_join(void)
{
    int status = 0;

    if (pair_rank == 0) {
        wait(&status);
    }
    return status != 0;
}

void pair_exchange(void)
{
    unsigned long line = turn++ % LINES;

    atomic_store_explicit(&boxes[pair_rank].lines[line].turn, turn, memory_order_release);
    while (atomic_load_explicit(&boxes[1 - pair_rank].lines[line].turn, memory_order_acquire) !=
           turn) {
    }
}

void pair_check(ucc_status_t status, const char *what)
{
    if (status != UCC_OK) {
        fprintf(stderr, "%s: %s\n", what, ucc_status_string(status));
        exit(1);
    }
}

static ucc_status_t oob_allgather(void *mine, void *all, size_t bytes, void *info, void **request)
{
    (void)info;
    (void)request;
    if (bytes > OOB_BYTES) {
        return UCC_ERR_NO_MEMORY;
    }
    memcpy(boxes[pair_rank].oob, mine, bytes);
    pair_exchange();
    memcpy(all, boxes[0].oob, bytes);
    memcpy((char *)all + bytes, boxes[1].oob, bytes);
    pair_exchange();
    return UCC_OK;
}

static ucc_status_t oob_done(void *request)
{
    (void)request;
    return UCC_OK;
}

static ucc_oob_coll_t oob(void)
{
    return (ucc_oob_coll_t){oob_allgather, oob_done, oob_done, NULL, 2, (uint32_t)pair_rank};
}

ucc_team_h pair_team(const world_t *world, int id)
{
    ucc_team_params_t params = {.mask     = UCC_TEAM_PARAM_FIELD_EP | UCC_TEAM_PARAM_FIELD_EP_RANGE,
                                .ep       = (uint64_t)pair_rank,
                                .ep_range = UCC_COLLECTIVE_EP_RANGE_CONTIG,
                                .oob      = oob(),
                                .ep_map   = {.type = UCC_EP_MAP_FULL, .ep_num = 2},
                                .id       = (uint64_t)id};
    ucc_context_h context    = world->context;
    ucc_status_t status;
    ucc_team_h team;

    params.mask |= (id < 0) ? UCC_TEAM_PARAM_FIELD_OOB
                            : (UCC_TEAM_PARAM_FIELD_EP_MAP | UCC_TEAM_PARAM_FIELD_ID);
    pair_check(ucc_team_create_post(&context, 1, &params, &team), "ucc_team_create_post");
    while ((status = ucc_team_create_test(team)) == UCC_INPROGRESS) {
        ucc_context_progress(context);
    }
    pair_check(status, "ucc_team_create_test");
    return team;
}

void pair_destroy_team(ucc_team_h team)
{
    while (ucc_team_destroy(team) == UCC_INPROGRESS) {
    }
}

world_t pair_open(void)
{
    ucc_lib_params_t lib_params = {.mask = UCC_LIB_PARAM_FIELD_THREAD_MODE};
    ucc_context_params_t params = {.mask = UCC_CONTEXT_PARAM_FIELD_OOB, .oob = oob()};
    ucc_context_config_h context_config;
    ucc_lib_config_h lib_config;
    world_t world;

    pair_check(ucc_lib_config_read(NULL, NULL, &lib_config), "ucc_lib_config_read");
    pair_check(ucc_init(&lib_params, lib_config, &world.lib), "ucc_init");
    pair_check(ucc_context_config_read(world.lib, NULL, &context_config), "reading options");
    pair_check(ucc_context_create(world.lib, &params, context_config, &world.context),
               "ucc_context_create");
    ucc_context_config_release(context_config);
    ucc_lib_config_release(lib_config);
    world.team = pair_team(&world, 1);
    return world;
}

void pair_close(world_t *world)
{
    pair_destroy_team(world->team);
    pair_check(ucc_context_destroy(world->context), "ucc_context_destroy");
    pair_check(ucc_finalize(world->lib), "ucc_finalize");
}

double pair_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double pair_median(double *values, int count)
{
    qsort(values, (size_t)count, sizeof(*values), compare_doubles);
    return values[count / 2];
}

/* What it costs to start up and to make teams, on 2 ranks. It runs on any libucc.so.1. */
#include "pair.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TEAMS = 2000, CYCLES = 1001, FIRST_ID = 2 };

static void barrier(const world_t *world, ucc_team_h team)
{
    ucc_coll_args_t args = {.coll_type = UCC_COLL_TYPE_BARRIER};
    ucc_coll_req_h request;

    pair_check(ucc_collective_init(&args, &request, team), "ucc_collective_init");
    pair_check(ucc_collective_post(request), "ucc_collective_post");
    while (ucc_collective_test(request) == UCC_INPROGRESS) {
        ucc_context_progress(world->context);
    }
    pair_check(ucc_collective_test(request), "barrier");
    ucc_collective_finalize(request);
}

/* Resident memory, in which a page that both ranks map counts half for each. */
static double own_kib(void)
{
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    double kib = -1;
    char line[256];

    while ((file != NULL) && (fgets(line, sizeof(line), file) != NULL)) {
        kib = (strncmp(line, "Pss:", 4) == 0) ? strtod(line + 4, NULL) : kib;
    }
    pair_check((kib < 0) ? UCC_ERR_NOT_FOUND : UCC_OK, "reading /proc/self/smaps_rollup");
    fclose(file);
    return kib;
}

static double time_creation(const world_t *world, int id)
{
    static double times[CYCLES];

    for (int i = 0; i < CYCLES; i++) {
        ucc_team_h team;

        pair_exchange();
        times[i] = -pair_now();
        team     = pair_team(world, id);
        times[i] += pair_now();
        barrier(world, team);
        pair_destroy_team(team);
    }
    return pair_median(times, CYCLES);
}

static void say(const char *what, double value, const char *unit)
{
    if (pair_rank == 0) {
        printf("%-44s %10.1f %s\n", what, value, unit);
    }
}

int main(void)
{
    static ucc_team_h teams[TEAMS];
    double start, before, spent = 0;
    world_t world;

    pair_fork();
    pair_exchange();
    start = pair_now();
    world = pair_open();
    say("from ucc_init to a team", pair_now() - start, "us");
    barrier(&world, world.team);
    say("a team from an ep_map, reusing memory", time_creation(&world, FIRST_ID), "us");
    say("a team from an OOB, reusing memory", time_creation(&world, -1), "us");

    before = own_kib();
    for (int i = 0; i < TEAMS; i++) {
        pair_exchange();
        spent -= pair_now();
        teams[i] = pair_team(&world, FIRST_ID + i);
        spent += pair_now();
        for (int call = 0; call < 40; call++) {
            barrier(&world, teams[i]);
        }
    }
    say("a team from an ep_map, 2,000 kept", spent / TEAMS, "us");
    say("memory of a team that has been used", (own_kib() - before) / TEAMS, "KiB");
    barrier(&world, world.team);
    for (int i = 0; i < TEAMS; i++) {
        pair_destroy_team(teams[i]);
    }
    pair_close(&world);
    return pair_join();
}

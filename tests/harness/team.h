/* Opens and closes libraries, contexts and teams, checking every status. */
#ifndef TUTTI_TESTS_TEAM_H
#define TUTTI_TESTS_TEAM_H

#include "harness/group.h"

typedef struct {
    ucc_lib_h lib;
    ucc_context_h context;
    ucc_team_h handle;
    int rank;
    int size;
} team_t;

/* A library, a context with an OOB over all ranks, and a team of them all. Closing skips a handle
 * that the case has set to NULL. */
team_t world_open(ucc_thread_mode_t mode);
void world_close(team_t *world);

ucc_lib_h lib_open(const char *prefix, ucc_lib_params_t params);
ucc_context_h context_open(ucc_lib_h lib, ucc_context_params_t params);

/* These three leave garbage in every field that the mask does not name. */
ucc_context_params_t context_params(group_t *group, oob_style_t style);
ucc_team_params_t team_params_oob(group_t *group, oob_style_t style);
ucc_team_params_t team_params_map(group_t *group);

/* Makes a team of `group`, on the context of `parent`. */
team_t team_open(const team_t *parent, const group_t *group, ucc_team_params_t params);
void team_close(team_t *team);

/* Progresses once, and yields the CPU. */
void team_progress(const team_t *team);
void team_progress_for(const team_t *team, double seconds);

/* Each progresses until there is a final status, and returns it. */
ucc_status_t team_await_creation(const team_t *team);
ucc_status_t team_await(const team_t *team, ucc_coll_req_h request);

/* Init, post, wait, finalize. Returns the first error. */
ucc_status_t team_run(const team_t *team, ucc_coll_args_t *args);

ucc_coll_buffer_info_t host_buffer(void *buffer, size_t count, ucc_datatype_t type);

#endif

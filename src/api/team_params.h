/* Reads ucc_team_params_t, whose fields can say the same thing in several ways. */
#ifndef TUTTI_API_TEAM_PARAMS_H
#define TUTTI_API_TEAM_PARAMS_H

#include "core/team.h"

/* Unless there is an OOB, `*eps` is a malloc'ed array that says whom to look up for each rank: with
 * p2p_conn if there is one, and otherwise in the context's world. Logs a refusal. */
ucc_status_t team_params_read(const context_t *context, const ucc_team_params_t *params,
                              team_spec_t *spec, uint64_t **eps);

#endif

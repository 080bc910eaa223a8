/* Which transports UCX has. */
#ifndef TUTTI_MODULES_UCX_SURVEY_H
#define TUTTI_MODULES_UCX_SURVEY_H

#include <ucp/api/ucp.h>

#include <stdbool.h>
#include <stddef.h>

bool ucx_has_only_tcp(ucp_context_h context);

/* For `tutti info`; see net_ops_t.survey. */
const char *net_survey(const char *devices, char *version, char *transports, size_t size);

#endif

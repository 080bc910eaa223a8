/* Where we change UCX's defaults. */
#ifndef TUTTI_MODULES_UCX_SETTINGS_H
#define TUTTI_MODULES_UCX_SETTINGS_H

#include "modules/ucx.h"

#include <ucp/api/ucp.h>

void ucx_settings_apply(ucp_config_t *config, const net_config_t *ours);

/* Whether the UCX of this process is older than 1.17. */
bool ucx_is_early(void);

/* Whether the user's UCX_TLS allows TCP. */
bool ucx_may_use_tcp(void);

#endif

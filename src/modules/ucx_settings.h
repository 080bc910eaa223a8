/* Where we change UCX's defaults. */
#ifndef TUTTI_MODULES_UCX_SETTINGS_H
#define TUTTI_MODULES_UCX_SETTINGS_H

#include "modules/ucx.h"

#include <ucp/api/ucp.h>

void ucx_settings_apply(ucp_config_t *config, const net_config_t *ours);

/* Over TCP, UCX is asked to copy a message of up to this size before it sends it. Otherwise the
 * kernel copies it to a few bytes past the start of a page, behind the header. From a buffer that
 * is aligned to a page, such a string move crawls on AMD's Zen 3, and the send takes twice as long.
 */
enum { UCX_COPIED_BYTES = 512 * 1024 };

/* Whether the UCX of this process is older than 1.17. */
bool ucx_is_early(void);

/* Whether the user's UCX_TLS allows TCP. */
bool ucx_may_use_tcp(void);

#endif

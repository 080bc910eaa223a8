#ifndef TUTTI_API_COLLECTIVE_H
#define TUTTI_API_COLLECTIVE_H

#include "core/request.h"

/* Whether the request may be posted now. Logs why not. */
ucc_status_t collective_check_post(request_t *request);

#endif

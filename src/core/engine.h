/* An execution engine on a CPU thread: triggers come in, and events go out. Its queues have a lock
 * of their own, so the computing thread may use them in any thread mode. */
#ifndef TUTTI_CORE_ENGINE_H
#define TUTTI_CORE_ENGINE_H

#include "core/context.h"

struct ucc_ee {
    team_t *team;
    ucc_ee_params_t params;
    int in_flight;  /* under the context's lock */
    uint64_t posts; /* likewise */
    lock_t lock;
    uint64_t triggers; /* the n-th releases the n-th post */
    list_t events;
};

typedef struct {
    ucc_ev_t event;
    list_t link;
} engine_event_t;

/* Whether the request's trigger has come. If so, announces its start. */
bool engine_fire(request_t *request);
void engine_complete(struct ucc_ee *engine, ucc_coll_req_h request);

/* These two need no context lock. The event is the caller's to free. */
void engine_trigger(struct ucc_ee *engine);
engine_event_t *engine_take_event(struct ucc_ee *engine);

#endif

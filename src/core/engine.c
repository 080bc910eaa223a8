#include "core/engine.h"

#include "core/request.h"

#include <stdlib.h>

static void announce(struct ucc_ee *engine, ucc_event_type_t type, ucc_coll_req_h request)
{
    engine_event_t *event = malloc(sizeof(*event));

    if (event == NULL) {
        log_error("no memory for an event of an execution engine");
        return;
    }
    event->event = (ucc_ev_t){.ev_type = type, .req = request};
    lock_acquire(&engine->lock);
    list_append(&engine->events, &event->link);
    lock_release(&engine->lock);
    context_wake(engine->team->context);
}

bool engine_fire(request_t *request)
{
    struct ucc_ee *engine = request->engine;
    bool fires;

    lock_acquire(&engine->lock);
    fires = (engine->triggers >= request->trigger);
    lock_release(&engine->lock);
    if (fires) {
        announce(engine, UCC_EVENT_COLLECTIVE_POST, &request->handle);
    }
    return fires;
}

void engine_complete(struct ucc_ee *engine, ucc_coll_req_h request)
{
    engine->in_flight--;
    announce(engine, UCC_EVENT_COLLECTIVE_COMPLETE, request);
}

void engine_trigger(struct ucc_ee *engine)
{
    context_t *context = engine->team->context;

    lock_acquire(&engine->lock);
    engine->triggers++;
    /* Still under the lock: once it is released, the collective may end and all be destroyed. */
    context_wake(context);
    lock_release(&engine->lock);
}

engine_event_t *engine_take_event(struct ucc_ee *engine)
{
    engine_event_t *event = NULL;

    lock_acquire(&engine->lock);
    if (!list_is_empty(&engine->events)) {
        event = list_first(&engine->events, engine_event_t, link);
        list_remove(&event->link);
    }
    lock_release(&engine->lock);
    return event;
}

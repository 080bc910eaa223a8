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

static gpu_t *gpu_of(const struct ucc_ee *engine)
{
    return engine->team->context->device.gpu;
}

ucc_status_t engine_attach_stream(struct ucc_ee *engine)
{
    context_t *context          = engine->team->context;
    const cuda_module_t *module = device_module(&context->device, &context->options);
    ucc_status_t status;
    int number;

    if (module == NULL) {
        return log_fail(
            UCC_ERR_NOT_SUPPORTED,
            "ucc_ee_create: for CUDA streams, the process lacks CUDA or Tutti's module");
    }
    number = module->locate_stream(engine->params.ee_context);
    if (number == CUDA_NO_DEVICE) {
        return log_fail(UCC_ERR_INVALID_PARAM, "ucc_ee_create: ee_context is no stream of a GPU");
    }
    status = gpu_open(context, number);
    if (status != UCC_OK) {
        return status;
    }
    engine->gate = gpu_take_gate(gpu_of(engine));
    if (engine->gate == NULL) {
        return log_fail(UCC_ERR_NO_RESOURCE,
                        "ucc_ee_create: a context can have at most %d CUDA streams", GPU_GATES);
    }
    engine->posts = engine->gate->released;
    list_init(&engine->gated);
    return UCC_OK;
}

void engine_detach_stream(struct ucc_ee *engine)
{
    if (engine->gate != NULL) {
        gpu_return_gate(gpu_of(engine), engine->gate);
    }
}

/* A failed collective may end before one that is ahead of it, which must still hold the stream. */
static void open_gate(struct ucc_ee *engine)
{
    uint64_t ended = list_is_empty(&engine->gated)
                         ? engine->posts
                         : list_first(&engine->gated, request_t, engine_link)->trigger - 1;

    __atomic_store_n(&engine->gate->released, (uint32_t)ended, __ATOMIC_RELEASE);
}

static ucc_status_t close_gate(struct ucc_ee *engine, request_t *request)
{
    gpu_t *gpu      = gpu_of(engine);
    void *stream    = engine->params.ee_context;
    uint32_t ticket = (uint32_t)engine->posts + 1;
    const char *why = gpu->module->signal(gpu->device, stream, &engine->gate->reached, ticket);

    if (why == NULL) {
        why = gpu->module->await(gpu->device, stream, &engine->gate->released, ticket);
        engine->posts += (why != NULL); /* the stream will count it all the same */
    }
    if (why != NULL) {
        open_gate(engine);
        return log_fail(UCC_ERR_IO_ERROR, "ucc_collective_triggered_post: CUDA says: %s", why);
    }
    list_append(&engine->gated, &request->engine_link);
    gpu->n_gated++;
    /* PyTorch takes one event as soon as the post returns, and needs this one. So there is no
     * other. */
    announce(engine, UCC_EVENT_COLLECTIVE_POST, &request->handle);
    return UCC_OK;
}

ucc_status_t engine_admit(struct ucc_ee *engine, request_t *request)
{
    ucc_status_t status = (engine->gate != NULL) ? close_gate(engine, request) : UCC_OK;

    if (status == UCC_OK) {
        request->engine  = engine;
        request->trigger = ++engine->posts;
        engine->in_flight++;
    }
    return status;
}

/* On a broken GPU the stream never comes, and the collective fails at its first copy. */
static bool has_reached_gate(const request_t *request)
{
    gpu_t *gpu       = gpu_of(request->engine);
    uint32_t reached = __atomic_load_n(&request->engine->gate->reached, __ATOMIC_ACQUIRE);

    gpu_poll(gpu);
    return ((int32_t)(reached - (uint32_t)request->trigger) >= 0) || (gpu->broken != NULL);
}

bool engine_fire(request_t *request)
{
    struct ucc_ee *engine = request->engine;
    bool fires;

    if (engine->gate != NULL) {
        return has_reached_gate(request);
    }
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
    if (engine->gate == NULL) {
        announce(engine, UCC_EVENT_COLLECTIVE_COMPLETE, request);
        return;
    }
    list_remove(&container_of(request, request_t, handle)->engine_link);
    gpu_of(engine)->n_gated--;
    open_gate(engine);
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

/* Init, post and finalize. */
#include "api/collective.h"

#include "api/args.h"

#include <inttypes.h>

static ALWAYS_INLINE ucc_status_t init(const ucc_coll_args_t *args, team_t *team,
                                       request_t **result)
{
    request_t *request;
    ucc_status_t status;

    if (unlikely(team_state(team) != TEAM_READY)) {
        return team_refuse(team, "ucc_collective_init");
    }
    request = request_new(team);
    status  = likely(request != NULL) ? args_read(args, request)
                                      : log_fail(UCC_ERR_NO_MEMORY, "no memory for a request");
    if (likely(status == UCC_OK)) {
        *result = request;
        return UCC_OK;
    }
    if (request != NULL) {
        request_free(request);
    }
    if (!(args->mask & (UCC_COLL_ARGS_FIELD_TAG | UCC_COLL_ARGS_FIELD_ACTIVE_SET))) {
        failure_note_refusal(team, (uint8_t)args_coll(args->coll_type));
    }
    return status;
}

FLATTEN ucc_status_t ucc_collective_init(ucc_coll_args_t *args, ucc_coll_req_h *handle,
                                         ucc_team_h team)
{
    request_t *request = NULL;
    ucc_status_t status;

    if (unlikely((args == NULL) || (handle == NULL) || (team == NULL))) {
        return log_fail(UCC_ERR_INVALID_PARAM, "%s: args, request or team is NULL", __func__);
    }
    lock_acquire(&team->context->lock);
    status = init(args, team, &request);
    lock_release(&team->context->lock);
    if (likely(status == UCC_OK)) {
        *handle = &request->handle;
    }
    return status;
}

static COLD ucc_status_t refuse_post(request_t *request)
{
    team_t *team = request->team;

    if (request->state != REQUEST_IDLE) {
        return log_fail(UCC_ERR_INVALID_PARAM, "ucc_collective_post: the request is %s",
                        (request->state == REQUEST_FREE) ? "finalized" : "in progress already");
    }
    if (team_state(team) != TEAM_READY) {
        return team_refuse(team, "ucc_collective_post");
    }
    if (team->in_flight >= team->max_in_flight) {
        return log_fail(UCC_ERR_NO_RESOURCE,
                        "ucc_collective_post: the team's outstanding_colls, %" PRIu64
                        ", are in flight",
                        team->max_in_flight);
    }
    return log_fail(UCC_ERR_INVALID_PARAM,
                    "ucc_collective_post: the request has run already, and is not persistent");
}

ucc_status_t collective_check_post(request_t *request)
{
    const team_t *team = request->team;

    if (unlikely((request->state != REQUEST_IDLE) || (team_state(team) != TEAM_READY) ||
                 (team->in_flight >= team->max_in_flight) ||
                 ((request->handle.status != UCC_OPERATION_INITIALIZED) &&
                  !(request->flags & REQUEST_PERSISTENT)))) {
        return refuse_post(request);
    }
    if (unlikely(!team->plain)) {
        prepare_note_post(request);
    }
    return UCC_OK;
}

FLATTEN ucc_status_t ucc_collective_post(ucc_coll_req_h handle)
{
    request_t *request = (request_t *)handle;
    ucc_status_t status;

    if (unlikely(handle == NULL)) {
        return log_fail(UCC_ERR_INVALID_PARAM, "%s: request is NULL", __func__);
    }
    lock_acquire(&request_context(request)->lock);
    status = collective_check_post(request);
    if (likely(status == UCC_OK)) {
        request_post(request);
    } else {
        lock_release(&request_context(request)->lock);
    }
    return status;
}

ucc_status_t ucc_collective_init_and_post(ucc_coll_args_t *args, ucc_coll_req_h *handle,
                                          ucc_team_h team)
{
    request_t *request = NULL;
    ucc_status_t status;

    if (unlikely((args == NULL) || (handle == NULL) || (team == NULL))) {
        return log_fail(UCC_ERR_INVALID_PARAM, "%s: args, request or team is NULL", __func__);
    }
    lock_acquire(&team->context->lock);
    /* Refused before init, which would take a number that the other ranks do not skip. */
    status = (team->in_flight < team->max_in_flight)
                 ? init(args, team, &request)
                 : refuse_post(&(request_t){.state = REQUEST_IDLE, .team = team});
    if (likely(status == UCC_OK)) {
        status = collective_check_post(request);
        if (likely(status == UCC_OK)) {
            *handle = &request->handle;
            request_post(request);
            return UCC_OK;
        }
        request_free(request);
    }
    lock_release(&team->context->lock);
    return status;
}

FLATTEN ucc_status_t ucc_collective_finalize(ucc_coll_req_h handle)
{
    request_t *request = (request_t *)handle;
    context_t *context;

    if (unlikely(handle == NULL)) {
        return log_fail(UCC_ERR_INVALID_PARAM, "%s: request is NULL", __func__);
    }
    context = request_context(request);
    lock_acquire(&context->lock);
    if (unlikely(request->state != REQUEST_IDLE)) {
        const char *state = (request->state == REQUEST_FREE) ? "finalized already" : "in progress";

        lock_release(&context->lock);
        return log_fail(UCC_ERR_INVALID_PARAM, "%s: the request is %s", __func__, state);
    }
    if (unlikely(!request->team->plain)) {
        prepare_trace(request, "finalize ");
    }
    request_free(request);
    context_unlock_or_free(context);
    return UCC_OK;
}

/* How the members of a new team find each other and swap badges. An OOB carries the badges with the
 * cards. Without one they go by an allgather of our own, tagged by the list of members and the
 * user's id. That is not unique, but equal tags match in order, and every member creates its teams
 * of one list and id in the same order. */
#include "core/request.h"

#include "base/hash.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    stage_t stage;
    badge_t badges[];
} seating_t;

static ucc_status_t seat(request_t *request, stage_t *stage)
{
    ucc_status_t status = team_seat(request->team, ((seating_t *)stage)->badges);

    if (status != UCC_OK) {
        team_give_up(request->team, status);
    }
    return UCC_OK;
}

static ucc_status_t swap_badges(team_t *team)
{
    request_t *request = request_new_internal(team, RECORD_CREATION, 0);
    seating_t *seating;

    team->creation->request = request;
    seating                 = (request == NULL)
                                  ? NULL
                                  : stage_new(request, sizeof(*seating) + (size_t)team->size * sizeof(badge_t),
                                              seat, NULL);
    if ((seating == NULL) ||
        (stage_add_allgather(request, seating->badges, sizeof(badge_t)) != UCC_OK)) {
        return log_fail(UCC_ERR_NO_MEMORY, "no memory for a team of %d ranks", team->size);
    }
    seating->badges[team->rank] = team_badge(team);
    stage_add(request, &seating->stage);
    request_submit(request);
    return UCC_OK;
}

static ucc_status_t find_in_world(team_t *team, const uint64_t *eps)
{
    context_t *context  = team->context;
    int size            = team->spec.size;
    peer_t **peers      = malloc((size_t)size * sizeof(peer_t *));
    ucc_status_t status = UCC_OK;

    if (peers == NULL) {
        return log_fail(UCC_ERR_NO_MEMORY, "no memory for a team of %d ranks", size);
    }
    for (int rank = 0; rank < size; rank++) {
        peers[rank] = (size == 1) ? &context->link.self : context->world[eps[rank]];
    }
    status = team_set_members(team, peers, size, team->spec.rank);
    free(peers);
    return (status == UCC_OK) ? swap_badges(team) : status;
}

ucc_status_t team_create(context_t *context, const team_spec_t *spec, const ucc_oob_coll_t *oob,
                         const ucc_team_p2p_conn_t *lookup, uint64_t *eps, team_t **result)
{
    ucc_status_t status = UCC_OK;
    creation_t *creation;
    team_t *team;
    badge_t badge;

    lock_acquire(&context->lock);
    team = team_new(context, spec, spec->size);
    if (team == NULL) {
        lock_release(&context->lock);
        free(eps);
        return UCC_ERR_NO_MEMORY;
    }
    badge           = team_badge(team);
    creation        = team->creation;
    creation->eps   = eps;
    creation->meets = (oob != NULL) || (lookup != NULL);
    if (!creation->meets) {
        status = find_in_world(team, eps);
    }
    lock_release(&context->lock);

    if (oob != NULL) {
        status = meeting_init(&creation->meeting, context, oob, &badge, sizeof(badge));
    } else if (lookup != NULL) {
        status =
            meeting_init_lookup(&creation->meeting, context, lookup, eps, spec->size, spec->rank);
    }
    if (status < 0) {
        meeting_cleanup(&creation->meeting);
        lock_acquire(&context->lock);
        team_discard(team);
        lock_release(&context->lock);
        return status;
    }
    *result = team;
    return UCC_OK;
}

static ucc_status_t seat_from_meeting(team_t *team, const meeting_t *meeting)
{
    badge_t *badges = malloc((size_t)team->size * sizeof(*badges));
    ucc_status_t status;

    if (badges == NULL) {
        return log_fail(UCC_ERR_NO_MEMORY, "no memory for a team of %d ranks", team->size);
    }
    for (int rank = 0; rank < team->size; rank++) {
        memcpy(&badges[rank], meeting_enclosure(meeting, rank), sizeof(*badges));
    }
    status = team_seat(team, badges);
    free(badges);
    return status;
}

static void continue_meeting(team_t *team)
{
    meeting_t *meeting  = &team->creation->meeting;
    ucc_status_t status = meeting_progress(meeting);

    if (status == UCC_INPROGRESS) {
        sched_yield();
        return;
    }
    lock_acquire(&team->context->lock);
    if (status == UCC_OK) {
        status = team_set_members(team, meeting->peers, meeting->size, meeting->rank);
    }
    if (status == UCC_OK) {
        status = (meeting->cards != NULL) ? seat_from_meeting(team, meeting) : swap_badges(team);
    }
    if (status != UCC_OK) {
        team_give_up(team, status);
    }
    team->creation->meets = false;
    lock_release(&team->context->lock);
    meeting_cleanup(meeting);
}

static void end_creation(team_t *team)
{
    request_t *request = team->creation->request;

    if ((request != NULL) && (request->handle.status == UCC_INPROGRESS)) {
        return;
    }
    if ((request != NULL) && (team_state(team) == TEAM_CREATING)) {
        team_give_up(team, request->handle.status); /* the parent has failed, and said why */
    }
    if (request != NULL) {
        request_free(request);
    }
    free(team->creation->eps);
    free(team->creation);
    team->creation = NULL;
}

ucc_status_t team_test(team_t *team)
{
    context_t *context  = team->context;
    ucc_status_t status = UCC_OK;

    if ((team->creation != NULL) && team->creation->meets) {
        continue_meeting(team);
    }
    if ((team->creation != NULL) && (team->creation->request != NULL)) {
        context_progress(context);
    }
    lock_acquire(&context->lock);
    if ((team->creation != NULL) && !team->creation->meets) {
        end_creation(team);
    }
    if (team->creation != NULL) {
        status = UCC_INPROGRESS;
    } else if ((team_state(team) == TEAM_FAILED) && !team->counted) {
        status = team->route->board->verdict.status;
    }
    lock_release(&context->lock);
    return status;
}

#include "core/notice.h"

#include "base/clock.h"
#include "core/request.h"
#include "core/watch.h"

#include <stdlib.h>

#define NOTICE_TAG ((uint64_t)SERIAL_NOTICES << TAG_SERIAL_SHIFT)

/* In seconds: how long a context that is ending tries to get its verdicts out. */
#define LAST_WORDS 0.25

typedef enum { NOTICE_QUESTION, NOTICE_HISTORY, NOTICE_VERDICT, NOTICE_LEFT } notice_kind_t;

typedef struct {
    uint64_t from; /* a context */
    uint32_t kind;
    uint32_t from_serial, to_serial;
    int32_t from_rank, to_rank;
    uint32_t settled; /* with a verdict: the sender will write nothing more for the team */
    union {
        history_t history;
        verdict_t verdict;
    };
} notice_t;

typedef struct {
    list_t link;
    net_op_t *op;
    notice_t notice;
} outgoing_t;

struct notices {
    list_t outgoing;
    net_op_t *listening;
    notice_t incoming;
};

static void listen_again(context_t *context)
{
    struct notices *notices = context->notices;
    link_t *link            = &context->link;

    if (link->ops->receive(link->net, NOTICE_TAG, &notices->incoming, sizeof(notices->incoming),
                           &notices->listening) != UCC_INPROGRESS) {
        notices->listening = NULL;
    }
}

ucc_status_t notices_open(context_t *context)
{
    ucc_status_t status = link_open_net(&context->link);

    if ((status != UCC_OK) || (context->notices != NULL)) {
        return status;
    }
    context->notices = malloc(sizeof(*context->notices));
    if (context->notices == NULL) {
        return log_fail(UCC_ERR_NO_MEMORY, "no memory to listen on the network");
    }
    list_init(&context->notices->outgoing);
    listen_again(context);
    return UCC_OK;
}

void notices_close(context_t *context)
{
    struct notices *notices = context->notices;
    link_t *link            = &context->link;

    if (notices == NULL) {
        return;
    }
    for (double end = clock_now() + LAST_WORDS;
         notices_are_pending(context) && (clock_now() < end);) {
        notices_progress(context);
        sched_yield();
    }
    if (notices->listening != NULL) {
        link->ops->cancel(link->net, notices->listening);
        link->ops->abandon(notices->listening);
    }
    list_for_each (outgoing_t, outgoing, &notices->outgoing, link) {
        link->ops->abandon(outgoing->op);
    }
    link_close_net(link); /* which may still read the notices */
    list_for_each (outgoing_t, outgoing, &notices->outgoing, link) {
        free(outgoing);
    }
    free(notices);
    context->notices = NULL;
}

/* Best effort: a rank that misses a notice stalls, and asks. */
static void send_notice(context_t *context, peer_t *peer, const notice_t *notice, size_t body)
{
    link_t *link         = &context->link;
    net_ep_t *ep         = link_endpoint(link, peer);
    outgoing_t *outgoing = (ep == NULL) ? NULL : malloc(sizeof(*outgoing));

    if (outgoing == NULL) {
        return;
    }
    outgoing->notice      = *notice;
    outgoing->notice.from = link->self.card.id;
    if (link->ops->send(ep, NOTICE_TAG, &outgoing->notice, offsetof(notice_t, history) + body,
                        false, &outgoing->op) == UCC_INPROGRESS) {
        list_append(&context->notices->outgoing, &outgoing->link);
    } else {
        free(outgoing);
    }
}

static notice_t notice_for(const team_t *team, int rank, notice_kind_t kind)
{
    return (notice_t){.kind        = kind,
                      .from_serial = team->route->serial,
                      .to_serial   = team->members[rank].serial,
                      .from_rank   = team->rank,
                      .to_rank     = rank};
}

void notice_ask(team_t *team, int rank)
{
    member_t *member = &team->members[rank];
    notice_t notice  = notice_for(team, rank, NOTICE_QUESTION);

    if (!member->peer->local && (member->serial != 0) &&
        (!member->asked || (member->cuts_when_asked != member->peer->cuts))) {
        send_notice(team->context, member->peer, &notice, 0);
        member->asked           = true;
        member->cuts_when_asked = member->peer->cuts;
    }
}

static void send_verdict(team_t *team, int rank)
{
    notice_t notice = notice_for(team, rank, NOTICE_VERDICT);

    notice.verdict = team->route->board->verdict;
    notice.settled = failure_has_settled(team);
    if (!team->members[rank].peer->local && !team->members[rank].failed) {
        send_notice(team->context, team->members[rank].peer, &notice, sizeof(verdict_t));
    }
}

void notice_spread_verdict(team_t *team)
{
    for (int distance = 1; 2 * distance <= team->size; distance *= 2) {
        send_verdict(team, (team->rank + distance) % team->size);
        if (2 * distance < team->size) {
            send_verdict(team, (team->rank + team->size - distance) % team->size);
        }
    }
}

static void answer(context_t *context, team_t *team, const notice_t *question)
{
    peer_t *peer   = link_find_peer(&context->link, question->from);
    notice_t reply = {.kind        = NOTICE_LEFT,
                      .from_serial = question->to_serial,
                      .to_serial   = question->from_serial,
                      .from_rank   = question->to_rank,
                      .to_rank     = question->from_rank};
    size_t body    = 0;

    if ((peer == NULL) || peer->local || (peer->address == NULL)) {
        return;
    }
    if ((team != NULL) && (team_state(team) == TEAM_READY)) {
        failure_adopt(team);
    }
    if ((team != NULL) && (team_state(team) == TEAM_FAILED)) {
        reply.kind    = NOTICE_VERDICT;
        reply.verdict = team->route->board->verdict;
        reply.settled = failure_has_settled(team);
        body          = sizeof(verdict_t);
    } else if (team != NULL) {
        reply.kind    = NOTICE_HISTORY;
        reply.history = team->route->board->history;
        body          = sizeof(history_t);
    }
    send_notice(context, peer, &reply, body);
}

void notices_disown(context_t *context, uint32_t serial)
{
    for (size_t i = 0; i < min_size(context->n_failures, REMEMBERED_FAILURES); i++) {
        if (context->failed_serials[i] == serial) {
            return;
        }
    }
    context->failed_serials[context->n_failures++ % REMEMBERED_FAILURES] = serial;
}

static team_t *find_team(context_t *context, uint32_t serial)
{
    list_for_each (team_t, team, &context->teams, link) {
        if (team->route->serial == serial) {
            return team;
        }
    }
    return NULL;
}

static void act_on(context_t *context, notice_t *notice)
{
    team_t *team = find_team(context, notice->to_serial);
    member_t *member;

    if (notice->kind == NOTICE_QUESTION) {
        if ((team == NULL) || (team_state(team) == TEAM_FAILED)) {
            notices_disown(context, notice->to_serial); /* the asker may be waiting to send */
        }
        answer(context, team, notice);
        return;
    }
    if ((team == NULL) || (notice->from_rank < 0) || (notice->from_rank >= team->size)) {
        return;
    }
    member        = &team->members[notice->from_rank];
    member->asked = false;
    member->settled |= (notice->settled != 0) || (notice->kind == NOTICE_LEFT);
    if (notice->kind == NOTICE_VERDICT) {
        notice->verdict.cause.chars[sizeof(notice->verdict.cause.chars) - 1] = '\0';
        failure_declare(team, &notice->verdict);
    } else if (notice->kind == NOTICE_HISTORY) {
        watch_read_history(team, notice->from_rank, &notice->history);
    } else if (member->left_at == 0) {
        member->left_at = clock_coarse();
    }
}

static void drop_failed_teams_messages(context_t *context)
{
    for (size_t i = 0; i < min_size(context->n_failures, REMEMBERED_FAILURES); i++) {
        link_discard(&context->link, (uint64_t)context->failed_serials[i] << TAG_SERIAL_SHIFT,
                     TAG_SERIAL_MASK);
    }
}

void notices_progress(context_t *context)
{
    struct notices *notices = context->notices;
    link_t *link            = &context->link;
    ucc_status_t status;
    size_t bytes;

    link_catch_up(link);
    drop_failed_teams_messages(context);
    if (notices == NULL) {
        return;
    }
    while ((notices->listening != NULL) &&
           ((status = link->ops->test(notices->listening, &bytes)) != UCC_INPROGRESS)) {
        if (status == UCC_OK) {
            act_on(context, &notices->incoming);
        }
        listen_again(context);
    }
    list_for_each (outgoing_t, outgoing, &notices->outgoing, link) {
        if (link->ops->test(outgoing->op, NULL) != UCC_INPROGRESS) {
            list_remove(&outgoing->link);
            free(outgoing);
        }
    }
}

bool notices_are_pending(const context_t *context)
{
    return (context->notices != NULL) && !list_is_empty(&context->notices->outgoing);
}

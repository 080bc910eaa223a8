/* What local ranks read from each other's boards, remote ranks must ask for or be told. Notices go
 * only during a stall or after a failure, so they cost a healthy job nothing. */
#ifndef TUTTI_CORE_NOTICE_H
#define TUTTI_CORE_NOTICE_H

#include "core/context.h"

/* Opens the network, and listens for notices on it. */
ucc_status_t notices_open(context_t *context);
void notices_close(context_t *context);

/* Polls the network, and answers or acts on what has come. */
void notices_progress(context_t *context);
bool notices_are_pending(const context_t *context);

/* From now on, drops what comes for a team, so that its senders need not cut their connections. */
void notices_disown(context_t *context, uint32_t serial);

/* Asks a remote member what it is doing, unless it has yet to answer the last time. */
void notice_ask(team_t *team, int rank);

/* Sends the verdict to the remote ranks at distances of 1, 2, 4 ... each way, who do the same. So
 * it reaches all in log p steps, and around ranks that are gone. */
void notice_spread_verdict(team_t *team);

#endif

/* Finds out that a peer's host has gone silent.
 *
 * The connection that carries data cannot tell. TCP sends no keepalive while data is outstanding,
 * and retransmits for a quarter of an hour; a limit on that would also end the connection to a rank
 * that is merely late. So a long wait opens a second connection, the scout, which carries nothing.
 * The kernel of a live host accepts it and answers its keepalives, even if the process is stopped.
 *
 * A wait has one scout, however long it lasts, so that a stopped process's backlog cannot fill.
 * Scouts have a UCP context of their own, because TCP's settings belong to a context. */
#include "exec/link.h"

#include "base/log.h"

/* The share of the keepalive time that a wait lasts before it is worth a connection. */
#define SCOUT_DELAY 0.25

/* A process that ends takes its scouts with it. Its host then says so by refusing connections,
 * which takes some ticks of the watch, however far apart they are. */
enum { REFUSAL_TICKS = 40 };

void scout_recall(link_t *link, peer_t *peer)
{
    if (peer->scout != NULL) {
        link->ops->disconnect(link->scouts, peer->scout);
        peer->scout = NULL;
    }
}

void scout_recall_all(link_t *link)
{
    if (link->scouts == NULL) {
        return;
    }
    link_for_each_peer (peer, link) {
        scout_recall(link, peer);
    }
    link->ops->close(link->scouts);
    link->scouts = NULL;
}

/* A scout that cannot set out says nothing about the peer: we may be short of descriptors. */
static void scout_send(link_t *link, peer_t *peer)
{
    net_config_t config = link->net_config;
    line_t why          = {0};

    config.for_scouts = true;
    if ((link->scouts == NULL) && (link_new_net(link, &config, &link->scouts, &why) != UCC_OK)) {
        log_info("cannot check that host %s answers: %s", peer->card.host, why.chars);
        return;
    }
    peer->scout = link->ops->connect(link->scouts, peer->address);
    if ((peer->scout != NULL) && (link->ops->state(peer->scout) >= NET_EP_BROKEN)) {
        scout_recall(link, peer);
    }
}

bool scout_finds_silence(link_t *link, peer_t *peer, double now)
{
    const net_config_t *config = &link->net_config;

    /* A context of ours might not reach what the application's does. */
    if (!config->peer_errors || (config->shared != NULL)) {
        return false;
    }
    if (peer->silent_since == 0) {
        scout_recall(link, peer); /* an earlier wait's may have met an outage that is over */
        peer->silent_since = now;
    }
    if ((peer->scout == NULL) && (now - peer->silent_since > SCOUT_DELAY * config->keepalive)) {
        scout_send(link, peer);
        peer->silent_since = now;
        peer->scout_missed = 0;
    }
    if (peer->scout == NULL) {
        return false;
    }
    if (link->scouts_polled_at != now) {
        link->scouts_polled_at = now;
        link->ops->progress(link->scouts);
    }
    if ((peer->checked_at != now) && (link->ops->state(peer->scout) >= NET_EP_BROKEN)) {
        peer->checked_at = now;
        peer->scout_missed++;
    }
    return peer->scout_missed > REFUSAL_TICKS;
}

#include "core/meeting.h"

#include "base/clock.h"
#include "base/hash.h"
#include "core/notice.h"

#include <stdlib.h>
#include <string.h>

#define KNOCK_PERIOD 0.05

static ucc_status_t no_memory(const meeting_t *meeting)
{
    return log_fail(UCC_ERR_NO_MEMORY, "no memory to meet %d ranks", meeting->size);
}

static size_t card_stride(const meeting_t *meeting)
{
    return sizeof(card_t) + meeting->enclosure_bytes;
}

static const card_t *card_of(const meeting_t *meeting, int rank)
{
    return (const card_t *)(meeting->cards + (size_t)rank * card_stride(meeting));
}

const void *meeting_enclosure(const meeting_t *meeting, int rank)
{
    return card_of(meeting, rank) + 1;
}

static ucc_status_t begin(meeting_t *meeting, context_t *context, int size, int rank)
{
    *meeting = (meeting_t){.context = context, .size = size, .rank = rank, .since = clock_coarse()};
    meeting->peers = calloc((size_t)size, sizeof(peer_t *));
    return (meeting->peers == NULL) ? no_memory(meeting) : UCC_INPROGRESS;
}

ucc_status_t meeting_init(meeting_t *meeting, context_t *context, const ucc_oob_coll_t *oob,
                          const void *enclosure, size_t enclosure_bytes)
{
    ucc_status_t status = begin(meeting, context, (int)oob->n_oob_eps, (int)oob->oob_ep);
    card_t *card        = &context->link.self.card;

    meeting->oob             = *oob;
    meeting->enclosure_bytes = enclosure_bytes;
    meeting->mine            = malloc(card_stride(meeting));
    meeting->cards           = calloc((size_t)meeting->size, card_stride(meeting));
    if ((status < 0) || (meeting->mine == NULL) || (meeting->cards == NULL)) {
        return (status < 0) ? status : no_memory(meeting);
    }
    lock_acquire(&context->lock);
    /* A card must not change once others have it: every rank groups a team by the same places. */
    if ((context->world == NULL) && (context->link.n_peers == 0) && (context->address == NULL) &&
        list_is_empty(&context->retired_routes) && card->shares_memory &&
        (oob->n_oob_eps > context->options.shm_group_size)) {
        identity_locate(card);
    }
    memcpy(meeting->mine, card, sizeof(*card));
    lock_release(&context->lock);
    if (enclosure_bytes > 0) {
        memcpy(meeting->mine + sizeof(*card), enclosure, enclosure_bytes);
    }
    return UCC_INPROGRESS;
}

ucc_status_t meeting_init_lookup(meeting_t *meeting, context_t *context,
                                 const ucc_team_p2p_conn_t *lookup, const uint64_t *eps, int size,
                                 int rank)
{
    ucc_status_t status = begin(meeting, context, size, rank);

    meeting->stage  = MEETING_LOOKUPS;
    meeting->lookup = *lookup;
    meeting->eps    = eps;
    return status;
}

void meeting_cleanup(meeting_t *meeting)
{
    if (meeting->peers != NULL) {
        lock_acquire(&meeting->context->lock);
        for (int rank = 0; (rank < meeting->size) && (meeting->peers[rank] != NULL); rank++) {
            meeting->peers[rank]->refs--;
        }
        lock_release(&meeting->context->lock);
    }
    free(meeting->peers);
    free(meeting->mine);
    free(meeting->cards);
    free(meeting->addresses);
    *meeting = (meeting_t){0};
}

/* Tests the user's request, and frees it once it is over. Both functions may be NULL. */
static ucc_status_t await_user(meeting_t *meeting, ucc_status_t (*test)(void *),
                               ucc_status_t (*release)(void *))
{
    ucc_status_t status = (test == NULL) ? UCC_OK : test(meeting->request);

    if (status > 0) {
        return UCC_INPROGRESS;
    }
    meeting->asking = false;
    if (release != NULL) {
        release(meeting->request);
    }
    return status;
}

static ucc_status_t allgather(meeting_t *meeting, void *all, size_t bytes)
{
    const ucc_oob_coll_t *oob = &meeting->oob;
    ucc_status_t status       = UCC_OK;

    if (meeting->size == 1) {
        memcpy(all, meeting->mine, bytes);
        return UCC_OK;
    }
    if (!meeting->asking) {
        meeting->request = NULL;
        status = oob->allgather(meeting->mine, all, bytes, oob->coll_info, &meeting->request);
        meeting->asking = (status >= 0);
    }
    if (status >= 0) {
        status = await_user(meeting, oob->req_test, oob->req_free);
    }
    if (status < 0) {
        log_error("the caller's OOB allgather failed: %s", ucc_status_string(status));
    }
    return status;
}

static void mention_stranger(context_t *context, const card_t *card)
{
    const card_t *own = &context->link.self.card;

    if (!context->warned_of_neighbours && own->shares_memory && card->shares_memory &&
        (card->machine == own->machine) && (strcmp(card->host, own->host) == 0) &&
        (context->options.host_id[0] == '\0')) {
        context->warned_of_neighbours = true;
        log_warn("pid %d is on this host but has another user or network namespace, so it is "
                 "reached by the network, not by shared memory",
                 card->pid);
    }
}

static ucc_status_t adopt_card(meeting_t *meeting, int rank, const card_t *card)
{
    link_t *link = &meeting->context->link;
    peer_t *peer;

    if ((card->magic != SEGMENT_MAGIC) ||
        ((rank == meeting->rank) != (card->id == link->self.card.id))) {
        return log_fail(UCC_ERR_INVALID_PARAM,
                        "what came as the address of rank %d is not its context's, or is from "
                        "another version of Tutti",
                        rank);
    }
    peer = link_peer(link, card->id);
    if (peer == NULL) {
        return no_memory(meeting);
    }
    if (peer->card.magic == 0) {
        peer->card                              = *card;
        peer->card.host[sizeof(card->host) - 1] = '\0';
        peer->local                             = (card->place.site == link->self.card.place.site);
    }
    if (!peer->local) {
        meeting->spans_sites = true;
        mention_stranger(meeting->context, &peer->card);
    }
    peer->refs++;
    meeting->peers[rank] = peer;
    meeting->world       = hash_add(meeting->world, card->id);
    return UCC_OK;
}

static ucc_status_t adopt_address(meeting_t *meeting, int rank, const void *address, size_t bytes)
{
    peer_t *peer = meeting->peers[rank];

    if (peer->local || (peer->address != NULL)) {
        return UCC_OK;
    }
    if (bytes == 0) {
        return log_fail(UCC_ERR_NO_RESOURCE,
                        "rank %d (host %s, pid %d) shares no memory with this rank, and has no UCX",
                        rank, peer->card.host, peer->card.pid);
    }
    peer->address = malloc(bytes);
    if (peer->address == NULL) {
        return no_memory(meeting);
    }
    memcpy(peer->address, address, bytes);
    return UCC_OK;
}

static ucc_status_t open_network(context_t *context)
{
    ucc_status_t status;

    if (!(context->options.tls & TLS_UCP)) {
        return log_fail(UCC_ERR_NO_RESOURCE, "some ranks share no memory, and UCC_TLS forbids ucp");
    }
    lock_acquire(&context->lock);
    status = notices_open(context);
    lock_release(&context->lock);
    return status;
}

static ucc_status_t report_failed(const meeting_t *meeting, int rank, const card_t *card)
{
    if (rank == meeting->rank) {
        return UCC_ERR_NO_RESOURCE; /* it has said why */
    }
    return log_fail(UCC_ERR_NO_RESOURCE,
                    "set-up failed on rank %d (host %.63s, pid %d); its log says why", rank,
                    card->host, card->pid);
}

/* Every rank comes to the same conclusions, since all have the same cards. */
static ucc_status_t survey_cards(meeting_t *meeting)
{
    const card_t *first = card_of(meeting, 0);
    bool one_site = true, one_world = (first->world != 0);

    for (int rank = 0; rank < meeting->size; rank++) {
        const card_t *card = card_of(meeting, rank);

        if ((card->magic == SEGMENT_MAGIC) && card->has_failed) {
            return report_failed(meeting, rank, card);
        }
        one_site &= (card->place.site == first->place.site);
        one_world &= (card->world == first->world);
    }
    meeting->needs_addresses = !one_site && !one_world;
    return UCC_OK;
}

static ucc_status_t swap_cards(meeting_t *meeting)
{
    context_t *context  = meeting->context;
    ucc_status_t status = allgather(meeting, meeting->cards, card_stride(meeting));

    if (status == UCC_OK) {
        status = survey_cards(meeting);
    }
    lock_acquire(&context->lock);
    for (int rank = 0; (rank < meeting->size) && (status == UCC_OK); rank++) {
        status = adopt_card(meeting, rank, card_of(meeting, rank));
    }
    if (status == UCC_ERR_NO_MEMORY) {
        door_shut(&context->link.door);
        meeting->failure = status;
        status           = UCC_OK;
    }
    lock_release(&context->lock);
    return status;
}

static ucc_status_t look_up_one(meeting_t *meeting, int rank)
{
    const ucc_team_p2p_conn_t *lookup = &meeting->lookup;
    ucc_status_t status               = UCC_OK;
    card_t card;

    if (!meeting->asking) {
        meeting->answer  = NULL;
        meeting->request = NULL;
        meeting->asking  = (lookup->conn_info_lookup(lookup->conn_ctx, meeting->eps[rank],
                                                     &meeting->answer, &meeting->request) == 0);
    }
    if (meeting->asking) {
        status = await_user(meeting, lookup->req_test, lookup->req_free);
    }
    if (status == UCC_INPROGRESS) {
        return status;
    }
    if ((status < 0) || (meeting->answer == NULL)) {
        return log_fail((status < 0) ? status : UCC_ERR_NOT_FOUND,
                        "p2p_conn gave no address for ep %llu",
                        (unsigned long long)meeting->eps[rank]);
    }
    memcpy(&card, meeting->answer, sizeof(card));
    lock_acquire(&meeting->context->lock);
    status = adopt_card(meeting, rank, &card);
    if (status == UCC_OK) {
        status = adopt_address(meeting, rank, (char *)meeting->answer + sizeof(card),
                               card.address_bytes);
    }
    lock_release(&meeting->context->lock);
    if (lookup->conn_info_release != NULL) {
        lookup->conn_info_release(meeting->answer);
    }
    return status;
}

static ucc_status_t look_up_cards(meeting_t *meeting)
{
    ucc_status_t status = UCC_OK;

    while ((meeting->next < meeting->size) && (status == UCC_OK)) {
        if (meeting->next == meeting->rank) {
            lock_acquire(&meeting->context->lock);
            status = adopt_card(meeting, meeting->rank, &meeting->context->link.self.card);
            lock_release(&meeting->context->lock);
        } else {
            status = look_up_one(meeting, meeting->next);
        }
        meeting->next += (status == UCC_OK);
    }
    return ((status == UCC_OK) && meeting->spans_sites) ? open_network(meeting->context) : status;
}

static ucc_status_t swap_segments(meeting_t *meeting)
{
    context_t *context  = meeting->context;
    double now          = clock_coarse();
    bool suspect        = (now - meeting->knocked_at > KNOCK_PERIOD);
    ucc_status_t result = meeting->failure;
    int gone = -1, failed = -1;

    meeting->knocked_at = suspect ? now : meeting->knocked_at;
    lock_acquire(&context->lock);
    for (int rank = meeting->size - 1; (rank >= 0) && (result >= 0); rank--) {
        peer_t *peer        = meeting->peers[rank];
        ucc_status_t status = (peer->local && (rank != meeting->rank))
                                  ? link_attach(&context->link, peer, suspect)
                                  : UCC_OK;

        /* Greet the rest all the same: a rank that has greeted us may only have given up. */
        if ((status == UCC_ERR_IO_ERROR) && peer->gone) {
            gone = ((gone < 0) || (peer->segment.base == NULL)) ? rank : gone;
        } else if (status == UCC_ERR_IO_ERROR) {
            failed = rank;
        } else if (status != UCC_OK) {
            result        = status;
            meeting->next = rank;
        }
    }
    if ((gone >= 0) && (result >= 0)) {
        result = log_fail(UCC_ERR_IO_ERROR, "set-up failed: rank %d (host %s, pid %d) is gone",
                          gone, meeting->peers[gone]->card.host, meeting->peers[gone]->card.pid);
    } else if ((failed >= 0) && (result >= 0)) {
        result = report_failed(meeting, failed, &meeting->peers[failed]->card);
    }
    if (result == UCC_OK) {
        link_sweep(&context->link);
        identity_count_rivals(context);
    } else if ((result < 0) && (gone < 0)) {
        door_shut(&context->link.door);
    }
    lock_release(&context->lock);
    /* No allgather would end without the rank that is gone. */
    if ((result < 0) && (gone < 0) && meeting->needs_addresses) {
        meeting->failure = result;
        return UCC_OK;
    }
    return result;
}

/* A rank that has failed, or cannot open UCX, takes part with no address. */
static ucc_status_t swap_lengths(meeting_t *meeting)
{
    const peer_t *self = &meeting->context->link.self;
    const uint32_t *lengths;
    ucc_status_t status;

    if (meeting->addresses == NULL) {
        meeting->addresses = calloc((size_t)meeting->size, sizeof(uint32_t));
        if (meeting->addresses == NULL) {
            return no_memory(meeting);
        }
        if (meeting->failure == UCC_OK) {
            meeting->failure = open_network(meeting->context);
        }
        *(uint32_t *)meeting->mine = (meeting->failure == UCC_OK) ? self->card.address_bytes : 0;
    }
    status  = allgather(meeting, meeting->addresses, sizeof(uint32_t));
    lengths = meeting->addresses;
    for (int rank = 0; (rank < meeting->size) && (status == UCC_OK); rank++) {
        meeting->address_bytes = max_size(meeting->address_bytes, lengths[rank]);
        if (lengths[rank] == 0) {
            status = (meeting->failure != UCC_OK)
                         ? meeting->failure
                         : report_failed(meeting, rank, card_of(meeting, rank));
        }
    }
    if (status != UCC_OK) {
        return status;
    }
    free(meeting->mine);
    free(meeting->addresses);
    meeting->mine      = calloc(1, meeting->address_bytes);
    meeting->addresses = calloc((size_t)meeting->size, meeting->address_bytes);
    if ((meeting->mine == NULL) || (meeting->addresses == NULL)) {
        return no_memory(meeting);
    }
    memcpy(meeting->mine, self->address, self->card.address_bytes);
    return UCC_OK;
}

static ucc_status_t swap_addresses(meeting_t *meeting)
{
    size_t bytes        = meeting->address_bytes;
    ucc_status_t status = allgather(meeting, meeting->addresses, bytes);

    lock_acquire(&meeting->context->lock);
    for (int rank = 0; (rank < meeting->size) && (status == UCC_OK); rank++) {
        status =
            adopt_address(meeting, rank, (char *)meeting->addresses + (size_t)rank * bytes, bytes);
    }
    lock_release(&meeting->context->lock);
    return status;
}

static void report_if_stalled(meeting_t *meeting)
{
    double waited = clock_coarse() - meeting->since;

    if (meeting->reported || (waited < meeting->context->options.stall_time)) {
        return;
    }
    meeting->reported = true;
    if ((meeting->stage == MEETING_SEGMENTS) || (meeting->stage == MEETING_LOOKUPS)) {
        log_warn("rank %d of %d: set-up has waited %.1f s for rank %d", meeting->rank,
                 meeting->size, waited, meeting->next);
    } else {
        log_warn("rank %d of %d: set-up has waited %.1f s for the caller's OOB allgather, so some "
                 "rank has not arrived",
                 meeting->rank, meeting->size, waited);
    }
}

ucc_status_t meeting_progress(meeting_t *meeting)
{
    static ucc_status_t (*const steps[])(meeting_t *) = {[MEETING_CARDS]     = swap_cards,
                                                         [MEETING_LOOKUPS]   = look_up_cards,
                                                         [MEETING_SEGMENTS]  = swap_segments,
                                                         [MEETING_LENGTHS]   = swap_lengths,
                                                         [MEETING_ADDRESSES] = swap_addresses};
    ucc_status_t status;

    while ((status = steps[meeting->stage](meeting)) == UCC_OK) {
        if ((meeting->stage == MEETING_ADDRESSES) ||
            ((meeting->stage == MEETING_SEGMENTS) && !meeting->needs_addresses)) {
            return UCC_OK;
        }
        meeting->stage = (meeting->stage == MEETING_CARDS) ? MEETING_SEGMENTS : meeting->stage + 1;
    }
    if (status == UCC_INPROGRESS) {
        report_if_stalled(meeting);
    }
    return status;
}

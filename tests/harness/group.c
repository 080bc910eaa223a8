#include "harness/job.h"

#include <sched.h>

group_t group_of(const uint32_t *members, int size)
{
    group_t group = {.size = size, .rank = -1};

    for (int i = 0; i < size; i++) {
        group.members[i] = members[i];
        if ((int)members[i] == test_rank()) {
            group.rank = i;
        }
    }
    return group;
}

group_t group_strided(int start, int stride, int size)
{
    uint32_t members[TEST_MAX_RANKS] = {0};

    for (int i = 0; i < size; i++) {
        members[i] = start + i * stride;
    }
    return group_of(members, size);
}

group_t group_all(void)
{
    return group_strided(0, 1, test_size());
}

static void send_piece(group_t *group, int peer)
{
    exchange_t *exchange = &group->exchange;
    mailbox_t *box = &job->mail[group->channel][group->members[group->rank]][group->members[peer]];
    size_t left    = exchange->bytes - exchange->sent[peer];
    size_t piece   = (left < MAILBOX_BYTES) ? left : MAILBOX_BYTES;

    if ((piece > 0) && (box->filled == 0)) {
        memcpy(box->data, exchange->mine + exchange->sent[peer], piece);
        exchange->sent[peer] += piece;
        box->total  = exchange->bytes;
        box->filled = piece;
    }
}

static void receive_piece(group_t *group, int peer)
{
    exchange_t *exchange = &group->exchange;
    mailbox_t *box = &job->mail[group->channel][group->members[peer]][group->members[group->rank]];
    size_t piece   = (exchange->received[peer] < exchange->bytes) ? box->filled : 0;

    if (piece > 0) {
        CHECK_EQ(box->total, exchange->bytes);
        memcpy(exchange->all + peer * exchange->bytes + exchange->received[peer], box->data, piece);
        exchange->received[peer] += piece;
        box->filled = 0;
    }
}

static ucc_status_t exchange_start(void *mine, void *all, size_t bytes, void *info, void **request)
{
    group_t *group = info;

    CHECK(!group->exchange.open);
    group->exchange = (exchange_t){.mine = mine, .all = all, .bytes = bytes, .open = true};
    group->n_exchanges++;
    *request = group;
    return UCC_OK;
}

static ucc_status_t exchange_test(void *request)
{
    group_t *group       = request;
    exchange_t *exchange = &group->exchange;
    ucc_status_t status  = UCC_OK;

    CHECK(exchange->open);
    if (group->reenters != NULL) {
        CHECK_OK(ucc_context_progress(group->reenters));
    }
    for (int peer = 0; peer < group->size; peer++) {
        send_piece(group, peer);
        receive_piece(group, peer);
        if ((exchange->sent[peer] < exchange->bytes) ||
            (exchange->received[peer] < exchange->bytes)) {
            status = UCC_INPROGRESS;
        }
    }
    if (status == UCC_INPROGRESS) {
        sched_yield();
    }
    return status;
}

static ucc_status_t exchange_free(void *request)
{
    group_t *group = request;

    CHECK(group->exchange.open);
    group->exchange.open = false;
    return UCC_OK;
}

void group_allgather(group_t *group, const void *mine, void *all, size_t bytes)
{
    void *request;

    exchange_start((void *)mine, all, bytes, group, &request);
    while (exchange_test(request) == UCC_INPROGRESS) {
    }
    exchange_free(request);
}

static ucc_status_t exchange_free_together(void *request)
{
    char all[TEST_MAX_RANKS];

    exchange_free(request);
    group_allgather(request, "", all, 1);
    return UCC_OK;
}

static ucc_status_t exchange_at_once(void *mine, void *all, size_t bytes, void *info,
                                     void **request)
{
    (void)request;
    group_allgather(info, mine, all, bytes);
    return UCC_OK;
}

static ucc_status_t nothing_left(void *request)
{
    (void)request;
    return UCC_OK;
}

ucc_oob_coll_t group_oob(group_t *group, oob_style_t style)
{
    ucc_oob_coll_t oob = {exchange_start, exchange_test, exchange_free,
                          group,          group->size,   group->rank};

    CHECK(group->rank >= 0);
    if (style == OOB_BLOCKING) {
        oob.allgather = exchange_at_once;
        oob.req_test  = nothing_left;
        oob.req_free  = nothing_left;
    } else if (style == OOB_BLOCKING_FREE) {
        oob.req_free = exchange_free_together;
    }
    return oob;
}

bool all_ranks_agree(const void *mine, size_t bytes)
{
    group_t group = group_all();
    uint64_t all[TEST_MAX_RANKS];
    uint64_t hash = bytes;

    for (size_t i = 0; i < bytes; i++) {
        hash = (hash ^ ((const unsigned char *)mine)[i]) * 0x100000001b3;
    }
    group_allgather(&group, &hash, all, sizeof(hash));
    return memcmp(all, all + 1, (group.size - 1) * sizeof(hash)) == 0;
}

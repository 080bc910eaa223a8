/* Slots and stamps, and the calls whose data fits in a slot.
 *
 * With p members, a brief call writes one slot and reads at most p - 1, of a cache line each up to
 * 48 bytes. Positions are read once in 16 calls, and never if all members read from all. */
#include "shm/channel_internal.h"

#include "base/hash.h"

#include <string.h>

enum {
    FROM_ROOT = 1, /* only the root sends */
    TO_ROOT   = 2, /* only the root reads */
    PERSONAL  = 4,
    GATHERS   = 8,
    VARIES    = 16,

    STAMP_NUMBER = 0xffff
};

static const uint8_t shapes[COLL_COUNT] = {
    [COLL_ALLGATHER]       = GATHERS,
    [COLL_ALLGATHERV]      = GATHERS | VARIES,
    [COLL_ALLREDUCE]       = 0,
    [COLL_ALLTOALL]        = PERSONAL | GATHERS,
    [COLL_ALLTOALLV]       = PERSONAL | GATHERS | VARIES,
    [COLL_BARRIER]         = 0,
    [COLL_BCAST]           = FROM_ROOT,
    [COLL_FANIN]           = TO_ROOT,
    [COLL_FANOUT]          = FROM_ROOT,
    [COLL_GATHER]          = TO_ROOT | GATHERS,
    [COLL_GATHERV]         = TO_ROOT | GATHERS | VARIES,
    [COLL_REDUCE]          = TO_ROOT,
    [COLL_REDUCE_SCATTER]  = PERSONAL,
    [COLL_REDUCE_SCATTERV] = PERSONAL | VARIES,
    [COLL_SCATTER]         = FROM_ROOT | PERSONAL,
    [COLL_SCATTERV]        = FROM_ROOT | PERSONAL | VARIES,
};

size_t channel_page_bytes(int size)
{
    return round_up(sizeof(channel_page_t) + channel_spare_bytes(size), _Alignof(channel_page_t));
}

void channel_page_clear(channel_page_t *page)
{
    atomic_store_explicit(&page->position, 0, memory_order_relaxed);
    /* Slots are used in order, and the pages of unused ones need not be committed. */
    for (int i = 0; (i < CHANNEL_SLOTS) &&
                    (atomic_load_explicit(&page->slots[i].stamp, memory_order_relaxed) != 0);
         i++) {
        atomic_store_explicit(&page->slots[i].stamp, 0, memory_order_relaxed);
    }
}

/* Whether a stamp is for the same call number as another, though maybe not for the same call. */
static bool stamps_coincide(uint64_t a, uint64_t b)
{
    return ((a ^ b) & STAMP_NUMBER) == 0;
}

static void refresh_passed(channel_t *channel)
{
    int64_t slowest = 0;

    for (int member = 0; member < channel->size; member++) {
        int64_t lead = channel_lead(channel, member);

        slowest = (lead < slowest) ? lead : slowest;
    }
    channel->passed = channel->calls + (uint64_t)(slowest >> POSITION_SHIFT);
}

bool channel_has_passed(channel_t *channel, uint64_t needed)
{
    if (channel->passed < needed) {
        refresh_passed(channel);
        channel->needed = needed;
    }
    return channel->passed >= needed;
}

static bool lane_is_drained(lane_user_t *user)
{
    channel_t *channel = container_of(user, channel_t, lane);

    return (channel->state == CHANNEL_IDLE) && channel_has_passed(channel, channel->calls);
}

void channel_init(channel_t *channel, channel_member_t *members, int size, int rank, uint64_t key,
                  lane_pool_t *lanes)
{
    *channel = (channel_t){.members = members,
                           .mine    = members[rank].page,
                           .size    = size,
                           .rank    = rank,
                           .history = key,
                           .culprit = -1,
                           .lane    = {.pool = lanes, .is_drained = lane_is_drained}};
    stager_init(&channel->stager, lanes->streaming);
}

void channel_cleanup(channel_t *channel)
{
    lane_release(&channel->lane);
}

static ALWAYS_INLINE void pattern_init(pattern_t *pattern, const call_t *call)
{
    unsigned shape = shapes[call->coll];
    bool is_root   = (call->rank == call->root);
    bool writes    = is_root || !(shape & FROM_ROOT);
    bool reads     = is_root || !(shape & TO_ROOT);
    size_t n_pipes = (shape & PERSONAL) ? (size_t)call->size - 1 : 1;

    pattern->sends        = writes && !(is_root && (shape & TO_ROOT));
    pattern->personal     = shape & PERSONAL;
    pattern->gathers      = shape & GATHERS;
    pattern->keeps        = writes && reads;
    pattern->varies       = shape & VARIES;
    pattern->brief        = !(shape & VARIES) && (call->src.block * n_pipes <= SLOT_DATA);
    pattern->first_source = (shape & FROM_ROOT) ? call->root : 0;
    pattern->end_source   = (shape & FROM_ROOT) ? call->root + 1 : (reads ? call->size : 0);
    pattern->first_reader = (shape & TO_ROOT) ? call->root : 0;
    pattern->end_reader   = (shape & TO_ROOT) ? call->root + 1 : call->size;
}

static ALWAYS_INLINE void brief_send(const channel_t *channel, slot_t *slot)
{
    const call_t *call = channel->call;
    size_t block       = call->src.block;

    if (!channel->pattern.sends || (block == 0)) {
        return;
    }
    if (channel->pattern.personal) {
        size_t before = (size_t)call->rank * block;

        memcpy(slot->data, call->src.base, before);
        memcpy(slot->data + before, call->src.base + before + block,
               (size_t)(call->size - call->rank - 1) * block);
    } else {
        memcpy(slot->data, call->src.base, block);
    }
}

static ALWAYS_INLINE const char *brief_input(const channel_t *channel, int source)
{
    const call_t *call = channel->call;

    if (source == channel->rank) {
        return call->src.base + (channel->pattern.personal ? (size_t)source * call->src.block : 0);
    }
    return channel_slot(channel, source)->data +
           pattern_pipe(&channel->pattern, source, channel->rank) * call->src.block;
}

static ALWAYS_INLINE ucc_status_t brief_read(const channel_t *channel)
{
    const pattern_t *pattern = &channel->pattern;
    const call_t *call       = channel->call;
    size_t block             = call->dst.block;
    const void *inputs[CHANNEL_MAX_RANKS];

    if ((block == 0) || (pattern->end_source == 0)) {
        return UCC_OK;
    }
    if (call->reducer != NULL) {
        for (int source = 0; source < channel->size; source++) {
            inputs[source] = brief_input(channel, source);
        }
        return call->reducer->kernel(call->reducer, call->dst.base, inputs, channel->size, block,
                                     call->divisor);
    }
    for (int source = pattern->first_source; source < pattern->end_source; source++) {
        char *to         = call->dst.base + (pattern->gathers ? (size_t)source * block : 0);
        const char *from = brief_input(channel, source);

        if (to != from) {
            memcpy(to, from, block);
        }
    }
    return UCC_OK;
}

static ALWAYS_INLINE ucc_status_t collect_stamps(channel_t *channel)
{
    const pattern_t *pattern = &channel->pattern;

    for (int source = channel->next_source; source < pattern->end_source; source++) {
        uint64_t stamp;

        if (source == channel->rank) {
            continue;
        }
        stamp = atomic_load_explicit(&channel_slot(channel, source)->stamp, memory_order_acquire);
        if (stamp != channel->stamp) {
            channel->next_source = source;
            if (likely(!stamps_coincide(stamp, channel->stamp))) {
                return UCC_INPROGRESS;
            }
            channel->culprit = source;
            return UCC_ERR_INVALID_PARAM;
        }
    }
    if (pattern->end_source - pattern->first_source + !pattern->keeps == channel->size) {
        channel->passed = channel->calls; /* every other member has begun this call */
    }
    return UCC_OK;
}

ucc_status_t channel_collect_stamps(channel_t *channel)
{
    return collect_stamps(channel);
}

/* Members that only ever send never read a stamp, so they compare some whenever the slots fill. */
static NOINLINE ucc_status_t await_slot(channel_t *channel)
{
    if (!channel_has_passed(channel, channel->calls - CHANNEL_SLOTS + 1)) {
        return UCC_INPROGRESS;
    }
    return channel_finds_disagreement(channel) ? UCC_ERR_INVALID_PARAM : UCC_OK;
}

static ALWAYS_INLINE ucc_status_t publish(channel_t *channel)
{
    slot_t *slot = channel_own_slot(channel);

    if (unlikely(channel->calls - channel->passed >= CHANNEL_SLOTS)) {
        ucc_status_t status = await_slot(channel);

        if (status != UCC_OK) {
            return status;
        }
    }
    channel->lane_marks[channel->calls % CHANNEL_SLOTS] = channel->lane.head;
    if (likely(channel->pattern.brief)) {
        brief_send(channel, slot);
    } else if (!stream_open(channel)) {
        return UCC_INPROGRESS;
    }
    atomic_store_explicit(&slot->stamp, channel->stamp, memory_order_release);
    channel->state = CHANNEL_STAMPS;
    channel->moved = true;
    return UCC_OK;
}

static ALWAYS_INLINE ucc_status_t advance(channel_t *channel)
{
    ucc_status_t status;

    if (channel->state == CHANNEL_ROOM) {
        status = publish(channel);
        if (unlikely(status != UCC_OK)) {
            return status;
        }
    }
    if (likely(channel->pattern.brief)) {
        status = collect_stamps(channel);
        if (status == UCC_OK) {
            status = brief_read(channel);
        }
    } else {
        status = stream_progress(channel);
    }
    if (status == UCC_OK) {
        channel->calls++;
        channel->state = CHANNEL_IDLE;
        channel->moved = true;
        atomic_store_explicit(&channel->mine->position, position_of(channel->calls, 0),
                              memory_order_release);
    }
    return status;
}

ucc_status_t channel_start(channel_t *channel, const call_t *call, uint64_t signature)
{
    channel->call    = call;
    channel->history = hash_add(channel->history, signature);
    channel->stamp   = (channel->history << 16) | ((channel->calls + 1) & STAMP_NUMBER);
    channel->state   = CHANNEL_ROOM;
    pattern_init(&channel->pattern, call);
    channel->next_source = channel->pattern.first_source;
    return advance(channel);
}

ucc_status_t channel_progress(channel_t *channel)
{
    return advance(channel);
}

bool channel_awaits(const channel_t *channel, int member)
{
    const pattern_t *pattern = &channel->pattern;

    if ((member == channel->rank) || (channel->state == CHANNEL_IDLE)) {
        return false;
    }
    if (channel->state == CHANNEL_ROOM) {
        return (channel_lead(channel, member) >> POSITION_SHIFT) <
               (int64_t)(channel->needed - channel->calls);
    }
    if ((member >= pattern->first_source) && (member < pattern->end_source) &&
        (atomic_load_explicit(&channel_slot(channel, member)->stamp, memory_order_acquire) !=
         channel->stamp)) {
        return true;
    }
    return !pattern->brief && stream_awaits(channel, member);
}

/* A stamp hashes all calls before it, so the last call that both have stamped speaks for all. */
bool channel_finds_disagreement(channel_t *channel)
{
    uint64_t stamped = channel->calls + (channel->state > CHANNEL_ROOM);

    for (int member = 0; member < channel->size; member++) {
        for (uint64_t age = 1; age <= min_size(stamped, CHANNEL_SLOTS); age++) {
            size_t i = (stamped - age) % CHANNEL_SLOTS;
            uint64_t mine =
                atomic_load_explicit(&channel->mine->slots[i].stamp, memory_order_relaxed);
            uint64_t theirs = atomic_load_explicit(&channel->members[member].page->slots[i].stamp,
                                                   memory_order_acquire);

            if (mine == theirs) {
                break;
            }
            if (stamps_coincide(mine, theirs)) {
                channel->culprit = member;
                return true;
            }
        }
    }
    return false;
}

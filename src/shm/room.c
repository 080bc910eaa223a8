/* Where a writer puts data that does not fit its slot, and with which kind of store. */
#include "shm/channel_internal.h"

enum {
    /* So that a call can start while the last is being read. A smaller one is slower: its lines are
     * still in the reader's L2 when the writer comes round again. */
    MAX_REGION = LANE_BYTES / 2,
    RECLAIMED  = 4 * KIB, /* the largest region that is worth fetching ahead */
    /* After such a region. A reader's prefetcher runs on past its end, and would take the lines
     * of the next one from the writer again. */
    GAP = KIB
};

size_t room_find(channel_t *channel)
{
    return lane_acquire(&channel->lane) ? MAX_REGION : channel_spare_bytes(channel->size);
}

/* The next `bytes` of the lane, once the calls that used them before have been read. */
static char *claim_lane(channel_t *channel, size_t bytes)
{
    lane_user_t *lane = &channel->lane;
    uint64_t start    = lane->head;
    uint64_t needed   = channel->passed;

    if (start % LANE_BYTES + bytes > LANE_BYTES) {
        start = round_up(start, LANE_BYTES);
    }
    while ((needed < channel->calls) &&
           (start + bytes - channel->lane_marks[needed % CHANNEL_SLOTS] > LANE_BYTES)) {
        needed++;
    }
    if (!channel_has_passed(channel, needed)) {
        return NULL;
    }
    lane->head = start + round_up(bytes, 2 * (size_t)CACHE_LINE) + ((bytes <= RECLAIMED) ? GAP : 0);
    return lane->base + start % LANE_BYTES;
}

char *room_claim(channel_t *channel, size_t bytes)
{
    if (channel->lane.base != NULL) {
        return claim_lane(channel, bytes);
    }
    return channel_has_passed(channel, channel->calls) ? channel->mine->spare : NULL;
}

static NOINLINE void measure_distance(channel_t *channel)
{
    const pattern_t *pattern = &channel->pattern;
    stager_t *stager         = &channel->stager;
    channel_member_t *reader;

    do {
        stager->reader = (stager->reader + 1 >= pattern->end_reader) ? pattern->first_reader
                                                                     : stager->reader + 1;
    } while ((stager->reader == channel->rank) || (stager->reader < pattern->first_reader));
    reader = &channel->members[stager->reader];
    stager_measure(stager, &reader->page->beacon, &reader->distance);
}

void room_note_chunk(channel_t *channel)
{
    size_t n_pipes = channel->pattern.brief ? 1 : channel_pipe_count(channel);

    if (unlikely(stager_is_curious(&channel->stager, n_pipes))) {
        measure_distance(channel);
    }
}

void room_reclaim_next(const channel_t *channel, size_t bytes)
{
    const lane_user_t *lane = &channel->lane;

    if ((bytes <= RECLAIMED) && (lane->base != NULL) &&
        !stager_streams(&channel->stager, NULL, bytes)) {
        for (size_t at = 0; at < bytes; at += CACHE_LINE) {
            cpu_prefetch_for_write(lane->base + (lane->head + at) % LANE_BYTES);
        }
    }
}

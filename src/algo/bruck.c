/* Bruck's alltoall, for small blocks. A block that must travel i ranks onward sits in slot i, and
 * makes one hop for each bit of i. Round j moves all slots that have bit j, as one message.
 *
 * ceil(log2 p) rounds of up to p / 2 blocks each, and scratch for 2 * p blocks. */
#include "algo/generators.h"

/* Copies every second run of slots into the message, or back. Returns the message's length. */
static size_t move_slots(sched_t *sched, span_t slots, size_t run, char *message, bool pack)
{
    size_t length = 0;

    for (size_t offset = run; offset < slots.bytes; offset += 2 * run) {
        span_t part = span_part(slots, offset, run);

        if (pack) {
            sched_copy(sched, (span_t){message + length, part.bytes}, part.at);
        } else {
            sched_copy(sched, part, message + length);
        }
        length += part.bytes;
    }
    return length;
}

void bruck_alltoall(sched_t *sched, const call_t *call, int radix)
{
    size_t block = call->src.block;
    size_t total = (size_t)call->size * block;
    size_t ahead = (size_t)(call->size - call->rank) * block;
    span_t slots = {sched_scratch(sched, total), total};
    char *out    = sched_scratch(sched, total / 2);
    char *in     = sched_scratch(sched, total / 2);

    (void)radix;
    sched_copy(sched, span_part(slots, 0, ahead), layout_block(&call->src, call->rank).at);
    sched_copy(sched, span_part(slots, ahead, SIZE_MAX), call->src.base);
    for (size_t hop = 1; hop < (size_t)call->size; hop *= 2) {
        size_t length = move_slots(sched, slots, hop * block, out, true);

        sched_send(sched, rank_plus(call->rank, (int)hop, call->size), (span_t){out, length});
        sched_recv(sched, rank_plus(call->rank, -(int)hop, call->size), (span_t){in, length});
        sched_wait(sched);
        move_slots(sched, slots, hop * block, in, false);
    }
    for (int i = 0; i < call->size; i++) {
        sched_copy(sched, layout_block(&call->dst, rank_plus(call->rank, -i, call->size)),
                   span_part(slots, (size_t)i * block, block).at);
    }
}

cost_t bruck_cost(int size, size_t bytes, int radix)
{
    size_t rounds = ceil_log2(size);
    size_t moved  = rounds * (size_t)(size / 2) * bytes;
    size_t held   = 2 * (size_t)size * bytes;

    (void)radix;
    return (cost_t){.rounds   = rounds,
                    .messages = rounds,
                    .bytes    = moved,
                    .touched  = 2 * moved + held,
                    .scratch  = held};
}

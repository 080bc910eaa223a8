/* The reader's end of a stream.
 *
 * Between distant cores a chunk is written at the speed of memory's bandwidth, and read at that of
 * its latency. The two overlap if they take turns in small pieces: ask for the next piece of the
 * input, write a piece of the pipes, and then read the piece that was asked for a turn ago. */
#include "shm/pipes.h"

#include "reduce/copy.h"

enum { PIECE = KIB };

/* In a v call, what `source` says that it sends to this member. */
static size_t length_from(const channel_t *channel, int source)
{
    const char *lengths = channel_region_of(channel, source) - pipe_lengths_bytes(channel);

    return ((const uint64_t *)lengths)[pattern_pipe(&channel->pattern, source, channel->rank)];
}

ucc_status_t drain_check_lengths(channel_t *channel)
{
    const pattern_t *pattern = &channel->pattern;

    for (int source = pattern->first_source; source < pattern->end_source; source++) {
        size_t expected = pattern_block_from(pattern, channel->call, source).bytes;
        size_t sent     = (source == channel->rank) ? expected : length_from(channel, source);

        if (sent != expected) {
            channel->culprit        = source;
            channel->bytes_sent     = sent;
            channel->bytes_expected = expected;
            return UCC_ERR_INVALID_PARAM;
        }
    }
    return UCC_OK;
}

bool drain_whole(const channel_t *channel)
{
    const pattern_t *pattern = &channel->pattern;

    for (int source = pattern->first_source; source < pattern->end_source; source++) {
        span_t block       = pattern_block_from(pattern, channel->call, source);
        const slot_t *slot = channel_slot(channel, source);
        size_t pipe        = pattern_pipe(pattern, source, channel->rank);
        const char *from;

        if (source == channel->rank) {
            from = pattern_block_for(pattern, channel->call, source).at;
        } else if ((atomic_load_explicit(&slot->produced, memory_order_acquire) == EVERYTHING) &&
                   (block.bytes <= slot->window) &&
                   (!pattern->varies || (length_from(channel, source) == block.bytes))) {
            from = channel_region_of(channel, source) + pipe * slot->window;
        } else {
            return false;
        }
        if (from != block.at) {
            copy_short(block.at, from, block.bytes);
        }
    }
    return true;
}

size_t drain_readable(const channel_t *channel)
{
    const stream_t *stream = &channel->stream;
    size_t bytes           = min_size(stream->chunk, stream->to_read - stream->read);

    if (stream->sent < stream->to_send) {
        /* In place, the result overwrites what is still to be sent. */
        bytes = min_size(bytes, stream->sent - stream->read);
    }
    for (int source = channel->pattern.first_source;
         (source < channel->pattern.end_source) && (bytes > 0); source++) {
        slot_t *slot = channel_slot(channel, source);

        if ((source != channel->rank) &&
            (pattern_block_from(&channel->pattern, channel->call, source).bytes > stream->read)) {
            size_t produced = atomic_load_explicit(&slot->produced, memory_order_acquire);

            bytes = min_size(bytes, produced - stream->read);
            bytes = min_size(bytes, slot->window - pipe_wrap(stream->read, slot->window));
        }
    }
    return bytes;
}

static const char *input_from(const channel_t *channel, int source)
{
    const pattern_t *pattern = &channel->pattern;
    size_t window;

    if (source == channel->rank) {
        return pattern_block_for(pattern, channel->call, source).at + channel->stream.read;
    }
    window = channel_slot(channel, source)->window;
    return channel_region_of(channel, source) +
           pattern_pipe(pattern, source, channel->rank) * window +
           pipe_wrap(channel->stream.read, window);
}

/* Asks for the piece of each remote input that lies `ahead` bytes on, and writes one of its own. */
static void take_turn(channel_t *channel, const void *const *inputs, size_t ahead, fill_t *fill)
{
    for (int source = channel->pattern.first_source; source < channel->pattern.end_source;
         source++) {
        if ((source != channel->rank) && (inputs[source] != NULL)) {
            /* As a loop, this sets off the CPU's own prefetcher too. Unrolled, it is a fifth
             * slower. */
#pragma GCC unroll 1
            for (size_t at = 0; at < PIECE; at += CACHE_LINE) {
                __builtin_prefetch((const char *)inputs[source] + ahead + at);
            }
        }
    }
    fill_some(channel, fill, PIECE * channel_pipe_count(channel));
}

static ucc_status_t reduce_chunk(channel_t *channel, size_t bytes, fill_t *fill)
{
    const call_t *call       = channel->call;
    const reducer_t *reducer = call->reducer;
    char *result             = call->dst.base + channel->stream.read;
    bool bypasses            = channel->stream.bypasses_cache;
    bool interleaves         = drain_interleaves(channel);
    ucc_status_t status      = UCC_OK;
    const void *inputs[CHANNEL_MAX_RANKS];
    _Alignas(CACHE_LINE) char bounce[PIECE];

    for (int source = 0; source < channel->size; source++) {
        inputs[source] = input_from(channel, source);
    }
    if (!bypasses && !interleaves) {
        return reducer->kernel(reducer, result, inputs, channel->size, bytes, call->divisor);
    }
    for (size_t done = 0, piece; (done < bytes) && (status == UCC_OK); done += piece) {
        /* Pieces end on the result's cache lines, since only whole lines can be streamed. */
        size_t to_line = PIECE - (uintptr_t)(result + done) % CACHE_LINE;

        piece = min_size(to_line - to_line % reducer->element, bytes - done);
        if (interleaves) {
            take_turn(channel, inputs, piece, fill);
        }
        status = reducer->kernel(reducer, bypasses ? bounce : result + done, inputs, channel->size,
                                 piece, call->divisor);
        if (bypasses) {
            copy_streaming(result + done, bounce, piece);
        }
        for (int source = 0; source < channel->size; source++) {
            inputs[source] = (const char *)inputs[source] + piece;
        }
    }
    return status;
}

/* Copies about [done, done + piece) of a source's chunk. The cuts move back to the result's cache
 * lines, which differ from block to block. */
static void copy_piece(const stream_t *stream, span_t to, const char *from, size_t done,
                       size_t piece)
{
    size_t skew  = (uintptr_t)to.at % CACHE_LINE;
    size_t begin = (done == 0) ? 0 : done - skew;
    size_t end   = (done + piece < to.bytes) ? done + piece - skew : to.bytes;

    if (done < to.bytes) {
        (stream->bypasses_cache ? copy_streaming : copy_plain)(to.at + begin, from + begin,
                                                               end - begin);
    }
}

static void copy_chunk(channel_t *channel, size_t bytes, fill_t *fill)
{
    const pattern_t *pattern = &channel->pattern;
    const stream_t *stream   = &channel->stream;
    bool interleaves         = drain_interleaves(channel);
    size_t piece             = interleaves ? PIECE : bytes;
    const void *inputs[CHANNEL_MAX_RANKS]; /* NULL where there is nothing to copy */

    for (int source = pattern->first_source; source < pattern->end_source; source++) {
        span_t block     = pattern_block_from(pattern, channel->call, source);
        const char *from = (block.bytes > stream->read) ? input_from(channel, source) : NULL;

        inputs[source] = ((from == NULL) || (from == block.at + stream->read)) ? NULL : from;
    }
    for (size_t done = 0; done < bytes; done += piece) {
        if (interleaves) {
            take_turn(channel, inputs, done + piece, fill);
        }
        for (int source = pattern->first_source; source < pattern->end_source; source++) {
            span_t block = pattern_block_from(pattern, channel->call, source);

            if (inputs[source] != NULL) {
                copy_piece(
                    stream,
                    (span_t){block.at + stream->read, block_clip(block, stream->read, bytes)},
                    inputs[source], done, piece);
            }
        }
    }
}

ucc_status_t drain_chunk(channel_t *channel, size_t bytes, fill_t *fill)
{
    if (channel->call->reducer != NULL) {
        return reduce_chunk(channel, bytes, fill);
    }
    copy_chunk(channel, bytes, fill);
    return UCC_OK;
}

/* Calls of any size, streamed through pipes.
 *
 * A writer cuts a region of its own memory into one circular pipe per reader, or a single pipe if
 * all get the same block, and fills them abreast: `produced` says that every block is in its pipe
 * up to that offset. A reader drains its pipes abreast too, copying or reducing straight out of
 * them, and its position says up to which offset.
 *
 *      writer's blocks      its region          readers
 *      [0 .......... ]  ->  [ window ]  ->  0   reads offsets below every source's `produced`
 *      [2 ...... ]      ->  [ window ]  ->  2
 *                 writes offsets below every reader's position + window
 *
 * Writers choose their windows alone, so nothing is negotiated. There is no deadlock: all pipes of
 * the reader with the lowest position have room at that position, so it can always advance. */
#include "shm/channel_internal.h"

#include "reduce/copy.h"

#define EVERYTHING ((size_t)position_of(1, 0) - 1)

enum {
    CHUNK     = 32 * KIB, /* over all pipes: staged and read while it is in the L1 or L2 */
    MIN_CHUNK = 16 * KIB, /* of one pipe: shorter runs defeat the prefetcher */
    SMALL_UNIT =
        16, /* in a slot, pipes are packed so that a few bytes share the line of the stamp */
    BOUNCE = 2 * KIB, /* a reduced piece, on its way past the caches */

    POLLS_A_TURN   = 16, /* what a fruitless turn of stream_progress() costs */
    CHUNKS_AT_ONCE = 16  /* then other requests get their turn */
};

static span_t block_of_pipe(const channel_t *channel, size_t pipe)
{
    return pattern_block_for(&channel->pattern, channel->call,
                             (int)pipe + ((int)pipe >= channel->rank));
}

/* In v calls each block's length lies just before the pipes, for readers to check. */
static size_t lengths_bytes(const channel_t *channel)
{
    return channel->pattern.varies ? channel_pipe_count(channel) * sizeof(uint64_t) : 0;
}

/* Windows and chunks hold whole elements, and whole cache lines where that is possible. */
static size_t round_down_to_units(const call_t *call, size_t bytes)
{
    size_t element = (call->reducer == NULL) ? 1 : call->reducer->element;

    if ((element <= CACHE_LINE) && ((element & (element - 1)) == 0)) {
        return bytes & ~(size_t)(CACHE_LINE - 1);
    }
    return bytes - bytes % element;
}

static void measure_blocks(channel_t *channel)
{
    const pattern_t *pattern = &channel->pattern;
    stream_t *stream         = &channel->stream;
    size_t result            = 0;

    stream->to_send = 0;
    stream->to_read = 0;
    for (size_t pipe = 0; pattern->sends && (pipe < channel_pipe_count(channel)); pipe++) {
        stream->to_send = max_size(stream->to_send, block_of_pipe(channel, pipe).bytes);
    }
    for (int source = pattern->first_source; source < pattern->end_source; source++) {
        size_t bytes = pattern_block_from(pattern, channel->call, source).bytes;

        stream->to_read = max_size(stream->to_read, bytes);
        result          = pattern->gathers ? result + bytes : bytes;
    }
    /* A result that the caches cannot hold is better not read into them just to be overwritten. In
     * place it has been read anyway. */
    stream->bypasses_cache =
        (result >= channel->cache_share) && !channel->call->in_place &&
        ((channel->call->reducer == NULL) ||
         (channel->call->dst.base != pattern_block_for(pattern, channel->call, channel->rank).at));
}

/* Sets the window, and returns the first pipe or NULL. */
static char *claim_pipes(channel_t *channel)
{
    stream_t *stream = &channel->stream;
    size_t n_pipes   = channel_pipe_count(channel);
    size_t lengths   = round_up(lengths_bytes(channel), SMALL_UNIT);
    slot_t *slot     = channel_own_slot(channel);
    char *region;
    size_t room;

    stream->window = round_up(stream->to_send, SMALL_UNIT);
    if (lengths + n_pipes * stream->window <= sizeof(slot->small_region)) {
        return slot->small_region + lengths;
    }
    lengths        = round_up(lengths, CACHE_LINE);
    stream->window = round_up(stream->window, CACHE_LINE);
    room           = room_find(channel);
    if (lengths + n_pipes * stream->window > room) {
        stream->window = round_down_to_units(channel->call, (room - lengths) / n_pipes);
    }
    region = room_claim(channel, lengths + n_pipes * stream->window);
    return (region == NULL) ? NULL : region + lengths;
}

static size_t slowest_reader(const channel_t *channel)
{
    int64_t slowest = EVERYTHING;

    for (int reader = channel->pattern.first_reader; reader < channel->pattern.end_reader;
         reader++) {
        if (reader != channel->rank) {
            int64_t lead = channel_lead(channel, reader);

            slowest = (lead < slowest) ? lead : slowest;
        }
    }
    return (slowest < 0) ? 0 : (size_t)slowest;
}

static size_t wrap(size_t offset, size_t window)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): only an empty pipe has no window */
    return (offset < window) ? offset : offset % window;
}

/* The part of a block that lies in [offset, offset + bytes). */
static size_t clip(span_t block, size_t offset, size_t bytes)
{
    return (block.bytes > offset) ? min_size(bytes, block.bytes - offset) : 0;
}

static void fill_pipes(channel_t *channel, size_t at, size_t bytes)
{
    const stream_t *stream = &channel->stream;
    bool streams           = room_wants_streaming(channel, bytes * channel_pipe_count(channel));

    for (size_t pipe = 0; pipe < channel_pipe_count(channel); pipe++) {
        span_t block = block_of_pipe(channel, pipe);
        size_t part  = clip(block, stream->sent, bytes);

        if (part > 0) {
            (streams ? copy_streaming : copy_plain)(stream->pipes + pipe * stream->window + at,
                                                    block.at + stream->sent, part);
        }
    }
    if (streams) {
        copy_streaming_fence();
    }
}

static bool send_chunk(channel_t *channel)
{
    stream_t *stream = &channel->stream;
    size_t at, bytes;

    if (stream->sent == stream->to_send) {
        return false;
    }
    at    = wrap(stream->sent, stream->window);
    bytes = min_size(min_size(stream->chunk, stream->window - at), stream->to_send - stream->sent);
    if (stream->sent + bytes > stream->may_send) {
        stream->may_send = slowest_reader(channel) + stream->window;
        bytes            = min_size(bytes, stream->may_send - stream->sent);
        if (bytes == 0) {
            return false;
        }
    }
    fill_pipes(channel, at, bytes);
    stream->sent += bytes;
    atomic_store_explicit(&channel_own_slot(channel)->produced,
                          (stream->sent == stream->to_send) ? EVERYTHING : stream->sent,
                          memory_order_release);
    return true;
}

bool stream_open(channel_t *channel)
{
    stream_t *stream = &channel->stream;
    slot_t *slot     = channel_own_slot(channel);
    uint64_t *lengths;

    measure_blocks(channel);
    stream->sent  = 0;
    stream->read  = 0;
    stream->chunk = round_down_to_units(
        channel->call,
        (channel->size == 2) ? CHUNK : max_size(CHUNK / channel_pipe_count(channel), MIN_CHUNK));
    if (!channel->pattern.sends) {
        return true;
    }
    stream->pipes = claim_pipes(channel);
    if (stream->pipes == NULL) {
        return false;
    }
    lengths = (uint64_t *)(stream->pipes - lengths_bytes(channel));
    for (size_t pipe = 0; channel->pattern.varies && (pipe < channel_pipe_count(channel)); pipe++) {
        lengths[pipe] = block_of_pipe(channel, pipe).bytes;
    }
    stream->may_send = stream->window;
    if (!send_chunk(channel)) {
        atomic_store_explicit(&slot->produced, EVERYTHING, memory_order_relaxed);
    }
    channel_set_region(channel, stream->pipes);
    slot->window = (uint32_t)stream->window;
    return true;
}

static ucc_status_t check_lengths(channel_t *channel)
{
    const pattern_t *pattern = &channel->pattern;

    for (int source = pattern->first_source; source < pattern->end_source; source++) {
        size_t expected = pattern_block_from(pattern, channel->call, source).bytes;
        size_t pipe     = pattern_pipe(pattern, source, channel->rank);
        size_t sent;

        if (source == channel->rank) {
            continue;
        }
        sent =
            ((const uint64_t *)(channel_region_of(channel, source) - lengths_bytes(channel)))[pipe];
        if (sent != expected) {
            channel->culprit        = source;
            channel->bytes_sent     = sent;
            channel->bytes_expected = expected;
            return UCC_ERR_INVALID_PARAM;
        }
    }
    return UCC_OK;
}

/* How much can be read in one piece from every source. */
static size_t readable(const channel_t *channel)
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
            bytes = min_size(bytes, slot->window - wrap(stream->read, slot->window));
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
           wrap(channel->stream.read, window);
}

static ucc_status_t reduce_chunk(const channel_t *channel, size_t bytes)
{
    const call_t *call       = channel->call;
    const reducer_t *reducer = call->reducer;
    char *result             = call->dst.base + channel->stream.read;
    ucc_status_t status      = UCC_OK;
    const void *inputs[CHANNEL_MAX_RANKS];
    _Alignas(CACHE_LINE) char bounce[BOUNCE];

    for (int source = 0; source < channel->size; source++) {
        inputs[source] = input_from(channel, source);
    }
    if (!channel->stream.bypasses_cache) {
        return reducer->kernel(reducer, result, inputs, channel->size, bytes, call->divisor);
    }
    for (size_t done = 0, piece; (done < bytes) && (status == UCC_OK); done += piece) {
        /* Pieces end on the result's cache lines, since only whole lines can be streamed. */
        size_t to_line = BOUNCE - (uintptr_t)(result + done) % CACHE_LINE;

        piece  = min_size(to_line - to_line % reducer->element, bytes - done);
        status = reducer->kernel(reducer, bounce, inputs, channel->size, piece, call->divisor);
        copy_streaming(result + done, bounce, piece);
        for (int source = 0; source < channel->size; source++) {
            inputs[source] = (const char *)inputs[source] + piece;
        }
    }
    return status;
}

static ucc_status_t copy_chunk(const channel_t *channel, size_t bytes)
{
    const pattern_t *pattern = &channel->pattern;
    const stream_t *stream   = &channel->stream;

    for (int source = pattern->first_source; source < pattern->end_source; source++) {
        span_t block     = pattern_block_from(pattern, channel->call, source);
        size_t part      = clip(block, stream->read, bytes);
        const char *from = (part > 0) ? input_from(channel, source) : NULL;

        if ((part > 0) && (from != block.at + stream->read)) {
            (stream->bypasses_cache ? copy_streaming : copy_plain)(block.at + stream->read, from,
                                                                   part);
        }
    }
    return UCC_OK;
}

static void announce_read(const channel_t *channel)
{
    const stream_t *stream = &channel->stream;
    size_t read            = (stream->read == stream->to_read) ? EVERYTHING : stream->read;

    atomic_store_explicit(&channel->mine->position, position_of(channel->calls, read),
                          memory_order_release);
    channel_light_beacon(channel, stream->read);
}

static ucc_status_t close_stream(const channel_t *channel, ucc_status_t status)
{
    if (channel->stream.bypasses_cache) {
        copy_streaming_fence();
    }
    room_reclaim_next(channel, channel->stream.to_send * channel_pipe_count(channel));
    return status;
}

static ucc_status_t meet_sources(channel_t *channel)
{
    ucc_status_t status = channel_collect_stamps(channel);

    if ((status == UCC_OK) && channel->pattern.varies) {
        status = check_lengths(channel);
    }
    if (status == UCC_OK) {
        channel->state = CHANNEL_STREAMS;
        if (channel->stream.to_read == 0) {
            announce_read(channel);
            channel->moved = true;
        }
    }
    return status;
}

ucc_status_t stream_progress(channel_t *channel, unsigned polls)
{
    stream_t *stream = &channel->stream;

    unsigned patience = polls / POLLS_A_TURN;

    for (int chunks = 0; chunks < CHUNKS_AT_ONCE;) {
        bool sent           = send_chunk(channel);
        ucc_status_t status = (channel->state == CHANNEL_STAMPS) ? meet_sources(channel) : UCC_OK;
        size_t bytes        = (status == UCC_OK) ? readable(channel) : 0;

        if (bytes > 0) {
            status = (channel->call->reducer != NULL) ? reduce_chunk(channel, bytes)
                                                      : copy_chunk(channel, bytes);
            stream->read += bytes;
            announce_read(channel);
        }
        if ((status < 0) || ((status == UCC_OK) && (stream->sent == stream->to_send) &&
                             (stream->read == stream->to_read))) {
            return close_stream(channel, status);
        }
        if (sent || (bytes > 0)) {
            channel->moved = true;
            chunks++;
        } else if (patience-- == 0) {
            break;
        }
    }
    if (stream->bypasses_cache) {
        copy_streaming_fence(); /* the call may end on another core, whose fence is of no use */
    }
    return UCC_INPROGRESS;
}

bool stream_awaits(const channel_t *channel, int member)
{
    const pattern_t *pattern = &channel->pattern;
    const stream_t *stream   = &channel->stream;

    if ((stream->sent < stream->to_send) && (member >= pattern->first_reader) &&
        (member < pattern->end_reader) &&
        (channel_lead(channel, member) <= (int64_t)stream->sent - (int64_t)stream->window)) {
        return true;
    }
    return (channel->state == CHANNEL_STREAMS) && (member >= pattern->first_source) &&
           (member < pattern->end_source) &&
           (atomic_load_explicit(&channel_slot(channel, member)->produced, memory_order_acquire) <=
            stream->read);
}

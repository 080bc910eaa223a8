/* A call in segments: the same piece of every block makes a smaller call of the same kind. While
 * one runs on the host, the GPU fetches the next and stores the last. In place is safe, since a
 * segment writes only the pieces that it has read. */
#include "core/staging.h"

#include "core/gpu.h"

/* In a large team a segment grows, rather than its pieces shrinking to nothing. */
enum { MOST_PIECES = 16 };

static size_t side_bytes(const call_t *call, const segments_t *segments, unsigned side)
{
    return round_up((size_t)staging_blocks(call, side) * segments->piece, CACHE_LINE);
}

/* The stand-in for one side of a segment. */
static layout_t segment_side(const call_t *call, const segments_t *segments, size_t index,
                             unsigned side)
{
    size_t src = side_bytes(call, segments, STAGING_SRC);
    char *pair = segments->memory + (index % 2) * (src + side_bytes(call, segments, STAGING_DST));
    layout_t layout = {.block =
                           min_size(segments->piece, call->src.block - index * segments->piece)};

    if (call->coll == COLL_BCAST) {
        layout.base = pair;
    } else if (staging_blocks(call, side) > 0) {
        layout.base = (side == STAGING_SRC) ? pair : pair + src;
    }
    return layout;
}

/* Past the last segment, a haul that is never queued. */
static haul_t segment_haul(const call_t *call, const segments_t *segments, size_t index,
                           unsigned side)
{
    return (haul_t){.user      = (side == STAGING_SRC) ? call->src : call->dst,
                    .host      = segment_side(call, segments, index, side),
                    .offset    = index * segments->piece,
                    .n_blocks  = staging_moved_blocks(call, side),
                    .is_up     = (side == STAGING_DST),
                    .on_device = (segments->on_device & side) != 0};
}

ucc_status_t segments_start(request_t *request, segments_t *segments)
{
    const call_t *call = &request->call;
    size_t element     = (call->reducer != NULL) ? call->reducer->element : CACHE_LINE;
    bool is_cut     = call_has_block_per_rank(call, false) || call_has_block_per_rank(call, true);
    size_t n_pieces = is_cut ? min_size((size_t)call->size, MOST_PIECES) : 1;

    segments->piece   = round_up(request->team->context->options.cuda_segment / n_pieces, element);
    segments->count   = (call->src.block + segments->piece - 1) / segments->piece;
    segments->fetched = segments->ran = segments->stored = 0;
    if (segments->memory == NULL) {
        segments->memory = request_alloc(request, 2 * (side_bytes(call, segments, STAGING_SRC) +
                                                       side_bytes(call, segments, STAGING_DST)));
    }
    if (segments->memory == NULL) {
        return UCC_ERR_NO_MEMORY;
    }
    segments->fetch = segment_haul(call, segments, 0, STAGING_SRC);
    segments->store = segment_haul(call, segments, 0, STAGING_DST);
    return UCC_OK;
}

/* Each of the three steps returns UCC_OK when it has finished a segment. */

static ucc_status_t fetch(request_t *request, segments_t *segments)
{
    ucc_status_t status;

    if ((segments->fetched == segments->count) || (segments->fetched == segments->ran + 2)) {
        return UCC_INPROGRESS;
    }
    status = haul_queue(request, &segments->fetch);
    if (status == UCC_OK) {
        segments->marks[segments->fetched++ % 2] =
            (segments->fetch.on_device && (segments->fetch.n_blocks > 0)) ? request->gpu_mark : 0;
        segments->fetch = segment_haul(&request->call, segments, segments->fetched, STAGING_SRC);
    }
    return status;
}

static ucc_status_t run(request_t *request, segments_t *segments, errand_t *errand)
{
    size_t index = segments->ran;
    ucc_status_t status;

    if ((index == segments->fetched) || (index == segments->stored + 2)) {
        return UCC_INPROGRESS;
    }
    if (!errand->running) {
        status = gpu_await(request, segments->marks[index % 2]);
        if (status != UCC_OK) {
            return status;
        }
        errand->call          = request->call;
        errand->call.src      = segment_side(&request->call, segments, index, STAGING_SRC);
        errand->call.dst      = segment_side(&request->call, segments, index, STAGING_DST);
        errand->call.in_place = false;
    }
    status = errand_run(request, errand);
    segments->ran += (status == UCC_OK);
    return status;
}

static ucc_status_t store(request_t *request, segments_t *segments)
{
    ucc_status_t status;

    if (segments->stored == segments->ran) {
        return UCC_INPROGRESS;
    }
    status = haul_queue(request, &segments->store);
    if (status == UCC_OK) {
        segments->store = segment_haul(&request->call, segments, ++segments->stored, STAGING_DST);
    }
    return status;
}

ucc_status_t segments_progress(request_t *request, segments_t *segments, errand_t *errand)
{
    for (bool moved = true; moved && (segments->stored < segments->count);) {
        ucc_status_t fetched = fetch(request, segments);
        ucc_status_t ran     = (fetched < 0) ? fetched : run(request, segments, errand);
        ucc_status_t stored  = (ran < 0) ? ran : store(request, segments);

        if (stored < 0) {
            return stored;
        }
        moved = (fetched == UCC_OK) || (ran == UCC_OK) || (stored == UCC_OK);
        request->exec.moved |= moved;
    }
    return (segments->stored < segments->count) ? UCC_INPROGRESS
                                                : gpu_await(request, request->gpu_mark);
}

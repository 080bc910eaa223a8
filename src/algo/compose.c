/*                     up, in the row             inner, in a column   down, in the row
 *   allreduce         reduce                     allreduce            bcast
 *     long            reduce-scatter             allreduce            allgather
 *   reduce            reduce, or reduce-scatter  reduce               gather, in the root's row
 *   bcast             bcast, in the root's row   bcast                bcast, or allgather
 *   allgather(v)      gather                     allgatherv           bcast
 *   reduce_scatter(v) reduce                     reduce_scatterv      scatter
 *   barrier           fanin                      barrier              fanout
 *   fanin             fanin                      fanin                fanin, in the root's row
 *   fanout            fanout, in the root's row  fanout               fanout
 *
 * Long vectors are cut into a slice for each column; everything else goes through column 0. Either
 * way the columns together carry one rank's traffic for each row. */
#include "algo/compose.h"

#include "algo/cut.h"
#include "algo/phases.h"

/* A further column is worth its messages if every slice stays this long. */
#define MIN_SLICE_BYTES (16 * KIB)

static bool is_alone(const stage_t *stage)
{
    return stage->row.size == 1;
}

static bool leads(const stage_t *stage)
{
    return stage->row.rank == 0;
}

/* A call in the row, as yet without data. */
static call_t row_call(const stage_t *stage, coll_t coll, int root)
{
    return (call_t){
        .coll = coll, .rank = stage->row.rank, .size = stage->row.size, .root = root, .divisor = 1};
}

static void run_in_row(const stage_t *stage, const call_t *call)
{
    if (!is_alone(stage)) {
        phases_plan(stage->sched, stage->level->channel, call);
    }
}

static void signal_row(const stage_t *stage, coll_t coll, int root)
{
    call_t call = row_call(stage, coll, root);

    run_in_row(stage, &call);
}

/* A bcast, or for a fanout the same without data. */
static void bcast_in_row(const stage_t *stage, span_t data, int root)
{
    call_t bcast =
        row_call(stage, (stage->call.coll == COLL_FANOUT) ? COLL_FANOUT : COLL_BCAST, root);

    bcast.src = layout_of_span(data);
    bcast.dst = bcast.src;
    run_in_row(stage, &bcast);
}

static void reduce_to_leader(const stage_t *stage, span_t data, char *sum)
{
    call_t reduce = row_call(stage, COLL_REDUCE, 0);

    reduce.src       = layout_of_span(data);
    reduce.dst.base  = leads(stage) ? sum : NULL;
    reduce.dst.block = data.bytes;
    reduce.reducer   = stage->call.reducer;
    run_in_row(stage, &reduce);
}

/* Cuts the vector for the columns, and makes this rank's slice the inner call's, in place. */
static void take_slice(stage_t *stage)
{
    size_t worthwhile = max_size(stage->call.src.block / MIN_SLICE_BYTES, 1);

    stage->width     = (int)min_size((size_t)stage->level->width, worthwhile);
    stage->slice     = phases_slice(stage->sched, &stage->row, stage->width);
    stage->inner.src = layout_of_span(stage->slice);
    stage->inner.dst = stage->inner.src;
}

static void join_slices(stage_t *stage)
{
    call_t join = phases_join_slices(stage->sched, &stage->row, stage->width, stage->slice);

    run_in_row(stage, &join);
}

/* Spreads the columns' results over the row. */
static void spread(stage_t *stage)
{
    if (stage->width == 1) {
        bcast_in_row(stage, layout_single(&stage->call.dst), 0);
    } else {
        join_slices(stage);
    }
}

/* Whether the root is in this row, and is not the row's only link to the columns. */
static bool root_needs_row(const stage_t *stage)
{
    return (stage->row.root > 0) || ((stage->row.root == 0) && (stage->width > 1));
}

static void reduction_up(stage_t *stage)
{
    if (is_alone(stage)) {
        return;
    }
    take_slice(stage);
    if (stage->width == 1) {
        reduce_to_leader(stage, layout_single(&stage->call.src), stage->slice.at);
    } else {
        call_t partial = stage->row;

        partial.divisor = 1;
        phases_reduce_slices(stage->sched, stage->level->channel, &partial, stage->width,
                             stage->slice);
    }
    if ((stage->call.coll == COLL_REDUCE) && (stage->row.root < 0)) {
        stage->inner.dst.base = NULL;
    }
}

static void reduce_down(stage_t *stage)
{
    if (root_needs_row(stage)) {
        join_slices(stage);
    }
}

static void bcast_up(stage_t *stage)
{
    take_slice(stage);
    if (root_needs_row(stage)) {
        bcast_in_row(stage, layout_single(&stage->call.src), stage->row.root);
    }
}

static void bcast_down(stage_t *stage)
{
    if (!root_needs_row(stage)) {
        spread(stage);
    }
}

static void signal_up(stage_t *stage)
{
    signal_row(stage, COLL_FANIN, 0);
}

static void barrier_down(stage_t *stage)
{
    signal_row(stage, COLL_FANOUT, 0);
}

static void fanin_down(stage_t *stage)
{
    if (root_needs_row(stage)) {
        signal_row(stage, COLL_FANIN, stage->row.root);
    }
}

/* Finds the blocks row after row: where they are, if they lie so, or else in scratch. Returns
 * whether it is scratch. */
static bool find_packed(stage_t *stage, const layout_t *blocks)
{
    const int *order = stage->level->in_order ? NULL : stage->level->order;

    stage->packed.bytes = layout_total(blocks, stage->call.size);
    if (layout_is_packed(blocks, stage->call.size, order, &stage->packed.at)) {
        return false;
    }
    stage->packed.at = sched_scratch(stage->sched, stage->packed.bytes);
    return true;
}

/* Copies the blocks into `packed`, or back, with neighbours in one copy. */
static void repack(const stage_t *stage, const layout_t *blocks, bool pack)
{
    char *packed = stage->packed.at;

    for (int i = 0; i < stage->call.size;) {
        span_t run = layout_block(blocks, stage->level->order[i++]);

        for (; i < stage->call.size; i++) {
            span_t next = layout_block(blocks, stage->level->order[i]);

            if (next.at != run.at + run.bytes) {
                break;
            }
            run.bytes += next.bytes;
        }
        if (pack) {
            sched_phase_copy(stage->sched, (span_t){packed, run.bytes}, run.at);
        } else {
            sched_phase_copy(stage->sched, run, packed);
        }
        packed += run.bytes;
    }
}

/* The packed blocks at `vector`, as one block for each row. Sets `slice` to this row's. */
static layout_t blocks_by_row(stage_t *stage, const layout_t *blocks, char *vector)
{
    const level_t *level = stage->level;
    span_t *spans        = sched_note(stage->sched, (size_t)level->n_rows * sizeof(*spans));

    if (spans == NULL) {
        return (layout_t){0};
    }
    for (int row = 0; row < level->n_rows; row++) {
        spans[row] = (span_t){vector, 0};
        for (int i = level->row_start[row]; i < level->row_start[row + 1]; i++) {
            spans[row].bytes += layout_block(blocks, level->order[i]).bytes;
        }
        vector += spans[row].bytes;
    }
    stage->slice = spans[stage->inner.rank];
    return (layout_t){.base = spans[0].at, .spans = spans};
}

/* This row's `slice`, as one block for each of its members. */
static layout_t blocks_in_row(const stage_t *stage, const layout_t *blocks)
{
    const int *members = &stage->level->order[stage->level->row_start[stage->inner.rank]];
    span_t *spans      = sched_note(stage->sched, (size_t)stage->row.size * sizeof(*spans));
    char *next         = stage->slice.at;

    for (int i = 0; (spans != NULL) && (i < stage->row.size); i++) {
        spans[i] = (span_t){next, layout_block(blocks, members[i]).bytes};
        next += spans[i].bytes;
    }
    return (layout_t){.base = stage->slice.at, .spans = spans};
}

static void allgather_up(stage_t *stage)
{
    const layout_t *blocks = &stage->call.dst;
    call_t gather          = row_call(stage, COLL_GATHERV, 0);

    stage->staged = find_packed(stage, blocks);
    gather.src    = stage->call.src;
    if (leads(stage)) {
        stage->inner.coll = COLL_ALLGATHERV;
        stage->inner.dst  = blocks_by_row(stage, blocks, stage->packed.at);
        if (!is_alone(stage)) {
            stage->inner.src = layout_of_span(stage->slice);
            gather.dst       = blocks_in_row(stage, blocks);
        }
    }
    run_in_row(stage, &gather);
}

static void allgather_down(stage_t *stage)
{
    bcast_in_row(stage, stage->packed, 0);
    if (stage->staged) {
        repack(stage, &stage->call.dst, false);
    }
}

static void reduce_scatter_up(stage_t *stage)
{
    const layout_t *blocks = &stage->call.src;

    stage->staged = find_packed(stage, blocks);
    if (stage->staged) {
        repack(stage, blocks, true);
    }
    char *sum = stage->packed.at;

    if (leads(stage) && !is_alone(stage) && !stage->staged) {
        sum = sched_scratch(stage->sched, stage->packed.bytes);
    }
    reduce_to_leader(stage, stage->packed, sum);
    if (leads(stage)) {
        stage->inner.coll = COLL_REDUCE_SCATTERV;
        stage->inner.src  = blocks_by_row(stage, blocks, sum);
        if (!is_alone(stage)) {
            stage->inner.dst = layout_of_span(stage->slice);
        }
    }
}

static void reduce_scatter_down(stage_t *stage)
{
    call_t scatter = row_call(stage, COLL_SCATTERV, 0);

    scatter.dst = stage->call.dst;
    if (leads(stage) && !is_alone(stage)) {
        scatter.src = blocks_in_row(stage, &stage->call.src);
    }
    run_in_row(stage, &scatter);
}

static const struct {
    void (*up)(stage_t *stage);
    void (*down)(stage_t *stage);
} halves[COLL_COUNT] = {
    [COLL_ALLGATHER]       = {allgather_up, allgather_down},
    [COLL_ALLGATHERV]      = {allgather_up, allgather_down},
    [COLL_ALLREDUCE]       = {reduction_up, spread},
    [COLL_BARRIER]         = {signal_up, barrier_down},
    [COLL_BCAST]           = {bcast_up, bcast_down},
    [COLL_FANIN]           = {signal_up, fanin_down},
    [COLL_FANOUT]          = {bcast_up, bcast_down},
    [COLL_REDUCE]          = {reduction_up, reduce_down},
    [COLL_REDUCE_SCATTER]  = {reduce_scatter_up, reduce_scatter_down},
    [COLL_REDUCE_SCATTERV] = {reduce_scatter_up, reduce_scatter_down},
};

static bool has_root(coll_t coll)
{
    return (coll == COLL_BCAST) || (coll == COLL_REDUCE) || (coll == COLL_FANIN) ||
           (coll == COLL_FANOUT);
}

void compose_up(stage_t *stage, sched_t *sched, const level_t *level, const call_t *call)
{
    seat_t own = level->seats[call->rank];

    *stage = (stage_t){
        .sched = sched, .level = level, .call = *call, .row = *call, .inner = *call, .width = 1};
    stage->row.rank   = own.column;
    stage->row.size   = level->row_start[own.row + 1] - level->row_start[own.row];
    stage->inner.rank = own.row;
    stage->inner.size = level->n_rows;
    if (has_root(call->coll)) {
        seat_t root = level->seats[call->root];

        stage->row.root   = (root.row == own.row) ? root.column : -1;
        stage->inner.root = root.row;
    }
    /* Blocks per rank need no reordering here: they only travel column 0, whose ranks ascend. */
    if (level->n_rows == 1) {
        run_in_row(stage, &stage->row);
        return;
    }
    halves[call->coll].up(stage);
    stage->has_inner = (own.column < stage->width);
}

void compose_down(stage_t *stage)
{
    if (stage->level->n_rows > 1) {
        halves[stage->call.coll].down(stage);
    }
}

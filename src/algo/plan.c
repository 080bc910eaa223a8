#include "algo/plan.h"

#include "algo/cut.h"
#include "algo/hierarchy.h"
#include "algo/messages.h"

/* A group of one. The first block of either side is its only one. */
static const char *plan_alone(sched_t *sched, const call_t *call)
{
    span_t from = layout_block(&call->src, 0);

    sched_copy(sched, span_part(layout_block(&call->dst, 0), 0, from.bytes), from.at);
    return "copy";
}

const char *plan_collective(sched_t *sched, const topology_t *topology, const plan_params_t *params,
                            const call_t *call)
{
    sched->reducer = call->reducer;
    if (call->size == 1) {
        return plan_alone(sched, call);
    }
    if ((topology->n_levels == 0) || !phases_can_carry(call)) {
        return messages_plan(sched, params, call);
    }
    if ((topology->levels[0].n_rows > 1) && topology_composes(call->coll) &&
        !plan_is_reproducible(params, call)) {
        return hierarchy_plan(sched, topology, params, call);
    }
    if (topology->one_site) {
        const char *name = phases_plan(sched, 0, call);

        sched_release(sched);
        return name;
    }
    return messages_plan(sched, params, call);
}

const char *plan_active_set(sched_t *sched, int start, int stride, const plan_params_t *params,
                            const call_t *call)
{
    sched->peers = (peers_t){.start = start, .stride = stride};
    return (call->size == 1) ? plan_alone(sched, call) : messages_plan(sched, params, call);
}

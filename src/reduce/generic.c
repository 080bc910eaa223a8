/* Calls a user's reduce callback. Inputs lie anywhere, not a stride apart, so each call combines
 * just two vectors. A callback may well write dst before it reads src2, so those never overlap. */
#include "reduce/generic.h"

#include "base/compiler.h"
#include "reduce/kernels.h"

#include <stdlib.h>
#include <string.h>

/* Reduces `bytes` at `offset` of each input into `total`, which is no input but perhaps the first.
 */
static ucc_status_t accumulate(const reducer_t *reducer, void *total, const void *const *inputs,
                               int n_inputs, size_t offset, size_t bytes)
{
    ucc_dt_generic_t *type = reducer->generic;

    for (int i = 1; i < n_inputs; i++) {
        ucc_reduce_cb_params_t params = {
            .src1      = (i == 1) ? (char *)inputs[0] + offset : total,
            .src2      = (char *)inputs[i] + offset,
            .dst       = total,
            .n_vectors = 1,
            .count     = bytes / reducer->element,
            .stride    = bytes,
            .dt        = type,
            .cb_ctx    = type->ops.reduce.cb_ctx,
        };
        ucc_status_t status = type->ops.reduce.cb(&params);
        if (status != UCC_OK) {
            /* Passing on "in progress" would leave the collective waiting for ever. */
            return (status < 0) ? status : UCC_ERR_INVALID_PARAM;
        }
    }
    return UCC_OK;
}

/* Builds each piece of the result aside, because an input that is still to be read lies there. */
static ucc_status_t accumulate_aside(const reducer_t *reducer, char *result,
                                     const void *const *inputs, int n_inputs, size_t bytes)
{
    _Alignas(CACHE_LINE) char stack[REDUCE_GENERIC_STACK];
    char *scratch = stack;
    size_t piece  = sizeof(stack) - (sizeof(stack) % reducer->element);

    if (piece == 0) {
        piece   = reducer->element;
        scratch = aligned_alloc(CACHE_LINE, round_up(piece, CACHE_LINE));
        if (scratch == NULL) {
            return UCC_ERR_NO_MEMORY;
        }
    }

    ucc_status_t status = UCC_OK;
    for (size_t offset = 0; (offset < bytes) && (status == UCC_OK); offset += piece) {
        size_t length = min_size(piece, bytes - offset);
        status        = accumulate(reducer, scratch, inputs, n_inputs, offset, length);
        if (status == UCC_OK) {
            memcpy(result + offset, scratch, length);
        }
    }
    if (scratch != stack) {
        free(scratch);
    }
    return status;
}

static KERNEL(call_user)
{
    if ((n_inputs == 1) || (bytes == 0)) {
        return DELEGATE(reduce_copy);
    }
    for (int i = 1; i < n_inputs; i++) {
        if (inputs[i] == result) {
            return accumulate_aside(reducer, result, inputs, n_inputs, bytes);
        }
    }
    return accumulate(reducer, result, inputs, n_inputs, 0, bytes);
}

void reduce_generic_init(reducer_t *reducer, ucc_dt_generic_t *type, size_t element)
{
    const ucc_generic_dt_ops_t *ops = &type->ops;

    bool reduces = (ops->mask & UCC_GENERIC_DT_OPS_FIELD_FLAGS) &&
                   (ops->flags & UCC_GENERIC_DT_OPS_FLAG_REDUCE) && (ops->reduce.cb != NULL);

    *reducer = (reducer_t){
        .kernel      = reduces ? call_user : NULL,
        .element     = element,
        .order_shows = true,
        .generic     = type,
    };
}

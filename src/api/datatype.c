/* Generic datatypes. */
#include "base/log.h"
#include "reduce/generic.h"

#include <stdlib.h>

static const char *fault_of(const ucc_generic_dt_ops_t *ops)
{
    if ((ops->flags & UCC_GENERIC_DT_OPS_FLAG_REDUCE) && (ops->reduce.cb == NULL)) {
        return "the flag REDUCE is set, but reduce.cb is NULL";
    }
    if (ops->flags & UCC_GENERIC_DT_OPS_FLAG_CONTIG) {
        return (ops->contig_size == 0) ? "the flag CONTIG is set, but contig_size is 0" : NULL;
    }
    if ((ops->start_pack == NULL) || (ops->start_unpack == NULL) || (ops->packed_size == NULL) ||
        (ops->pack == NULL) || (ops->unpack == NULL) || (ops->finish == NULL)) {
        return "a type without the flag CONTIG needs all six packing callbacks";
    }
    return NULL;
}

ucc_status_t ucc_dt_create_generic(const ucc_generic_dt_ops_t *ops, void *context,
                                   ucc_datatype_t *datatype)
{
    ucc_dt_generic_t made, *type;

    if ((ops == NULL) || (datatype == NULL)) {
        return log_fail(UCC_ERR_INVALID_PARAM, "%s: ops or datatype is NULL", __func__);
    }
    made = (ucc_dt_generic_t){.ops = *ops, .context = context};
    if (!(ops->mask & UCC_GENERIC_DT_OPS_FIELD_FLAGS)) {
        made.ops.flags = 0;
    }
    if (fault_of(&made.ops) != NULL) {
        return log_fail(UCC_ERR_INVALID_PARAM, "%s: %s", __func__, fault_of(&made.ops));
    }
    type = malloc(sizeof(*type));
    if (type == NULL) {
        return log_fail(UCC_ERR_NO_MEMORY, "%s: out of memory", __func__);
    }
    *type = made;
    /* The size of a packed element is known only once a call gives a buffer. */
    reduce_generic_init(&type->reducer, type,
                        (made.ops.flags & UCC_GENERIC_DT_OPS_FLAG_CONTIG) ? ops->contig_size : 1);
    *datatype = (uintptr_t)type | UCC_DATATYPE_GENERIC;
    return UCC_OK;
}

void ucc_dt_destroy(ucc_datatype_t datatype)
{
    if ((datatype & UCC_DATATYPE_CLASS_MASK) == UCC_DATATYPE_GENERIC) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): the API keeps the pointer in an integer */
        free((void *)(uintptr_t)(datatype - UCC_DATATYPE_GENERIC));
    }
}

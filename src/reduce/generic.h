/* Datatypes that a user defines, and reduction through their callback. */
#ifndef TUTTI_REDUCE_GENERIC_H
#define TUTTI_REDUCE_GENERIC_H

#include "reduce/reduce.h"

struct ucc_dt_generic {
    reducer_t reducer;
    ucc_generic_dt_ops_t ops;
    void *context;
};

/* Makes a reducer of elements of `element` bytes, which refers to `type`. Its kernel is NULL unless
 * type->ops has both the REDUCE flag and a callback.
 *
 * The kernel returns the callback's first error. It allocates only when an element is larger than
 * REDUCE_GENERIC_STACK and the result is an input other than the first. */
void reduce_generic_init(reducer_t *reducer, ucc_dt_generic_t *type, size_t element);

enum { REDUCE_GENERIC_STACK = 8192 };

#endif

/* Stands in for the library's pool: it knows each block's exact bounds, and can be made to fail. */
#ifndef TUTTI_SIM_HEAP_H
#define TUTTI_SIM_HEAP_H

#include "algo/call.h"
#include "base/pool.h"

typedef struct {
    pool_t pool; /* what a schedule is given */
    span_t *blocks;
    size_t n_blocks;
    size_t bytes;   /* held now */
    size_t n_gets;  /* so far */
    size_t fail_at; /* the get that fails, counted from 1 */
} heap_t;

bool heap_contains(const heap_t *heap, span_t span);

#endif

/* Recycles heap blocks by power-of-two size, so that a repeated call allocates nothing. A pool
 * belongs to one context and has no lock. A zeroed pool_t is an empty pool. */
#ifndef TUTTI_BASE_POOL_H
#define TUTTI_BASE_POOL_H

#include <stddef.h>

enum { POOL_CLASSES = 64 };

typedef struct {
    void *spare[POOL_CLASSES];
    size_t spare_bytes;
} pool_t;

/* A block aligned to a cache line, or NULL. */
void *pool_get(pool_t *pool, size_t bytes);

/* Takes back a block, or NULL. Past 64 MiB of spares, the largest go to the system. */
void pool_put(pool_t *pool, void *block);

void pool_cleanup(pool_t *pool);

#endif

#include "base/pool.h"

#include "base/compiler.h"

#include <stdalign.h>
#include <stdlib.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, bytes)   ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(address, bytes) ((void)0)
#endif

#define SPARE_MAX (64 * MIB)

/* Larger blocks are never kept, so they are not rounded up either. */
#define KEPT_BLOCK_MAX (SPARE_MAX / 2)

/* The cache line before a block. The pool touches nothing else, so pages of a block that its user
 * never writes cost no memory. */
typedef struct header {
    alignas(CACHE_LINE) struct header *next;
    size_t capacity;
} header_t;

/* The log2 of the capacity that serves `bytes`. */
static inline int pool_class(size_t bytes)
{
    return 64 - __builtin_clzll(max_size(bytes, CACHE_LINE) - 1);
}

static inline header_t *pool_pop(pool_t *pool, int size_class)
{
    header_t *header = pool->spare[size_class];

    pool->spare[size_class] = header->next;
    pool->spare_bytes -= sizeof(*header) + header->capacity;
    return header;
}

static NOINLINE void *pool_allocate(size_t bytes)
{
    if (bytes > (PTRDIFF_MAX - (2 * sizeof(header_t)))) {
        return NULL;
    }
    size_t capacity =
        (bytes > KEPT_BLOCK_MAX) ? round_up(bytes, CACHE_LINE) : ((size_t)1 << pool_class(bytes));
    header_t *header = aligned_alloc(CACHE_LINE, sizeof(*header) + capacity);

    if (header == NULL) {
        return NULL;
    }
    header->capacity = capacity;
    ASAN_POISON_MEMORY_REGION((char *)(header + 1) + bytes, capacity - bytes);
    return header + 1;
}

/* The largest go first: the small ones serve the calls that would notice a malloc. */
static NOINLINE void pool_trim(pool_t *pool, size_t spare_max)
{
    for (int size_class = POOL_CLASSES - 1; size_class >= 0; size_class--) {
        while ((pool->spare_bytes > spare_max) && (pool->spare[size_class] != NULL)) {
            free(pool_pop(pool, size_class));
        }
    }
}

void *pool_get(pool_t *pool, size_t bytes)
{
    if (unlikely((bytes > KEPT_BLOCK_MAX) || (pool->spare[pool_class(bytes)] == NULL))) {
        return pool_allocate(bytes);
    }
    void *block = pool_pop(pool, pool_class(bytes)) + 1;

    ASAN_UNPOISON_MEMORY_REGION(block, bytes);
    return block;
}

void pool_put(pool_t *pool, void *block)
{
    if (block == NULL) {
        return;
    }
    header_t *header = (header_t *)block - 1;

    if (unlikely(header->capacity > KEPT_BLOCK_MAX)) {
        free(header);
        return;
    }
    int size_class = pool_class(header->capacity);

    ASAN_POISON_MEMORY_REGION(block, header->capacity);
    header->next            = pool->spare[size_class];
    pool->spare[size_class] = header;
    pool->spare_bytes += sizeof(*header) + header->capacity;
    if (unlikely(pool->spare_bytes > SPARE_MAX)) {
        pool_trim(pool, SPARE_MAX);
    }
}

void pool_cleanup(pool_t *pool)
{
    pool_trim(pool, 0);
}

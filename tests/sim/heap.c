#include "heap.h"

#include "memory.h"

#include "base/compiler.h"

#include <stdlib.h>

void *pool_get(pool_t *pool, size_t bytes)
{
    heap_t *heap = container_of(pool, heap_t, pool);

    if (++heap->n_gets == heap->fail_at) {
        return NULL;
    }
    heap->blocks                 = resize(heap->blocks, heap->n_blocks + 1, sizeof(span_t));
    heap->blocks[heap->n_blocks] = (span_t){resize(NULL, bytes, 1), bytes};
    heap->bytes += bytes;
    return heap->blocks[heap->n_blocks++].at;
}

void pool_put(pool_t *pool, void *block)
{
    heap_t *heap = container_of(pool, heap_t, pool);

    if (block == NULL) {
        return;
    }
    for (size_t i = heap->n_blocks; i > 0; i--) {
        if (heap->blocks[i - 1].at == block) {
            heap->bytes -= heap->blocks[i - 1].bytes;
            heap->blocks[i - 1] = heap->blocks[--heap->n_blocks];
            free(block);
            return;
        }
    }
    abort(); /* not ours, or given back twice */
}

bool heap_contains(const heap_t *heap, span_t span)
{
    for (size_t i = 0; i < heap->n_blocks; i++) {
        uintptr_t offset = (uintptr_t)span.at - (uintptr_t)heap->blocks[i].at;

        if ((offset < heap->blocks[i].bytes) && (span.bytes <= heap->blocks[i].bytes - offset)) {
            return true;
        }
    }
    return false;
}

#include "heap.h"

#include "memory.h"

#include "base/compiler.h"

#include <stdlib.h>
#include <sys/mman.h>

/* Large blocks are mostly scratch, which nothing touches. Mapped, they cost a sanitizer nothing. */
#define MAPPED_BYTES MIB

static char *block_create(size_t bytes)
{
    if (bytes < MAPPED_BYTES) {
        return resize(NULL, bytes, 1);
    }
    char *block = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    return or_exit((block == MAP_FAILED) ? NULL : block);
}

static void block_destroy(span_t block)
{
    if (block.bytes < MAPPED_BYTES) {
        free(block.at);
    } else {
        munmap(block.at, block.bytes);
    }
}

void *pool_get(pool_t *pool, size_t bytes)
{
    heap_t *heap = container_of(pool, heap_t, pool);

    if (++heap->n_gets == heap->fail_at) {
        return NULL;
    }
    heap->blocks                 = resize(heap->blocks, heap->n_blocks + 1, sizeof(span_t));
    heap->blocks[heap->n_blocks] = (span_t){block_create(bytes), bytes};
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
            block_destroy(heap->blocks[i - 1]);
            heap->bytes -= heap->blocks[i - 1].bytes;
            heap->blocks[i - 1] = heap->blocks[--heap->n_blocks];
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

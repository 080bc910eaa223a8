/* What the two halves of the stand-in share. */
#ifndef TUTTI_TESTS_CUDA_MOCK_H
#define TUTTI_TESTS_CUDA_MOCK_H

#include "base/list.h"
#include "modules/cuda.h"

#include <pthread.h>

typedef struct {
    list_t link;
    char *address; /* what the caller has */
    char *shadow;  /* the same pages, readable */
    size_t bytes;
    int file;
    bool is_pinned;
} region_t;

/* ---- mock.c ---- */

/* Guards the regions and the streams. */
extern pthread_mutex_t lock;

long setting(const char *name, long otherwise);
_Noreturn void die(const char *why);
void await_all_streams(void);

/* ---- mock_memory.c ---- */

extern list_t regions;

/* With the lock held. NULL for memory that is not ours. */
region_t *region_at(const void *address);

int mock_locate(const void *address);
const char *mock_allocate(cuda_device_t *device, cuda_memory_t kind, size_t bytes, void **memory);
void mock_release(cuda_device_t *device, cuda_memory_t kind, void *memory);
const char *mock_share(cuda_device_t *device, void *memory, cuda_handle_t *handle);
const char *mock_map(cuda_device_t *device, const cuda_handle_t *handle, void **memory);
void mock_unmap(cuda_device_t *device, void *memory);

#endif

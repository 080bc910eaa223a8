/* The module "pmix": a rank, a size and an allgather from the PMIx server of a launcher. */
#ifndef TUTTI_MODULES_PMIX_H
#define TUTTI_MODULES_PMIX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    bool timed_out;
    uint32_t missing; /* the first rank whose block did not come; the job's size if unknown */
} pmix_failure_t;

/* Both return NULL on success, or else the reason. */
typedef struct {
    /* The first call connects to the launcher, until the process exits. */
    const char *(*open)(uint32_t *rank, uint32_t *size);
    const char *(*allgather)(const void *send, void *recv, size_t size, double timeout,
                             pmix_failure_t *failure);
} pmix_module_t;

#endif

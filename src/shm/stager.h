/* Decides which kind of store fills a channel's pipes.
 *
 * Between cores that share a cache, plain stores are best. Between distant ones each line must be
 * taken back from its reader and then handed over again, and non-temporal stores, which go by way
 * of memory, take half the time. A virtual machine's topology does not say which holds, and it
 * changes as the machine runs. But how a writer stores is its own affair, so it measures: now and
 * then it times the load of a line that a reader has written. If that is about as slow as a load
 * from memory, it streams. */
#ifndef TUTTI_SHM_STAGER_H
#define TUTTI_SHM_STAGER_H

#include "base/options.h"

#include <stdatomic.h>

typedef struct {
    option_switch_t setting;
    int votes; /* above zero for streaming */
    unsigned countdown;
    int reader; /* whose beacon is timed next */
} stager_t;

static inline void stager_init(stager_t *stager, option_switch_t setting)
{
    *stager = (stager_t){.setting = setting, .votes = (setting == SWITCH_YES)};
}

/* Call once a chunk. */
static inline bool stager_is_curious(stager_t *stager)
{
    return (stager->setting == SWITCH_AUTO) && (stager->countdown-- == 0);
}

/* Times a load of `beacon`. That counts only if its owner has changed it since `*seen`. The first
 * that counts in a process also times loads from the memory of `lane`. */
void stager_measure(stager_t *stager, const _Atomic uint64_t *beacon, uint64_t *seen,
                    const char *lane);

static inline bool stager_streams(const stager_t *stager, size_t bytes)
{
    /* Below this, the fence and the trip to memory cost more than they save. */
    return (stager->votes > 0) && (bytes >= 3 * KIB);
}

#endif

/* Lanes are the buffers that bulk data goes through. A context has a few, shared by its channels.
 * A channel keeps its lane until another needs it. It only ever tries for one: waiting could
 * deadlock, since the holder's readers may be waiting for this very channel. */
#ifndef TUTTI_SHM_LANE_H
#define TUTTI_SHM_LANE_H

#include "base/list.h"
#include "base/options.h"
#include "shm/arena.h"

enum { LANE_BYTES = MIB };

typedef struct {
    arena_t *arena;
    list_t users; /* those that hold a lane, longest first */
    void *spare;  /* lanes that nobody holds, each pointing to the next */
    unsigned count;
    unsigned limit;
    option_switch_t streaming;
    bool is_crowded;    /* ranks take turns on the CPUs */
    size_t cache_bytes; /* of the last level */
} lane_pool_t;

typedef struct lane_user {
    lane_pool_t *pool;
    bool (*is_drained)(struct lane_user *user); /* nobody will read its lane again */
    list_t link;
    char *base;    /* NULL without a lane */
    uint64_t head; /* bytes claimed so far; the lane is a ring */
} lane_user_t;

void lane_pool_init(lane_pool_t *pool, arena_t *arena, const options_t *options, int cpu);

bool lane_find(lane_user_t *user);
void lane_release(lane_user_t *user);

static inline bool lane_acquire(lane_user_t *user)
{
    return (user->base != NULL) || lane_find(user);
}

#endif

/* How a team's ranks are grouped, as one rank sees it. Every rank computes its view from the same
 * places, so the views agree without further talk. */
#ifndef TUTTI_ALGO_TOPOLOGY_H
#define TUTTI_ALGO_TOPOLOGY_H

#include <ucc/api/ucc.h>

#include <stdbool.h>
#include <stdint.h>

/* Where a rank runs. Ranks with equal `site` share memory. */
typedef struct {
    uint64_t site;
    int32_t numa;  /* -1 if the rank is not confined to one NUMA node */
    int32_t cache; /* likewise, for the last-level cache */
} place_t;

typedef struct {
    int size;     /* 0 if this rank is in no such group */
    int rank;     /* this rank's index in `members` */
    int *members; /* ranks of the team, ascending */
} group_t;

enum { TOPOLOGY_CHANNELS = 5 };

typedef struct {
    int rank;
    int size;
    /* The shared-memory groups of this rank. An index means the same level on every rank. Only
     * channel 0 can have more than `group_size` members, and a team of up to `group_size` ranks
     * has no other. When the whole team is on one site, channel 0 is the whole team. */
    group_t channels[TOPOLOGY_CHANNELS];
} topology_t;

/* `places` has an entry per rank. NULL gives a topology with no channels, and allocates nothing. */
ucc_status_t topology_init(topology_t *topology, const place_t *places, int rank, int size,
                           int group_size);
void topology_cleanup(topology_t *topology);

#endif

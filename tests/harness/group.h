/* An ordered subset of the ranks, and an out-of-band allgather among them. */
#ifndef TUTTI_TESTS_GROUP_H
#define TUTTI_TESTS_GROUP_H

#include "harness/check.h"

enum { GROUP_CHANNELS = 4 };

/* The ways in which clients write an OOB. */
typedef enum {
    OOB_POLLED,       /* nothing moves, and no buffer is read, until req_test */
    OOB_BLOCKING,     /* allgather does it all, and never writes the request */
    OOB_BLOCKING_FREE /* polled, and req_free waits until all ranks have called it */
} oob_style_t;

typedef struct {
    const char *mine;
    char *all;
    size_t bytes;
    size_t sent[TEST_MAX_RANKS];
    size_t received[TEST_MAX_RANKS];
    bool open;
} exchange_t;

typedef struct {
    int size;
    int rank; /* the caller's place among the members, or -1 */
    uint32_t members[TEST_MAX_RANKS];
    int channel;            /* groups that exchange at the same time need different ones */
    ucc_context_h reenters; /* req_test progresses this context, if it is set */
    int n_exchanges;
    exchange_t exchange;
} group_t;

group_t group_all(void);
group_t group_strided(int start, int stride, int size);
group_t group_of(const uint32_t *members, int size);

/* Fails the case if the library overlaps operations, frees one twice or never, or passes different
 * sizes on different ranks. */
ucc_oob_coll_t group_oob(group_t *group, oob_style_t style);

/* Blocks, without progressing the library. */
void group_allgather(group_t *group, const void *mine, void *all, size_t bytes);

/* Whether these bytes are the same on all ranks of the case. */
bool all_ranks_agree(const void *mine, size_t bytes);

#endif

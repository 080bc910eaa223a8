/* Calls on device memory.
 *
 * Ranks may differ in memory type, so it cannot choose an algorithm. A rank can always copy whole
 * buffers to the host and back around the usual call, and no other rank need know (staging.c). To
 * do better the ranks must agree, so the large calls of a team that had CUDA at its creation start
 * with a vote (election.c). It chooses the usual call, segments whose copies overlap the
 * communication (segments.c), or work on the GPUs alone (ipc.c). */
#ifndef TUTTI_CORE_STAGING_H
#define TUTTI_CORE_STAGING_H

#include "core/prepare.h"

/* Bits for the sides of a call. */
enum { STAGING_SRC = 1, STAGING_DST = 2 };

/* ---- staging.c ---- */

/* Sets `on_device`, and opens the GPU if it is needed. Logs a failure. */
ucc_status_t staging_locate(request_t *request, extras_t *extras);

/* How many blocks this rank has on a side, and how many of them the call reads from the source or
 * writes to the destination. A root's data, which may be read-only, is never written back. */
int staging_blocks(const call_t *call, unsigned side);
int staging_moved_blocks(const call_t *call, unsigned side);

/* A copy of blocks between the user's memory and a stand-in on the host. */
typedef struct {
    layout_t user;
    layout_t host;
    size_t offset; /* within each of the user's blocks; the stand-in's give the lengths */
    int n_blocks;
    bool is_up; /* towards the user's memory */
    bool on_device;
    int block;
    size_t done;
} haul_t;

/* UCC_INPROGRESS until all of it is queued. It has arrived when the GPU is at the request's mark.
 */
ucc_status_t haul_queue(request_t *request, haul_t *haul);

/* Points the request's call at stand-ins, and adds the stage that fills them. The stage that
 * empties them is for the caller to add. */
ucc_status_t stage_add_download(request_t *request, unsigned on_device, stage_t **upload);

/* ---- election.c ---- */

/* Rests on nothing in which ranks may differ. */
bool election_is_held(const request_t *request);
ucc_status_t stage_add_election(request_t *request, unsigned on_device);

/* A host collective that is planned when it starts. */
typedef struct {
    call_t call;
    sched_t sched;
    bool direct;
    bool running;
} errand_t;

/* Starts `errand->call`, or advances it. */
ucc_status_t errand_run(request_t *request, errand_t *errand);

/* ---- segments.c ---- */

typedef struct {
    unsigned on_device;
    size_t piece; /* of each block, in a segment */
    size_t count;
    size_t fetched, ran, stored; /* segments that have passed each step */
    haul_t fetch, store;
    uint64_t marks[2]; /* at which the fetched segments have arrived */
    char *memory;      /* two sources and two destinations */
} segments_t;

ucc_status_t segments_start(request_t *request, segments_t *segments);
ucc_status_t segments_progress(request_t *request, segments_t *segments, errand_t *errand);

#endif

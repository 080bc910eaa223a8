#include "algo/call.h"

const char *coll_name(coll_t coll)
{
    static const char *const names[COLL_COUNT] = {
        [COLL_ALLGATHER]       = "allgather",
        [COLL_ALLGATHERV]      = "allgatherv",
        [COLL_ALLREDUCE]       = "allreduce",
        [COLL_ALLTOALL]        = "alltoall",
        [COLL_ALLTOALLV]       = "alltoallv",
        [COLL_BARRIER]         = "barrier",
        [COLL_BCAST]           = "bcast",
        [COLL_FANIN]           = "fanin",
        [COLL_FANOUT]          = "fanout",
        [COLL_GATHER]          = "gather",
        [COLL_GATHERV]         = "gatherv",
        [COLL_REDUCE]          = "reduce",
        [COLL_REDUCE_SCATTER]  = "reduce_scatter",
        [COLL_REDUCE_SCATTERV] = "reduce_scatterv",
        [COLL_SCATTER]         = "scatter",
        [COLL_SCATTERV]        = "scatterv",
    };

    return names[coll];
}

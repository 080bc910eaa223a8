/* The blocking collectives: each describes its call to UCC, posts it and waits. */
#include "comm/comm.h"

#include "base/log.h"

/* UCC's 64-bit count arrays are size_t arrays where size_t has 64 bits. */
static const uint64_t SIZE_ARRAY_FLAGS =
    (sizeof(size_t) == sizeof(uint64_t))
        ? (UCC_COLL_ARGS_FLAG_COUNT_64BIT | UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT)
        : 0;

static ucc_coll_buffer_info_t buffer_of(const void *buffer, uint64_t count, ucc_datatype_t type)
{
    return (ucc_coll_buffer_info_t){.buffer   = (void *)buffer,
                                    .count    = count,
                                    .datatype = type,
                                    .mem_type = UCC_MEMORY_TYPE_UNKNOWN};
}

/* The count of all ranks' shares. On overflow it is one that ucc_collective_init() refuses. */
static uint64_t total_of(tutti_comm_h comm, size_t count)
{
    uint64_t total;

    return __builtin_mul_overflow(count, comm->size, &total) ? UINT64_MAX : total;
}

static uint64_t in_place_if(bool condition)
{
    return condition ? UCC_COLL_ARGS_FLAG_IN_PLACE : 0;
}

static ucc_status_t comm_run(tutti_comm_h comm, ucc_coll_args_t *args)
{
    ucc_coll_req_h request;

    args->mask = UCC_COLL_ARGS_FIELD_FLAGS;
    args->flags |= UCC_COLL_ARGS_HINT_OPTIMIZE_LATENCY;

    ucc_status_t status = ucc_collective_init(args, &request, comm->team);
    if (unlikely(status != UCC_OK)) {
        return status;
    }
    status = ucc_collective_post(request);
    if (likely(status == UCC_OK)) {
        while ((status = ucc_collective_test(request)) == UCC_INPROGRESS) {
            tutti_context_wait(comm->context, -1);
        }
    }
    ucc_collective_finalize(request);
    return status;
}

static COLD ucc_status_t refuse_null(const char *function)
{
    return log_fail(UCC_ERR_INVALID_PARAM, "%s: comm is NULL", function);
}

ucc_status_t tutti_barrier(tutti_comm_h comm)
{
    if (comm == NULL) {
        return refuse_null(__func__);
    }

    ucc_coll_args_t args = {.coll_type = UCC_COLL_TYPE_BARRIER};
    return comm_run(comm, &args);
}

ucc_status_t tutti_bcast(tutti_comm_h comm, void *buffer, size_t count, ucc_datatype_t type,
                         uint32_t root)
{
    if (comm == NULL) {
        return refuse_null(__func__);
    }

    ucc_coll_args_t args = {
        .coll_type = UCC_COLL_TYPE_BCAST,
        .src.info  = buffer_of(buffer, count, type),
        .root      = root,
    };
    return comm_run(comm, &args);
}

ucc_status_t tutti_gather(tutti_comm_h comm, const void *send, void *recv, size_t count,
                          ucc_datatype_t type, uint32_t root)
{
    if (comm == NULL) {
        return refuse_null(__func__);
    }

    ucc_coll_args_t args = {
        .coll_type = UCC_COLL_TYPE_GATHER,
        .src.info  = buffer_of(send, count, type),
        .dst.info  = buffer_of(recv, total_of(comm, count), type),
        .root      = root,
        .flags     = in_place_if((send == recv) && (comm->rank == root)),
    };
    return comm_run(comm, &args);
}

ucc_status_t tutti_scatter(tutti_comm_h comm, const void *send, void *recv, size_t count,
                           ucc_datatype_t type, uint32_t root)
{
    if (comm == NULL) {
        return refuse_null(__func__);
    }

    ucc_coll_args_t args = {
        .coll_type = UCC_COLL_TYPE_SCATTER,
        .src.info  = buffer_of(send, total_of(comm, count), type),
        .dst.info  = buffer_of(recv, count, type),
        .root      = root,
        .flags     = in_place_if((send == recv) && (comm->rank == root)),
    };
    return comm_run(comm, &args);
}

ucc_status_t tutti_allgather(tutti_comm_h comm, const void *send, void *recv, size_t count,
                             ucc_datatype_t type)
{
    if (comm == NULL) {
        return refuse_null(__func__);
    }

    ucc_coll_args_t args = {
        .coll_type = UCC_COLL_TYPE_ALLGATHER,
        .src.info  = buffer_of(send, count, type),
        .dst.info  = buffer_of(recv, total_of(comm, count), type),
        .flags     = in_place_if(send == recv),
    };
    return comm_run(comm, &args);
}

ucc_status_t tutti_allgatherv(tutti_comm_h comm, const void *send, void *recv, const size_t *counts,
                              const size_t *offsets, ucc_datatype_t type)
{
    if (comm == NULL) {
        return refuse_null(__func__);
    }

    ucc_coll_args_t args = {
        .coll_type  = UCC_COLL_TYPE_ALLGATHERV,
        .src.info   = buffer_of(send, (counts != NULL) ? counts[comm->rank] : 0, type),
        .dst.info_v = {.buffer        = recv,
                       .counts        = (ucc_count_t *)counts,
                       .displacements = (ucc_aint_t *)offsets,
                       .datatype      = type,
                       .mem_type      = UCC_MEMORY_TYPE_UNKNOWN},
        .flags      = in_place_if(send == recv) | SIZE_ARRAY_FLAGS,
    };
    return comm_run(comm, &args);
}

ucc_status_t tutti_alltoall(tutti_comm_h comm, const void *send, void *recv, size_t count,
                            ucc_datatype_t type)
{
    if (comm == NULL) {
        return refuse_null(__func__);
    }

    ucc_coll_args_t args = {
        .coll_type = UCC_COLL_TYPE_ALLTOALL,
        .src.info  = buffer_of(send, total_of(comm, count), type),
        .dst.info  = buffer_of(recv, total_of(comm, count), type),
        .flags     = in_place_if(send == recv),
    };
    return comm_run(comm, &args);
}

ucc_status_t tutti_reduce(tutti_comm_h comm, const void *send, void *recv, size_t count,
                          ucc_datatype_t type, ucc_reduction_op_t op, uint32_t root)
{
    if (comm == NULL) {
        return refuse_null(__func__);
    }

    ucc_coll_args_t args = {
        .coll_type = UCC_COLL_TYPE_REDUCE,
        .src.info  = buffer_of(send, count, type),
        .dst.info  = buffer_of(recv, count, type),
        .op        = op,
        .root      = root,
        .flags     = in_place_if((send == recv) && (comm->rank == root)),
    };
    return comm_run(comm, &args);
}

ucc_status_t tutti_reduce_scatter(tutti_comm_h comm, const void *send, void *recv, size_t count,
                                  ucc_datatype_t type, ucc_reduction_op_t op)
{
    if (comm == NULL) {
        return refuse_null(__func__);
    }

    ucc_coll_args_t args = {
        .coll_type = UCC_COLL_TYPE_REDUCE_SCATTER,
        .src.info  = buffer_of(send, total_of(comm, count), type),
        .dst.info  = buffer_of(recv, (send == recv) ? total_of(comm, count) : count, type),
        .op        = op,
        .flags     = in_place_if(send == recv),
    };
    return comm_run(comm, &args);
}

ucc_status_t tutti_allreduce(tutti_comm_h comm, const void *send, void *recv, size_t count,
                             ucc_datatype_t type, ucc_reduction_op_t op)
{
    if (comm == NULL) {
        return refuse_null(__func__);
    }

    ucc_coll_args_t args = {
        .coll_type = UCC_COLL_TYPE_ALLREDUCE,
        .src.info  = buffer_of(send, count, type),
        .dst.info  = buffer_of(recv, count, type),
        .op        = op,
        .flags     = in_place_if(send == recv),
    };
    return comm_run(comm, &args);
}

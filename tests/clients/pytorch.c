/* Calls the library as PyTorch's ProcessGroupUCC does with CPU tensors. */
#include "harness/harness.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { QUEUE_MAX = 256, TENSOR = 3000 };

/* The application posts and queues. One thread progresses, only while the oldest request is in
 * progress, and finalizes it. */
static struct {
    ucc_context_h context;
    ucc_coll_req_h requests[QUEUE_MAX];
    atomic_int queued;
    atomic_int done;
    atomic_bool stop;
} queue;

static void *progress_loop(void *unused)
{
    while (!queue.stop) {
        if (queue.done == queue.queued) {
            sched_yield();
            continue;
        }
        ucc_coll_req_h oldest = queue.requests[queue.done % QUEUE_MAX];

        CHECK_OK(team_await(&(team_t){.context = queue.context}, oldest));
        CHECK_OK(ucc_collective_finalize(oldest));
        queue.done++;
    }
    return unused;
}

static void enqueue(call_t *call)
{
    call_add_flags(call, UCC_COLL_ARGS_FLAG_TIMEOUT);
    call->args.timeout = 1800;
    call_init(call);
    call_post(call);
    queue.requests[queue.queued % QUEUE_MAX] = call->request;
    call->request                            = NULL;
    queue.queued++;
}

static void wait_for_all(call_t **calls, int n_calls)
{
    while (queue.done < queue.queued) {
        sched_yield();
    }
    for (int i = 0; i < n_calls; i++) {
        call_verify(calls[i]);
        call_free(calls[i]);
    }
}

static void collectives(const team_t *group)
{
    enum {
        IN_PLACE = UCC_COLL_ARGS_FLAG_IN_PLACE,
        WIDE     = UCC_COLL_ARGS_FLAG_COUNT_64BIT | UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT,
        CONTIG   = UCC_COLL_ARGS_FLAG_CONTIG_SRC_BUFFER | UCC_COLL_ARGS_FLAG_CONTIG_DST_BUFFER
    };
    static const spec_t specs[] = {
        {UCC_COLL_TYPE_ALLREDUCE, TENSOR, UCC_DT_FLOAT16, UCC_OP_SUM, .flags = IN_PLACE},
        {UCC_COLL_TYPE_ALLREDUCE, TENSOR, UCC_DT_BFLOAT16, UCC_OP_AVG, .flags = IN_PLACE},
        {UCC_COLL_TYPE_REDUCE, TENSOR, UCC_DT_FLOAT32, UCC_OP_MAX, .root = 1, .flags = IN_PLACE},
        {UCC_COLL_TYPE_ALLGATHER, TENSOR, .type = UCC_DT_UINT8},
        {UCC_COLL_TYPE_ALLGATHERV, TENSOR, UCC_DT_UINT8, .flags = WIDE, .origin = ORIGIN_NULL},
        {UCC_COLL_TYPE_GATHERV, TENSOR, UCC_DT_UINT8, .flags = WIDE, .origin = ORIGIN_NULL},
        {UCC_COLL_TYPE_SCATTERV, TENSOR, UCC_DT_UINT8, .flags = WIDE, .origin = ORIGIN_NULL},
        {UCC_COLL_TYPE_ALLTOALLV, TENSOR, UCC_DT_UINT8, .flags = WIDE, .origin = ORIGIN_NULL},
        {UCC_COLL_TYPE_ALLTOALLV, TENSOR, UCC_DT_INT64, .flags = WIDE | CONTIG},
        {UCC_COLL_TYPE_ALLTOALL, TENSOR, .type = UCC_DT_UINT8},
        {UCC_COLL_TYPE_REDUCE_SCATTER, TENSOR, UCC_DT_FLOAT64, .op = UCC_OP_AVG},
        {UCC_COLL_TYPE_BCAST, TENSOR, UCC_DT_INT32, .root = 1},
        {.coll = UCC_COLL_TYPE_BARRIER},
    };
    call_t *calls[COUNT_OF(specs)];

    for (size_t i = 0; i < COUNT_OF(specs); i++) {
        call_t *call          = call_prepare(group, specs[i]);
        ucc_coll_args_t *args = &call->args;

        if (args->coll_type == UCC_COLL_TYPE_ALLREDUCE) {
            args->src.info.buffer = NULL;
        } else if ((args->coll_type == UCC_COLL_TYPE_REDUCE) && (group->rank == specs[i].root)) {
            args->src.info = args->dst.info;
        } else if (args->coll_type == UCC_COLL_TYPE_REDUCE) {
            args->dst.info = args->src.info;
        } else if ((specs[i].origin == ORIGIN_NULL) &&
                   (args->coll_type == UCC_COLL_TYPE_ALLTOALLV)) {
            /* An absent peer has the address 0. */
            for (int peer = 0; peer < group->size; peer++) {
                args->src.info_v.displacements[peer] *= (args->src.info_v.counts[peer] > 0);
                args->dst.info_v.displacements[peer] *= (args->dst.info_v.counts[peer] > 0);
            }
        }
        enqueue(call);
        calls[i] = call;
    }
    wait_for_all(calls, COUNT_OF(calls));
}

static call_t *transfer(const team_t *group, int sender, int receiver, int seed)
{
    call_t *call = call_prepare(group, (spec_t){UCC_COLL_TYPE_BCAST, (size_t)TENSOR << (3 * seed),
                                                .root = sender, .seed = seed});

    call_set_tag(call, 0);
    call->args.mask |= UCC_COLL_ARGS_FIELD_ACTIVE_SET;
    call->args.active_set.start  = sender;
    call->args.active_set.stride = receiver - sender;
    call->args.active_set.size   = 2;
    enqueue(call);
    return call;
}

/* Every rank sends first, so the oldest request ends only if progress serves the later ones. */
static void send_and_receive(const team_t *group)
{
    int next     = (group->rank + 1) % group->size;
    int previous = (group->rank + group->size - 1) % group->size;
    call_t *calls[6];

    for (int i = 0; i < 3; i++) {
        calls[i] = transfer(group, group->rank, next, i);
    }
    for (int i = 0; i < 3; i++) {
        calls[3 + i] = transfer(group, previous, group->rank, i);
    }
    wait_for_all(calls, COUNT_OF(calls));
}

static void open_library(team_t *process, group_t *first_group)
{
    ucc_context_params_t params = context_params(first_group, OOB_BLOCKING_FREE);
    ucc_lib_attr_t attr         = {.mask = UCC_LIB_ATTR_FIELD_THREAD_MODE};
    ucc_context_config_h config;
    char size[16];

    process->lib = lib_open("TORCH", (ucc_lib_params_t){.mask = UCC_LIB_PARAM_FIELD_THREAD_MODE,
                                                        .thread_mode = UCC_THREAD_MULTIPLE});
    CHECK_OK(ucc_lib_get_attr(process->lib, &attr));
    CHECK_EQ(attr.thread_mode, UCC_THREAD_MULTIPLE);

    snprintf(size, sizeof(size), "%d", first_group->size);
    params.mask |= UCC_CONTEXT_PARAM_FIELD_TYPE;
    params.type = UCC_CONTEXT_SHARED;
    CHECK_OK(ucc_context_config_read(process->lib, NULL, &config));
    CHECK_OK(ucc_context_config_modify(config, NULL, "ESTIMATED_NUM_EPS", size));
    CHECK_OK(ucc_context_create(process->lib, &params, config, &process->context));
    ucc_context_config_release(config);
}

static team_t open_group(const team_t *process, group_t *group)
{
    ucc_team_params_t params = team_params_oob(group, OOB_BLOCKING_FREE);

    params.mask |= UCC_TEAM_PARAM_FIELD_EP | UCC_TEAM_PARAM_FIELD_EP_RANGE;
    params.ep       = group->rank;
    params.ep_range = UCC_COLLECTIVE_EP_RANGE_CONTIG;
    return team_open(process, group, params);
}

/* The context is made with the OOB of whichever group communicates first: here, half the ranks.
 * The group of all ranks then joins contexts that never met. */
static void pytorch(team_t *process)
{
    group_t half = group_strided(process->rank % 2, 2, process->size / 2);
    group_t all  = group_all();
    team_t groups[2];
    pthread_t thread;

    open_library(process, &half);
    queue.context = process->context;
    CHECK_EQ(pthread_create(&thread, NULL, progress_loop, NULL), 0);
    for (int i = 0; i < 2; i++) {
        groups[i] = open_group(process, (i == 0) ? &half : &all);
        collectives(&groups[i]);
        send_and_receive(&groups[i]);
    }
    queue.stop = true;
    CHECK_EQ(pthread_join(thread, NULL), 0);

    /* The store behind the OOB may be gone by now. */
    test_scramble(&half, sizeof(half));
    test_scramble(&all, sizeof(all));
    team_close(&groups[process->rank % 2]);
    team_close(&groups[1 - process->rank % 2]);
    world_close(process);
}

static const test_case_t cases[] = {
    {CASE(pytorch), .sizes = {4, 6}, .bare = true},
};

TEST_MAIN(cases)

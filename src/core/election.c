/* The vote with which a large call of a CUDA team starts, and the run of whatever it chooses. */
#include "core/ipc.h"

/* The GPUs are worth a vote for much smaller blocks than segments are. */
enum { IPC_BLOCKS_IN_SEGMENT = 64 };

/* A vote is the OR of these over all ranks. */
enum { SOME_ON_DEVICE = 1, SOME_WITHOUT_IPC = 2 };

typedef struct election election_t;

/* One that ends well has named the next, or NULL. */
typedef ucc_status_t (*election_step_t)(request_t *request, election_t *election);

struct election {
    stage_t stage;
    election_step_t step;
    bool could_use_ipc;
    uint8_t vote;
    errand_t errand;
    segments_t segments;
    ipc_run_t ipc;
};

ucc_status_t errand_run(request_t *request, errand_t *errand)
{
    exec_t *exec = &request->exec;
    ucc_status_t status;

    if (errand->running) {
        status = errand->direct ? exec_progress_phase(exec) : exec_progress(exec);
    } else if (plan_is_direct(request->topology, &errand->call)) {
        errand->direct = true;
        status         = exec_start_phase(exec, 0, &errand->call);
    } else {
        errand->direct = false;
        sched_cleanup(&errand->sched);
        sched_init(&errand->sched, &exec->link->pool);
        plan_collective(&errand->sched, request->topology, &request->team->plan, &errand->call);
        status = errand->sched.out_of_memory ? UCC_ERR_NO_MEMORY : exec_start(exec, &errand->sched);
    }
    errand->running = (status == UCC_INPROGRESS);
    return status;
}

bool election_is_held(const request_t *request)
{
    const team_t *team = request->team;
    const call_t *call = &request->call;
    size_t segment     = team->context->options.cuda_segment;
    unsigned irregular = UCC_COLL_TYPE_ALLGATHERV | UCC_COLL_TYPE_ALLTOALLV |
                         UCC_COLL_TYPE_GATHERV | UCC_COLL_TYPE_REDUCE_SCATTERV |
                         UCC_COLL_TYPE_SCATTERV;

    /* Reproducible bits must not depend on where some rank keeps its data. */
    if (!team->has_cuda || (request->flags & REQUEST_IN_SET) || ((irregular >> call->coll) & 1) ||
        (team->plan.reproducible && (call->reducer != NULL) && call->reducer->order_shows)) {
        return false;
    }
    return call->src.block >=
           (ipc_is_possible(request) ? segment / IPC_BLOCKS_IN_SEGMENT : segment);
}

static ucc_status_t count_votes(request_t *request, election_t *election)
{
    layout_t vote = {(char *)&election->vote, sizeof(election->vote), NULL};

    election->errand.call =
        (call_t){.coll    = COLL_ALLREDUCE,
                 .rank    = request->call.rank,
                 .size    = request->call.size,
                 .src     = vote,
                 .dst     = vote,
                 .reducer = &reduce_table[UCC_DT_UINT8 >> UCC_DATATYPE_SHIFT][UCC_OP_BOR],
                 .divisor = 1};
    return errand_run(request, &election->errand);
}

static void leave_ipc(const request_t *request)
{
    ipc_t *ipc = request->team->ipc;

    if ((ipc != NULL) && (ipc->user == request)) {
        ipc->user = NULL;
    }
}

static ucc_status_t end_after(election_t *election, ucc_status_t status)
{
    if (status == UCC_OK) {
        election->step = NULL;
    }
    return status;
}

static ucc_status_t run_on_host(request_t *request, election_t *election)
{
    election->errand.call = request->call;
    return end_after(election, errand_run(request, &election->errand));
}

static ucc_status_t run_segments(request_t *request, election_t *election)
{
    return end_after(election, segments_progress(request, &election->segments, &election->errand));
}

static ucc_status_t run_on_gpus(request_t *request, election_t *election)
{
    ucc_status_t status = ipc_progress(request, &election->ipc, &election->errand);

    if (status == UCC_OK) {
        leave_ipc(request);
    }
    return end_after(election, status);
}

static ucc_status_t follow_vote(request_t *request, election_t *election)
{
    ucc_status_t status = UCC_OK;

    if (!(election->vote & SOME_WITHOUT_IPC)) {
        request->algorithm = "cuda ipc";
        election->ipc      = (ipc_run_t){0};
        election->step     = run_on_gpus;
    } else if (election->vote & SOME_ON_DEVICE) {
        leave_ipc(request);
        request->algorithm = "cuda segments";
        election->step     = run_segments;
        status             = segments_start(request, &election->segments);
    } else {
        request->algorithm = "the host's plan";
        election->step     = run_on_host;
    }
    prepare_trace(request, "run ");
    return status;
}

static ucc_status_t confirm_mappings(request_t *request, election_t *election)
{
    ucc_status_t status = count_votes(request, election);
    ipc_t *ipc          = request->team->ipc;

    if (status != UCC_OK) {
        return status;
    }
    ipc->connected = !(election->vote & SOME_WITHOUT_IPC);
    if (!ipc->connected) {
        ipc->bytes = 0;
    }
    return follow_vote(request, election);
}

static ucc_status_t swap_handles(request_t *request, election_t *election)
{
    team_t *team           = request->team;
    cuda_handle_t *handles = team->ipc->handles;
    ucc_status_t status;

    election->errand.call = (call_t){.coll = COLL_ALLGATHER,
                                     .rank = team->rank,
                                     .size = team->size,
                                     .src  = {handles[team->rank].bytes, sizeof(*handles), NULL},
                                     .dst  = {(char *)handles, sizeof(*handles), NULL}};
    status                = errand_run(request, &election->errand);
    if (status == UCC_OK) {
        election->vote |= ipc_connect(team) ? 0 : SOME_WITHOUT_IPC;
        election->step = confirm_mappings;
    }
    return status;
}

static ucc_status_t vote(request_t *request, election_t *election)
{
    ucc_status_t status = count_votes(request, election);

    if (status != UCC_OK) {
        return status;
    }
    if (!(election->vote & SOME_WITHOUT_IPC) && !request->team->ipc->connected) {
        election->step = swap_handles;
        return UCC_OK;
    }
    return follow_vote(request, election);
}

static ucc_status_t election_progress(request_t *request, stage_t *stage)
{
    election_t *election = (election_t *)stage;
    ucc_status_t status  = UCC_OK;

    while ((status == UCC_OK) && (election->step != NULL)) {
        status = election->step(request, election);
    }
    return status;
}

/* Calls that run at once may claim the buffers in another order on each rank. None waits for them:
 * one that lacks them anywhere goes through the host. */
static ucc_status_t election_start(request_t *request, stage_t *stage)
{
    election_t *election = (election_t *)stage;
    ipc_t *ipc           = request->team->ipc;

    election->vote = (election->segments.on_device != 0) ? SOME_ON_DEVICE : 0;
    if (election->could_use_ipc && (ipc->bytes > 0) && (ipc->user == NULL)) {
        ipc->user = request;
    } else {
        election->vote |= SOME_WITHOUT_IPC;
    }
    election->step = vote;
    return election_progress(request, stage);
}

static void election_release(request_t *request, stage_t *stage)
{
    (void)request;
    sched_cleanup(&((election_t *)stage)->errand.sched);
}

ucc_status_t stage_add_election(request_t *request, unsigned on_device)
{
    election_t *election = stage_new(request, sizeof(*election), election_start, election_progress);

    if (election == NULL) {
        return UCC_ERR_NO_MEMORY;
    }
    election->stage.release      = election_release;
    election->segments.on_device = on_device;
    election->could_use_ipc      = ipc_prepare(request, on_device);
    sched_init(&election->errand.sched, &request->team->context->link.pool);
    stage_add(request, &election->stage);
    request->algorithm = "a vote on memory types";
    return UCC_OK;
}

/* Every collective of the communicator, in place and not, against values known in advance. */
#include "check.h"

#include <stdbool.h>
#include <string.h>

enum {
    MAX_RANKS = 8,
    MAX_COUNT = 5000,
    LENGTH    = (MAX_RANKS * (MAX_COUNT + 1)) + 1,
    UNTOUCHED = -1
};

static const ucc_datatype_t TYPE = UCC_DT_INT32;

typedef struct {
    tutti_comm_h comm;
    uint32_t rank, size, root;
    size_t count;
    bool in_place;
    int32_t *send, *recv; /* equal if in place */
} trial_t;

/* Element i of the input of `rank`. */
static int32_t input(uint32_t rank, size_t i)
{
    return (int32_t)((i * 31) + ((size_t)rank * 1000003));
}

static int32_t sum_of_inputs(const trial_t *t, size_t i)
{
    int32_t sum = 0;

    for (uint32_t rank = 0; rank < t->size; rank++) {
        sum += input(rank, i);
    }
    return sum;
}

/* Lays out `count` elements of input; in place, at `offset`. */
static void prepare(const trial_t *t, size_t count, size_t offset)
{
    memset(t->recv, UNTOUCHED, LENGTH * sizeof(int32_t));
    for (size_t i = 0; i < count; i++) {
        t->send[(t->in_place ? offset : 0) + i] = input(t->rank, i);
    }
}

static void check_blocks(const trial_t *t, size_t first_input)
{
    for (uint32_t rank = 0; rank < t->size; rank++) {
        for (size_t i = 0; i < t->count; i++) {
            CHECK(t->recv[(rank * t->count) + i] == input(rank, first_input + i));
        }
    }
    CHECK(t->recv[t->size * t->count] == UNTOUCHED);
}

static void try_bcast(const trial_t *t)
{
    prepare(t, t->count, 0);
    CHECK_OK(tutti_bcast(t->comm, t->send, t->count, TYPE, t->root));
    for (size_t i = 0; i < t->count; i++) {
        CHECK(t->send[i] == input(t->root, i));
    }
}

static void try_gather(const trial_t *t)
{
    bool is_root = (t->rank == t->root);

    prepare(t, t->count, is_root ? (t->rank * t->count) : 0);
    CHECK_OK(tutti_gather(t->comm, t->send, (is_root || t->in_place) ? t->recv : NULL, t->count,
                          TYPE, t->root));
    if (is_root) {
        check_blocks(t, 0);
    }
}

static void try_scatter(const trial_t *t)
{
    bool is_root  = (t->rank == t->root);
    size_t offset = (is_root && t->in_place) ? (t->rank * t->count) : 0;

    prepare(t, t->size * t->count, 0);
    CHECK_OK(tutti_scatter(t->comm, (is_root || t->in_place) ? t->send : NULL, t->recv, t->count,
                           TYPE, t->root));
    for (size_t i = 0; i < t->count; i++) {
        CHECK(t->recv[offset + i] == input(t->root, (t->rank * t->count) + i));
    }
}

static void try_allgather(const trial_t *t)
{
    prepare(t, t->count, t->rank * t->count);
    CHECK_OK(tutti_allgather(t->comm, t->send, t->recv, t->count, TYPE));
    check_blocks(t, 0);
}

/* Unequal blocks, in reverse order, with a gap after each. */
static void try_allgatherv(const trial_t *t)
{
    size_t counts[MAX_RANKS]  = {0};
    size_t offsets[MAX_RANKS] = {0};

    for (uint32_t rank = 0; rank < t->size; rank++) {
        counts[rank]  = t->count / (rank + 1);
        offsets[rank] = (t->size - 1 - rank) * (t->count + 1);
    }
    prepare(t, counts[t->rank], offsets[t->rank]);
    CHECK_OK(tutti_allgatherv(t->comm, t->send, t->recv, counts, offsets, TYPE));
    for (uint32_t rank = 0; rank < t->size; rank++) {
        for (size_t i = 0; i <= counts[rank]; i++) {
            CHECK(t->recv[offsets[rank] + i] == ((i < counts[rank]) ? input(rank, i) : UNTOUCHED));
        }
    }
}

static void try_alltoall(const trial_t *t)
{
    prepare(t, t->size * t->count, 0);
    CHECK_OK(tutti_alltoall(t->comm, t->send, t->recv, t->count, TYPE));
    check_blocks(t, t->rank * t->count);
}

static void try_reduce(const trial_t *t)
{
    prepare(t, t->count, 0);
    CHECK_OK(tutti_reduce(t->comm, t->send, t->recv, t->count, TYPE, UCC_OP_SUM, t->root));
    for (size_t i = 0; (t->rank == t->root) && (i < t->count); i++) {
        CHECK(t->recv[i] == sum_of_inputs(t, i));
    }
}

static void try_reduce_scatter(const trial_t *t)
{
    size_t first = t->rank * t->count;

    prepare(t, t->size * t->count, 0);
    CHECK_OK(tutti_reduce_scatter(t->comm, t->send, t->recv, t->count, TYPE, UCC_OP_SUM));
    for (size_t i = 0; i < t->count; i++) {
        CHECK(t->recv[(t->in_place ? first : 0) + i] == sum_of_inputs(t, first + i));
    }
}

static void try_allreduce(const trial_t *t)
{
    prepare(t, t->count, 0);
    CHECK_OK(tutti_allreduce(t->comm, t->send, t->recv, t->count, TYPE, UCC_OP_MAX));
    for (size_t i = 0; i < t->count; i++) {
        CHECK(t->recv[i] == input(t->size - 1, i));
    }
    CHECK(t->recv[t->count] == UNTOUCHED);
}

/* Non-blocking calls on the communicator's handles mix with its own. */
static void try_handles(tutti_comm_h comm)
{
    ucc_coll_args_t args = {.coll_type = UCC_COLL_TYPE_BARRIER};
    ucc_coll_req_h request;

    CHECK_OK(ucc_collective_init(&args, &request, tutti_comm_team(comm)));
    CHECK_OK(ucc_collective_post(request));
    check_sum_of_ranks(comm);
    while (ucc_collective_test(request) == UCC_INPROGRESS) {
        CHECK_OK(ucc_context_progress(tutti_comm_context(comm)));
    }
    CHECK_OK(ucc_collective_test(request));
    CHECK_OK(ucc_collective_finalize(request));
}

int main(void)
{
    static void (*const trials[])(const trial_t *) = {
        try_bcast,    try_gather, try_scatter,        try_allgather, try_allgatherv,
        try_alltoall, try_reduce, try_reduce_scatter, try_allreduce};
    static const size_t counts[] = {0, 1, 7, MAX_COUNT};
    static int32_t send[LENGTH], recv[LENGTH];
    trial_t t = {.recv = recv};

    CHECK_OK(tutti_comm_join(&t.comm));
    t.rank = tutti_comm_rank(t.comm);
    t.size = tutti_comm_size(t.comm);
    CHECK(t.size <= MAX_RANKS);

    for (size_t round = 0; round < 2 * sizeof(counts) / sizeof(counts[0]); round++) {
        t.count    = counts[round / 2];
        t.in_place = (round % 2 == 1);
        t.send     = t.in_place ? recv : send;
        t.root     = (uint32_t)(round % t.size);
        for (size_t i = 0; i < sizeof(trials) / sizeof(trials[0]); i++) {
            trials[i](&t);
        }
        CHECK_OK(tutti_barrier(t.comm));
    }
    try_handles(t.comm);
    CHECK_OK(tutti_comm_leave(t.comm));
    return EXIT_SUCCESS;
}

/* OpenSHMEM's collectives on all PEs and on a strided set. With the argument "hybrid", MPI's
 * collectives run beside them, on a second library and context in the same process. */
#include "served.h"

#include <mpi.h>
#include <shmem.h>

enum { MAX_PES = 8, MAX_COUNT = 2048 };

typedef struct {
    int start;
    int log_stride;
    int size;
} set_t;

static long src[MAX_PES * MAX_COUNT];
static long dst[MAX_PES * MAX_COUNT];
static long work[MAX_COUNT];
static long sync_words[SHMEM_SYNC_SIZE];

static long value(int pe, int index)
{
    return 1 + index + 100003L * pe;
}

static int member(set_t set, int index)
{
    return set.start + (index << set.log_stride);
}

/* The barrier keeps one call's use of sync_words apart from the next. */
#define CALL(coll, function, ...)                                                                  \
    do {                                                                                           \
        memset(dst, 0, sizeof(dst));                                                               \
        SERVED(me == 0, "barrier",                                                                 \
               shmem_barrier(set.start, set.log_stride, set.size, sync_words));                    \
        SERVED(me == 0, coll, function(dst, src, __VA_ARGS__, sync_words));                        \
    } while (0)

static void exercise(set_t set, int count)
{
    int me = (shmem_my_pe() - set.start) >> set.log_stride;
    /* Open MPI passes the root's PE where UCC expects its place in the set. They agree for PE 0. */
    int root = (set.log_stride == 0) ? set.size - 1 : 0;

    CALL("bcast", shmem_broadcast64, count, root, set.start, set.log_stride, set.size);
    for (int i = 0; (me != root) && (i < count); i++) {
        CHECK(dst[i] == value(member(set, root), i));
    }
    CALL("allreduce", shmem_long_sum_to_all, count, set.start, set.log_stride, set.size, work);
    for (int i = 0; i < count; i++) {
        CHECK(dst[i] == set.size * (value(set.start, i) + value(member(set, set.size - 1), i)) / 2);
    }
    CALL("allgather", shmem_fcollect64, count, set.start, set.log_stride, set.size);
    for (int i = 0; i < count * set.size; i++) {
        CHECK(dst[i] == value(member(set, i / count), i % count));
    }
    CALL("alltoall", shmem_alltoall64, count, set.start, set.log_stride, set.size);
    for (int i = 0; i < count * set.size; i++) {
        CHECK(dst[i] == value(member(set, i / count), me * count + i % count));
    }
}

static void exercise_sets(int count)
{
    exercise((set_t){0, 0, shmem_n_pes()}, count);
    if (shmem_my_pe() % 2 == 0) {
        exercise((set_t){0, 1, (shmem_n_pes() + 1) / 2}, count);
    }
    shmem_barrier_all();
}

int main(int argc, char **argv)
{
    bool hybrid         = (argc > 1) && (strcmp(argv[1], "hybrid") == 0);
    MPI_Request request = MPI_REQUEST_NULL;
    int one             = 1;
    int sum             = 0;

    shmem_init();
    CHECK((shmem_n_pes() >= 3) && (shmem_n_pes() <= MAX_PES));
    for (int i = 0; i < MAX_PES * MAX_COUNT; i++) {
        src[i] = value(shmem_my_pe(), i);
    }
    for (int i = 0; i < SHMEM_SYNC_SIZE; i++) {
        sync_words[i] = SHMEM_SYNC_VALUE;
    }
    shmem_barrier_all();

    /* MPI's call stays in flight while OpenSHMEM makes its teams and uses them. */
    if (hybrid) {
        SERVED(shmem_my_pe() == 0, "allreduce",
               MPI_Iallreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request));
    }
    exercise_sets(3);
    if (hybrid) {
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(sum == shmem_n_pes());
        SERVED(shmem_my_pe() == 0, "barrier", MPI_Barrier(MPI_COMM_WORLD));
    }
    exercise_sets(MAX_COUNT);
    shmem_finalize();
    return 0;
}

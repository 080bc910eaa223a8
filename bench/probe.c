#include "probe.h"

#include <mpi.h>

#include <fcntl.h>
#include <math.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LINES = 8, TRIALS = 5, EXCHANGES = 200 };

typedef struct {
    _Alignas(128) atomic_ulong turn;
} line_t;

static line_t (*lines)[LINES];
static int rank;

bool probe_open(void)
{
    size_t bytes  = 2 * sizeof(*lines);
    char path[64] = "";
    int file;

    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        snprintf(path, sizeof(path), "/proc/%d/fd/%d", getpid(), memfd_create("probe", 0));
    }
    MPI_Bcast(path, sizeof(path), MPI_CHAR, 0, MPI_COMM_WORLD);
    file = open(path, O_RDWR);
    if ((file < 0) || (ftruncate(file, (off_t)bytes) != 0)) {
        return false;
    }
    lines = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    return lines != MAP_FAILED;
}

/* Ranks that are not bound must not share a CPU while they spin. */
static void bind_apart(const cpu_set_t *allowed)
{
    cpu_set_t own;

    CPU_ZERO(&own);
    for (int cpu = 0, seen = 0; (cpu < CPU_SETSIZE) && (seen <= rank); cpu++) {
        if (CPU_ISSET(cpu, allowed)) {
            CPU_ZERO(&own);
            CPU_SET(cpu, &own);
            seen++;
        }
    }
    sched_setaffinity(0, sizeof(own), &own);
}

static double time_exchanges(void)
{
    static unsigned long turn;
    double start = MPI_Wtime();

    for (int i = 0; i < EXCHANGES; i++) {
        turn++;
        atomic_store_explicit(&lines[rank][turn % LINES].turn, turn, memory_order_release);
        while (atomic_load(&lines[1 - rank][turn % LINES].turn) != turn) {
        }
    }
    return (MPI_Wtime() - start) * 1e6 / EXCHANGES;
}

double probe_exchange(void)
{
    double least = INFINITY;
    cpu_set_t allowed;

    if (rank < 2) {
        sched_getaffinity(0, sizeof(allowed), &allowed);
        bind_apart(&allowed);
        for (int trial = 0; trial < TRIALS; trial++) {
            least = fmin(least, time_exchanges());
        }
        sched_setaffinity(0, sizeof(allowed), &allowed);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return least;
}

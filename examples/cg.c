/* Conjugate gradients for Poisson's equation on a square grid:
 *
 *     tutti run -n 4 build/bin/example-cg
 *
 * Each rank owns a band of grid rows. An iteration takes one allgatherv, for the search direction,
 * and two allreduces, for dot products. The right-hand side is made from a known solution, against
 * which the answer is checked. */
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <tutti/tutti.h>

enum { SIDE = 96, POINTS = SIDE * SIDE, MAX_ITERATIONS = 1000 };

static const double RESIDUAL_GOAL = 1e-10;
static const double ERROR_LIMIT   = 1e-7;

typedef struct {
    tutti_comm_h comm;
    size_t *counts, *offsets; /* of every rank's band */
    size_t begin, end;        /* of this rank's */
} bands_t;

/* Indexed by grid point. Only `exact` and `direction` are valid outside this rank's band. */
static double exact[POINTS], solution[POINTS], residual[POINTS], direction[POINTS], image[POINTS];

static void check(ucc_status_t status)
{
    if (status != UCC_OK) {
        fprintf(stderr, "cg: %s\n", ucc_status_string(status));
        exit(EXIT_FAILURE);
    }
}

static bands_t bands_of(tutti_comm_h comm)
{
    size_t size   = tutti_comm_size(comm);
    bands_t bands = {.comm    = comm,
                     .counts  = calloc(size, sizeof(size_t)),
                     .offsets = calloc(size, sizeof(size_t))};

    check(((bands.counts != NULL) && (bands.offsets != NULL)) ? UCC_OK : UCC_ERR_NO_MEMORY);
    for (size_t rank = 0; rank < size; rank++) {
        bands.offsets[rank] = SIDE * rank / size * SIDE;
        bands.counts[rank]  = (SIDE * (rank + 1) / size * SIDE) - bands.offsets[rank];
    }
    bands.begin = bands.offsets[tutti_comm_rank(comm)];
    bands.end   = bands.begin + bands.counts[tutti_comm_rank(comm)];
    return bands;
}

/* out = A in, where A is the five-point Laplacian with zero on the boundary. */
static void apply(const bands_t *bands, const double *in, double *out)
{
    for (size_t i = bands->begin; i < bands->end; i++) {
        double left  = (i % SIDE > 0) ? in[i - 1] : 0;
        double right = (i % SIDE < SIDE - 1) ? in[i + 1] : 0;
        double above = (i >= SIDE) ? in[i - SIDE] : 0;
        double below = (i + SIDE < POINTS) ? in[i + SIDE] : 0;

        out[i] = (4 * in[i]) - left - right - above - below;
    }
}

static double dot(const bands_t *bands, const double *a, const double *b)
{
    double sum = 0;

    for (size_t i = bands->begin; i < bands->end; i++) {
        sum += a[i] * b[i];
    }
    check(tutti_allreduce(bands->comm, &sum, &sum, 1, UCC_DT_FLOAT64, UCC_OP_SUM));
    return sum;
}

/* Starts from a zero solution. An allreduce leaves the same bits on every rank, so all ranks leave
 * the loop together. Returns the number of iterations. */
static int solve(const bands_t *bands)
{
    double norm    = dot(bands, residual, residual);
    double carry   = 0;
    int iterations = 0;

    for (; (sqrt(norm) > RESIDUAL_GOAL) && (iterations < MAX_ITERATIONS); iterations++) {
        for (size_t i = bands->begin; i < bands->end; i++) {
            direction[i] = residual[i] + (carry * direction[i]);
        }
        check(tutti_allgatherv(bands->comm, direction, direction, bands->counts, bands->offsets,
                               UCC_DT_FLOAT64));
        apply(bands, direction, image);

        double step = norm / dot(bands, direction, image);
        for (size_t i = bands->begin; i < bands->end; i++) {
            solution[i] += step * direction[i];
            residual[i] -= step * image[i];
        }

        double next_norm = dot(bands, residual, residual);
        carry            = next_norm / norm;
        norm             = next_norm;
    }
    return iterations;
}

int main(void)
{
    tutti_comm_h comm;

    check(tutti_comm_join(&comm));
    bands_t bands = bands_of(comm);

    for (size_t i = 0; i < POINTS; i++) {
        exact[i] = sin(0.37 * (double)i);
    }
    apply(&bands, exact, residual);
    int iterations = solve(&bands);

    for (size_t i = bands.begin; i < bands.end; i++) {
        image[i] = solution[i] - exact[i];
    }
    double error = sqrt(dot(&bands, image, image));
    bool right   = (error < ERROR_LIMIT);

    if (tutti_comm_rank(comm) == 0) {
        printf("cg: %d unknowns, %u ranks, %d iterations, error %.1e: %s\n", POINTS,
               tutti_comm_size(comm), iterations, error, right ? "correct" : "WRONG");
    }
    free(bands.counts);
    free(bands.offsets);
    check(tutti_comm_leave(comm));
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}

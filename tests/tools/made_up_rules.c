/* Prints what `tutti tune` would write for 4 ranks on one host, had it measured these times. Real
 * times would make the test depend on the machine. */
#include "tune.h"

static const timing_t USUAL = {{10, 10, 10, 10, 11, 11, 12}};

static const timing_t FASTER          = {{7, 7, 7, 8, 8, 8, 9}};
static const timing_t WITH_AN_OUTLIER = {{7, 7, 7, 8, 8, 8, 90}};
static const timing_t BARELY_FASTER   = {{9.7, 9.7, 9.7, 9.7, 9.8, 9.8, 9.8}};
static const timing_t NOISY           = {{2, 3, 4, 5, 6, 11, 12}};
static const timing_t SLOWER          = {{20, 20, 20, 20, 20, 20, 20}};

static finding_t judge(size_t bytes, const char *name, const timing_t *timing)
{
    return (finding_t){bytes, timing_beats(timing, &USUAL) ? name : NULL};
}

int main(void)
{
    const char *direct                    = "direct";
    const findings_t findings[COLL_COUNT] = {
        [COLL_ALLREDUCE] = {6,
                            {judge(16, direct, &FASTER), judge(64, direct, &WITH_AN_OUTLIER),
                             judge(256, direct, &BARELY_FASTER), judge(1024, direct, &NOISY),
                             judge(4096, "exchange4", &FASTER), judge(16384, direct, &SLOWER)}},
        [COLL_ALLTOALL]  = {1, {judge(1024, "bruck", &FASTER)}},
        [COLL_BARRIER]   = {1, {judge(0, "circulant", &FASTER)}},
    };

    tune_write_section(stdout, &(job_shape_t){4, 1, 4, 4}, findings);
    return 0;
}

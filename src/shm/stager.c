#include "shm/stager.h"

#include <limits.h>

#if defined(__x86_64__)

#include <x86intrin.h>

enum {
    MAX_VOTES     = 2, /* so one odd sample changes nothing, and three in a row do */
    SETTLED_PAUSE = 32 /* chunks of a pipe between samples that agree; one costs 0.5 us */
};

static uint64_t time_load(const _Atomic uint64_t *word, uint64_t *value)
{
    uint64_t start, end;

    _mm_lfence();
    start = __rdtsc();
    _mm_lfence();
    *value = atomic_load_explicit(word, memory_order_relaxed);
    _mm_lfence();
    end = __rdtsc();
    return end - start;
}

static uint64_t time_miss(const beacon_t *beacon)
{
    uint64_t value;

    _mm_clflush((const void *)&beacon->idle);
    _mm_mfence();
    return time_load(&beacon->idle, &value);
}

/* Memory is timed in the beacon's own page, since pages differ in distance by a factor of two. The
 * estimate moves in small steps, and faster down than up: most odd samples are too slow. */
static void time_memory(const beacon_t *beacon, distance_t *reader)
{
    uint64_t known = reader->memory_ticks;
    uint64_t ticks = time_miss(beacon);

    if (known == 0) {
        ticks = min_size(ticks, min_size(time_miss(beacon), time_miss(beacon)));
    } else {
        ticks = min_size(max_size(ticks, known - known / 8), known + known / 32 + 1);
    }
    reader->memory_ticks = (uint32_t)ticks;
}

void stager_measure(stager_t *stager, const beacon_t *beacon, distance_t *reader)
{
    uint64_t value, ticks = time_load(&beacon->count, &value);
    int vote;

    stager->countdown = 1;
    if (value == reader->beacon) {
        return;
    }
    reader->beacon = value;
    time_memory(beacon, reader);
    vote = (ticks > reader->memory_ticks - reader->memory_ticks / 8) ? 1 : -1;
    if (reader->votes == vote * MAX_VOTES) {
        stager->countdown = SETTLED_PAUSE;
    } else {
        reader->votes += vote;
    }
    if (stager->votes != vote * MAX_VOTES) {
        stager->votes += vote;
    }
}

#else

/* Other CPUs have no non-temporal copy here, so there is nothing to choose. */
void stager_measure(stager_t *stager, const beacon_t *beacon, distance_t *reader)
{
    (void)beacon;
    (void)reader;
    stager->countdown = INT_MAX;
}

#endif

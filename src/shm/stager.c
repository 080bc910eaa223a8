#include "shm/stager.h"

#include "shm/lane.h"

#include <limits.h>

#if defined(__x86_64__)

#include <x86intrin.h>

enum {
    MAX_VOTES = 2, /* so one odd sample changes nothing, and three in a row do */
    SETTLED_PAUSE =
        32, /* chunks of a pipe between samples that agree: a sample costs up to 0.2 us */
    CALIBRATIONS = 32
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

static uint64_t time_miss(const void *line)
{
    uint64_t value;

    _mm_clflush(line);
    _mm_mfence();
    return time_load(line, &value);
}

/* Most of the way from a load that hits to one that goes to the nearest memory. Pages differ in
 * that by a factor of two, and a distant one would make every core seem near. */
static uint64_t calibrate(const char *lane)
{
    _Alignas(2 * CACHE_LINE) _Atomic uint64_t line[2 * CACHE_LINE / sizeof(uint64_t)] = {0};
    uint64_t hit = UINT64_MAX, miss = UINT64_MAX, value;

    for (size_t at = 0; at < LANE_BYTES; at += LANE_BYTES / CALIBRATIONS) {
        miss = min_size(miss, time_miss(line));
        miss = min_size(miss, time_miss(lane + at));
        hit  = min_size(hit, time_load(line, &value));
    }
    return hit + (max_size(miss, hit) - hit) * 7 / 8;
}

void stager_measure(stager_t *stager, const _Atomic uint64_t *beacon, distance_t *reader,
                    const char *lane)
{
    static _Atomic uint64_t distant;
    uint64_t value, ticks = time_load(beacon, &value);
    int vote;

    stager->countdown = 1;
    if (value == reader->beacon) {
        return;
    }
    reader->beacon = value;
    if (atomic_load_explicit(&distant, memory_order_relaxed) == 0) {
        atomic_store_explicit(&distant, calibrate(lane), memory_order_relaxed);
    }
    vote = (ticks > atomic_load_explicit(&distant, memory_order_relaxed)) ? 1 : -1;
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
void stager_measure(stager_t *stager, const _Atomic uint64_t *beacon, distance_t *reader,
                    const char *lane)
{
    (void)beacon;
    (void)reader;
    (void)lane;
    stager->countdown = INT_MAX;
}

#endif

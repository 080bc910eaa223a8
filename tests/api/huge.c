/* Counts, sizes and displacements past 32 bits. */
#include "harness/harness.h"

#include <sys/mman.h>

#define GIB   (1UL << 30)
#define BYTES (4 * GIB + 40000)

static long number_in(const char *path, const char *label)
{
    FILE *file  = fopen(path, "r");
    long number = 0;
    char line[256];

    while ((file != NULL) && (number == 0) && (fgets(line, sizeof(line), file) != NULL)) {
        if (strncmp(line, label, strlen(label)) == 0) {
            number = strtol(line + strlen(label), NULL, 10);
        }
    }
    if (file != NULL) {
        fclose(file);
    }
    return number;
}

static void need_memory(size_t bytes)
{
    size_t available = number_in("/proc/meminfo", "MemAvailable:") * 1024;
    size_t limit     = number_in("/sys/fs/cgroup/memory.max", "");

    if ((available < bytes) || ((limit > 0) && (limit < bytes))) {
        test_skip("it needs 14 GiB of free memory");
    }
    test_barrier();
}

static void *map_memory(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    CHECK(memory != MAP_FAILED);
    return memory;
}

static void check_multiples(const uint64_t *words, uint64_t factor)
{
    for (size_t i = 0; i < BYTES / sizeof(*words); i++) {
        if (words[i] != i * factor) {
            FAIL("word %zu is wrong", i);
        }
    }
}

static void more_than_4_gib(team_t *world)
{
    need_memory(14 * GIB);

    uint64_t *words      = map_memory(BYTES);
    ucc_coll_args_t args = {.mask      = UCC_COLL_ARGS_FIELD_FLAGS,
                            .flags     = UCC_COLL_ARGS_FLAG_IN_PLACE,
                            .coll_type = UCC_COLL_TYPE_BCAST,
                            .src.info  = host_buffer(words, BYTES, UCC_DT_UINT8),
                            .dst.info  = host_buffer(words, BYTES / sizeof(*words), UCC_DT_UINT64)};

    madvise(words, BYTES, MADV_HUGEPAGE);
    for (size_t i = 0; (world->rank == 0) && (i < BYTES / sizeof(*words)); i++) {
        words[i] = i;
    }
    test_note("bcast");
    CHECK_OK(team_run(world, &args));

    /* A word that the bcast got wrong shows in the sum. */
    test_note("allreduce");
    args.coll_type = UCC_COLL_TYPE_ALLREDUCE;
    CHECK_OK(team_run(world, &args));
    check_multiples(words, world->size);
    munmap(words, BYTES);
}

/* A 32-bit displacement times the element's size does not fit in 32 bits. */
static void blocks_far_apart(team_t *world)
{
    uint32_t counts[]       = {1, 1};
    int32_t displacements[] = {GIB / 2 + 1, 0};
    uint64_t *far           = map_memory(BYTES);
    uint64_t mine           = world->rank + 1;
    ucc_coll_args_t args    = {.coll_type  = UCC_COLL_TYPE_ALLGATHERV,
                               .src.info   = host_buffer(&mine, 1, UCC_DT_UINT64),
                               .dst.info_v = {far, (void *)counts, (void *)displacements,
                                              UCC_DT_UINT64, UCC_MEMORY_TYPE_HOST}};

    CHECK_OK(team_run(world, &args));
    CHECK((far[displacements[0]] == 1) && (far[0] == 2) && (far[1] == 0));
    munmap(far, BYTES);
}

static const test_case_t cases[] = {
    {CASE(more_than_4_gib), .sizes = {2}, .deadline = 240},
    {CASE(blocks_far_apart), .sizes = {2}},
};

TEST_MAIN(cases)

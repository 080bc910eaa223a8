#include "base/compiler.h"
#include "base/pool.h"
#include "unit.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

UNIT_TEST(blocks_are_aligned_and_recycled)
{
    const size_t sizes[] = {0, 1, 63, 64, 65, 4096, 4097, MIB, 32 * MIB};
    pool_t pool          = {0};

    for (size_t i = 0; i < ARRAY_LENGTH(sizes); i++) {
        void *first  = pool_get(&pool, sizes[i]);
        void *second = pool_get(&pool, sizes[i]);

        assert_non_null(first);
        assert_ptr_not_equal(first, second);
        assert_int_equal((uintptr_t)first % CACHE_LINE, 0);
        memset(first, 0xff, sizes[i]);
        pool_put(&pool, first);
        assert_ptr_equal(pool_get(&pool, sizes[i]), first);
        pool_put(&pool, first);
        pool_put(&pool, second);
    }
    pool_put(&pool, NULL);
    pool_cleanup(&pool);
    assert_memory_equal(&pool, &(pool_t){0}, sizeof(pool));
}

UNIT_TEST(spares_are_capped_and_small_ones_stay)
{
    pool_t pool = {0};
    void *large[12];
    void *small = pool_get(&pool, 100);

    pool_put(&pool, small);
    for (size_t i = 0; i < ARRAY_LENGTH(large); i++) {
        large[i] = pool_get(&pool, (i + 1) * 4 * MIB);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(large); i++) {
        pool_put(&pool, large[i]);
        assert_in_range(pool.spare_bytes, 4 * MIB, 64 * MIB);
    }
    assert_ptr_equal(pool_get(&pool, 128), small);
    pool_put(&pool, small);
    pool_cleanup(&pool);
}

UNIT_TEST(a_large_block_is_not_touched)
{
    static unsigned char resident[(64 * MIB) / (4 * KIB)];
    size_t page  = (size_t)sysconf(_SC_PAGESIZE);
    pool_t pool  = {0};
    char *block  = pool_get(&pool, 256 * MIB);
    char *middle = block + (64 * MIB) - ((uintptr_t)block % page);

    assert_int_equal(mincore(middle, 64 * MIB, resident), 0);
    for (size_t i = 0; i < ((64 * MIB) / page); i++) {
        assert_int_equal(resident[i] & 1, 0);
    }
    pool_put(&pool, block);
    assert_int_equal(pool.spare_bytes, 0);
}

UNIT_TEST(sizes_that_would_wrap_are_refused)
{
    pool_t pool = {0};

    assert_null(pool_get(&pool, SIZE_MAX));
    assert_null(pool_get(&pool, SIZE_MAX - CACHE_LINE));
    assert_null(pool_get(&pool, (SIZE_MAX / 2) + 1));
}

#ifdef __SANITIZE_ADDRESS__
UNIT_TEST(asan_sees_overruns_and_use_after_put)
{
    pool_t pool = {0};
    char *block = pool_get(&pool, 100);

    assert_null(__asan_region_is_poisoned(block, 100));
    assert_true(__asan_address_is_poisoned(block + 100));
    pool_put(&pool, block);
    assert_true(__asan_address_is_poisoned(block));
    pool_cleanup(&pool);
}
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_are_aligned_and_recycled),
        cmocka_unit_test(spares_are_capped_and_small_ones_stay),
        cmocka_unit_test(a_large_block_is_not_touched),
        cmocka_unit_test(sizes_that_would_wrap_are_refused),
#ifdef __SANITIZE_ADDRESS__
        cmocka_unit_test(asan_sees_overruns_and_use_after_put),
#endif
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

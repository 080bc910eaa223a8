/* Facts about the machine, against hwloc's. */
#include "base/machine.h"
#include "unit.h"

#include <hwloc.h>
#include <stdio.h>

static hwloc_obj_t cache;

UNIT_TEST(cache_is_that_of_one_die)
{
    assert_int_equal(machine_cache_bytes(hwloc_bitmap_first(cache->cpuset)),
                     cache->attr->cache.size);
}

UNIT_TEST(unknown_cpu_has_no_cache)
{
    assert_int_equal(machine_cache_bytes(1 << 20), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cache_is_that_of_one_die),
        cmocka_unit_test(unknown_cpu_has_no_cache),
    };
    hwloc_topology_t topology;
    int status = 77;

    if ((hwloc_topology_init(&topology) != 0) || (hwloc_topology_load(topology) != 0)) {
        return 1;
    }
    cache = hwloc_get_obj_by_type(topology, HWLOC_OBJ_L3CACHE, 0);
    if (cache == NULL) {
        printf("skipped: this machine has no L3 cache\n");
    } else {
        status = cmocka_run_group_tests(tests, NULL, NULL);
    }
    hwloc_topology_destroy(topology);
    return status;
}

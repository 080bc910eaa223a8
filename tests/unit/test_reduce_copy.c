/* Streaming copies. The argument is the width of the stores, in bytes. */
#include "base/compiler.h"
#include "reduce/copy.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { LONGEST = (4 * CACHE_LINE) + 1, SPACE = LONGEST + (3 * CACHE_LINE), GUARD = 0xff };

typedef void copy_t(void *streamed, void *plain, const void *from, size_t bytes);

static size_t width = 16;

static void expect_only(const char *space, size_t offset, const char *data, size_t bytes)
{
    char expected[SPACE];

    memset(expected, GUARD, SPACE);
    memcpy(expected + offset, data, bytes);
    assert_int_equal(memcmp(space, expected, SPACE), 0);
}

static void sweep(copy_t *copy, bool both)
{
    _Alignas(CACHE_LINE) char streamed[SPACE];
    _Alignas(CACHE_LINE) char plain[SPACE];

    for (size_t bytes = 0; bytes <= LONGEST; bytes++) {
        /* The source ends with its allocation, so that ASan sees an overread. */
        size_t lead = 1 + (bytes % 7);
        char *block = malloc(lead + bytes);
        char *from  = block + lead;
        for (size_t i = 0; i < bytes; i++) {
            from[i] = (char)((bytes + i) % 251);
        }
        for (size_t skew = 0; skew < CACHE_LINE; skew++) {
            size_t plain_skew = ((3 * skew) + bytes) % CACHE_LINE;
            memset(streamed, GUARD, SPACE);
            memset(plain, GUARD, SPACE);
            copy(streamed + CACHE_LINE + skew, both ? plain + plain_skew : NULL, from, bytes);
            copy_streaming_fence();
            expect_only(streamed, CACHE_LINE + skew, from, bytes);
            expect_only(plain, plain_skew, from, both ? bytes : 0);
        }
        free(block);
    }
}

static void copy_at_width(void *streamed, void *plain, const void *from, size_t bytes)
{
    copy_streaming_with(width, streamed, plain, from, bytes);
}

static void copy_as_the_library_does(void *streamed, void *plain, const void *from, size_t bytes)
{
    if (plain == NULL) {
        copy_streaming(streamed, from, bytes);
    } else {
        copy_streaming_both(streamed, plain, from, bytes);
    }
}

static void one_destination(void **state)
{
    (void)state;
    sweep(copy_at_width, false);
    sweep(copy_as_the_library_does, false);
}

static void two_destinations(void **state)
{
    (void)state;
    sweep(copy_at_width, true);
    sweep(copy_as_the_library_does, true);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_destination),
        cmocka_unit_test(two_destinations),
    };

    if (argc > 1) {
        width = strtoul(argv[1], NULL, 10);
    }
    if (width > copy_streaming_widest()) {
        printf("skipped: this CPU has no streaming stores of %zu bytes\n", width);
        return 77;
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}

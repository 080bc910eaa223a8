/* Copies. The argument is the width of the streaming stores, in bytes. */
#include "base/compiler.h"
#include "reduce/copy.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum {
    SPREAD = (9 * CACHE_LINE) + 1,
    SPACE  = (16 * KIB) + SPREAD + (3 * CACHE_LINE),
    GUARD  = 0xff
};

typedef void copy_t(void *to, const void *from, size_t bytes);

static size_t width = 16;

static void expect_only(const char *space, size_t offset, const char *data, size_t bytes)
{
    char expected[SPACE];

    memset(expected, GUARD, SPACE);
    memcpy(expected + offset, data, bytes);
    assert_int_equal(memcmp(space, expected, SPACE), 0);
}

static void sweep(copy_t *copy, size_t shortest)
{
    _Alignas(CACHE_LINE) char to[SPACE];

    for (size_t bytes = shortest; bytes <= shortest + SPREAD; bytes++) {
        /* The source ends with its allocation, so that ASan sees an overread. */
        size_t lead = 1 + (bytes % 7);
        char *block = malloc(lead + bytes);
        char *from  = block + lead;
        for (size_t i = 0; i < bytes; i++) {
            from[i] = (char)((bytes + i) % 251);
        }
        for (size_t skew = 0; skew < CACHE_LINE; skew++) {
            memset(to, GUARD, SPACE);
            copy(to + CACHE_LINE + skew, from, bytes);
            copy_streaming_fence();
            expect_only(to, CACHE_LINE + skew, from, bytes);
        }
        free(block);
    }
}

static void copy_at_width(void *to, const void *from, size_t bytes)
{
    copy_streaming_with(width, to, from, bytes);
}

static void streaming(void **state)
{
    (void)state;
    sweep(copy_at_width, 0);
    sweep(copy_streaming, 0);
}

static void plain(void **state)
{
    (void)state;
    sweep(copy_plain, 0);
    sweep(copy_plain, KIB - 1);
    sweep(copy_short, 0);
    sweep(copy_short, KIB - 1);
    sweep(copy_from_memory, (16 * KIB) - 1);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(streaming),
        cmocka_unit_test(plain),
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

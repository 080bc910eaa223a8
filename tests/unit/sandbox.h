/* An empty environment and directory for a test of options or the log, and a view of its stderr. */
#ifndef TUTTI_TESTS_SANDBOX_H
#define TUTTI_TESTS_SANDBOX_H

#include "unit.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define sandbox_test(test) cmocka_unit_test_setup_teardown(test, sandbox_enter, sandbox_leave)

/* Runs a statement, and leaves what it wrote to stderr in `captured`. */
#define CAPTURE(statement)                                                                         \
    do {                                                                                           \
        int real_stderr = capture_begin();                                                         \
        statement;                                                                                 \
        capture_end(real_stderr);                                                                  \
    } while (0)

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (strstr(text, part) == NULL) {                                                          \
            fail_msg("'%s' is not in '%s'", part, text);                                           \
        }                                                                                          \
    } while (0)

static char captured[1 << 16];

static inline int sandbox_enter(void **state)
{
    static char directory[32];

    snprintf(directory, sizeof(directory), "/tmp/tutti-unit-XXXXXX");
    *state = directory;
    return ((mkdtemp(directory) == NULL) || (chdir(directory) != 0)) ? -1 : clearenv();
}

static inline int sandbox_leave(void **state)
{
    DIR *directory = opendir(*state);

    if (directory == NULL) {
        return -1;
    }
    for (struct dirent *entry; (entry = readdir(directory)) != NULL;) {
        unlinkat(dirfd(directory), entry->d_name, 0);
    }
    closedir(directory);
    return rmdir(*state);
}

static inline void write_bytes(const char *path, const char *bytes, size_t length)
{
    FILE *file = fopen(path, "w");

    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, length, file), length);
    assert_int_equal(fclose(file), 0);
}

static inline void write_file(const char *path, const char *text)
{
    write_bytes(path, text, strlen(text));
}

static inline void capture_file(const char *path)
{
    FILE *file = fopen(path, "r");

    assert_non_null(file);
    captured[fread(captured, 1, sizeof(captured) - 1, file)] = '\0';
    fclose(file);
}

static inline int capture_begin(void)
{
    int real_stderr = dup(STDERR_FILENO);
    FILE *file      = fopen("captured", "w");

    assert_non_null(file);
    dup2(fileno(file), STDERR_FILENO);
    fclose(file);
    return real_stderr;
}

static inline void capture_end(int real_stderr)
{
    dup2(real_stderr, STDERR_FILENO);
    close(real_stderr);
    capture_file("captured");
}

static inline int captured_lines(void)
{
    int lines = 0;

    for (const char *next = captured; *next != '\0'; next++) {
        lines += *next == '\n';
    }
    return lines;
}

#endif

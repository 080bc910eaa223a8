#include "base/log.h"
#include "sandbox.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <regex.h>

enum { THREADS = 4, LINES_EACH = 100 };

/* Must come first: only the first use of the log looks at the environment. */
UNIT_TEST(the_environment_sets_level_and_file)
{
    char host[HOST_NAME_MAX + 1] = "";
    char path[PATH_MAX];

    setenv("UCC_LOG_LEVEL", " Info\r", 1);
    setenv("UCC_LOG_FILE", "%h-%p-%s%", 1);
    log_info("shown");
    log_debug("hidden");

    gethostname(host, HOST_NAME_MAX);
    snprintf(path, sizeof(path), "%s-%d-%%s%%", host, (int)getpid());
    capture_file(path);
    assert_contains(captured, "shown");
    assert_int_equal(captured_lines(), 1);
}

UNIT_TEST(a_line_has_time_host_pid_and_level)
{
    regex_t shape;

    log_configure(LOG_LEVEL_FATAL, "stderr");
    CAPTURE(log_write(LOG_LEVEL_WARN, "one\n%s", "line"));
    assert_int_equal(regcomp(&shape, "^\\[[0-9]+\\.[0-9]{6}] \\[.+:[0-9]+] TUTTI WARN  one line\n$",
                             REG_EXTENDED),
                     0);
    assert_int_equal(regexec(&shape, captured, 0, NULL, 0), 0);
    regfree(&shape);

    CAPTURE(log_write(LOG_LEVEL_WARN, "%9000s", "long"));
    assert_int_equal(strlen(captured), PIPE_BUF);
    assert_int_equal(captured_lines(), 1);
}

UNIT_TEST(errno_survives_a_failed_write)
{
    log_configure(LOG_LEVEL_WARN, "/dev/full");
    errno = EDOM;
    log_warn("lost");
    assert_int_equal(errno, EDOM);
}

UNIT_TEST(a_file_that_cannot_be_opened_is_reported_once)
{
    CAPTURE({
        log_configure(LOG_LEVEL_WARN, "missing/log");
        log_configure(LOG_LEVEL_WARN, "missing/log");
        log_warn("still heard");
    });
    assert_contains(captured, "UCC_LOG_FILE=missing/log: No such file");
    assert_contains(captured, "still heard");
    assert_int_equal(captured_lines(), 2);
}

static void *write_lines(void *destination)
{
    for (int i = 0; i < LINES_EACH; i++) {
        log_configure(LOG_LEVEL_WARN, destination);
        log_warn("line %d", i);
    }
    return NULL;
}

UNIT_TEST(threads_lose_no_line_while_the_file_is_reopened)
{
    pthread_t threads[THREADS];

    for (int i = 0; i < THREADS; i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, write_lines, (i % 2) ? "log" : "./log"),
                         0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
    }
    capture_file("log");
    assert_int_equal(captured_lines(), THREADS * LINES_EACH);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        sandbox_test(the_environment_sets_level_and_file),
        sandbox_test(a_line_has_time_host_pid_and_level),
        sandbox_test(errno_survives_a_failed_write),
        sandbox_test(a_file_that_cannot_be_opened_is_reported_once),
        sandbox_test(threads_lose_no_line_while_the_file_is_reopened),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

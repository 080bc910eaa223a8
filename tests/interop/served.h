/* Proof that Tutti served a call. The runner sets UCC_COLL_TRACE=info and UCC_LOG_FILE=NAME.%p, so
 * a team's rank 0 finds a line for each call in its own log. */
#ifndef TUTTI_TESTS_INTEROP_SERVED_H
#define TUTTI_TESTS_INTEROP_SERVED_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))

static inline void fail(const char *file, int line, const char *what)
{
    fprintf(stderr, "%s:%d: not true: %s\n", file, line, what);
    _exit(EXIT_FAILURE);
}

/* Reads on in this process's log, and counts the calls of `coll` among the new lines. */
static inline int traced(const char *coll)
{
    static FILE *log;
    char line[1024];
    char word[64];
    int count = 0;

    if (log == NULL) {
        const char *pattern = getenv("UCC_LOG_FILE");

        CHECK((pattern != NULL) && (strlen(pattern) > 2));
        snprintf(line, sizeof(line), "%.*s%d", (int)strlen(pattern) - 2, pattern, getpid());
        log = fopen(line, "a+");
        CHECK(log != NULL);
    }
    snprintf(word, sizeof(word), " %s", coll);
    clearerr(log);
    while (fgets(line, sizeof(line), log) != NULL) {
        const char *trace = strstr(line, "trace:");
        const char *name  = (trace != NULL) ? strstr(trace, word) : NULL;

        count += (name != NULL) && (strchr(" ,:\n", name[strlen(word)]) != NULL);
    }
    return count;
}

/* Runs the statement, and checks that it made one call of `coll`. */
#define SERVED(is_first_rank, coll, ...)                                                           \
    do {                                                                                           \
        traced(coll);                                                                              \
        __VA_ARGS__;                                                                               \
        CHECK(traced(coll) == (is_first_rank));                                                    \
    } while (0)

#endif

/* What a running rank can ask of the harness. A failed check ends the case on all ranks. */
#ifndef TUTTI_TESTS_CHECK_H
#define TUTTI_TESTS_CHECK_H

#include <ucc/api/ucc.h>

#include <stdbool.h>

enum { TEST_MAX_RANKS = 32 };

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* EACH(size, sizes) { ... *size ... } visits the elements of an array. */
#define EACH(item, array)                                                                          \
    for (__typeof__ (&(array)[0])(item) = (array); (item) < (array) + COUNT_OF(array); (item)++)

#define FAIL(...)                  test_fail(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition)           ((condition) ? (void)0 : FAIL("not true: %s", #condition))
#define CHECK_EQ(actual, expected) check_equal(__FILE__, __LINE__, #actual, actual, expected)
#define CHECK_STATUS(call, status) check_status(__FILE__, __LINE__, #call, call, status)
#define CHECK_OK(call)             CHECK_STATUS(call, UCC_OK)

/* Since it was last read, the log has gained exactly one line, which has `word` in any case. */
#define CHECK_LOGGED(word) check_logged(__FILE__, __LINE__, word)

_Noreturn void test_fail(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void check_equal(const char *file, int line, const char *what, long long actual,
                 long long expected);
void check_status(const char *file, int line, const char *what, ucc_status_t actual,
                  ucc_status_t expected);
void check_logged(const char *file, int line, const char *word);

/* Ends the case on all ranks, as skipped. */
_Noreturn void test_skip(const char *reason);

/* Says what this thread is doing. A failure or a missed deadline prints the latest note. */
void test_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* What this process wrote to stdout and stderr since the last call. Valid until the next. */
const char *test_log(void);
bool test_has_logged(void);

int test_rank(void);
int test_size(void);
bool test_path_is(const char *name);
unsigned test_seed(void);

/* The UCC_HOST_ID that the path gives to a rank, or NULL. */
const char *test_host_of(int rank);

/* Waits for all ranks that are alive, without progressing the library. */
void test_barrier(void);

/* The same in two halves, for a rank that has work to do meanwhile. */
void test_arrive(void);
bool test_all_arrived(void);

/* From now on the case passes only if a signal kills this rank. */
void test_expect_death(void);
_Noreturn void test_die(void);
int test_pid_of(int rank);

/* Counters that all ranks share, zero at the start of a case. */
enum { TEST_COUNTERS = 16 };
_Atomic int *test_counter(int index);

double test_now(void);
void test_sleep(double seconds);

/* Zeroed memory, never NULL. */
void *test_alloc(size_t bytes);

/* Fills memory with what no field or pointer could validly hold. */
void test_scramble(void *memory, size_t bytes);

/* The next number of the sequence that `state` seeds (SplitMix64). */
uint64_t test_random(uint64_t *state);

#endif

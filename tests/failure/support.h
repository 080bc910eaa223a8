/* What the tests of failure share. They wait asleep, since most of their time is waiting. */
#ifndef TUTTI_TESTS_FAILURE_SUPPORT_H
#define TUTTI_TESTS_FAILURE_SUPPORT_H

#include "harness/harness.h"

#include <tutti/ucc_ext.h>

/* Counts of int32 elements: within a slot, and far past any eager limit. */
enum { SMALL = 2, LARGE = 1 << 19 };

/* A survivor calls at a dead rank's port, which another test's process may have taken since. So,
 * where it is allowed to, the program takes a network namespace of its own. */
void isolate_network(void);

#define FAILURE_MAIN(cases)                                                                        \
    int main(int argc, char **argv)                                                                \
    {                                                                                              \
        isolate_network();                                                                         \
        return test_main(argc, argv, cases, COUNT_OF(cases));                                      \
    }

spec_t spec_of(ucc_coll_type_t coll, size_t count, int root);

/* A team of the world's ranks from `first` on; not for the ranks before it. */
team_t team_from(const team_t *world, int first);

/* Progress, for a time or until all ranks that are alive have come. */
void idle(const team_t *team, double seconds);
void idle_until_all_come(const team_t *team);

/* Both return the first error of init, post and the call itself. A result must be right. */
ucc_status_t try_post(call_t *call);
ucc_status_t try_wait(call_t *call);

/* From prepare to free. */
ucc_status_t try_run(const team_t *team, spec_t spec);

/* Frees a posted call that may end well or badly, and returns the error of its team. */
ucc_status_t await_failure(call_t *call);

/* Between these two, the library must neither read nor write the call's buffers. */
void buffers_forbid(call_t *call);
void buffers_check(call_t *call);

/* Replaces the team by its survivors, and returns their ranks in the world, a bit for each. */
uint32_t shrink(team_t *team);
uint32_t members_of(const team_t *team);
uint32_t failed_ranks(const team_t *team);

/* "rank 2 (host h, pid 7)" and then `rest`. Valid until the next call. */
const char *naming(int rank, const char *rest);

/* The log has gained just `count` lines, and each has all the words. */
#define CHECK_LINES(count, ...)                                                                    \
    check_lines(__FILE__, __LINE__, count, (const char *[]){__VA_ARGS__, NULL})
void check_lines(const char *file, int line, int count, const char *const *words);

#endif

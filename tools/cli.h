/* What the commands share in talking to their user. */
#ifndef TUTTI_TOOLS_CLI_H
#define TUTTI_TOOLS_CLI_H

#include "algo/call.h"
#include "base/compiler.h"

/* Sets the name that starts each complaint, getopt's included. */
void cli_name(char **argv, const char *name);

/* Writes one line to stderr, and returns false. */
bool complain(const char *format, ...) PRINTF_LIKE(1, 2);

/* Replaces the line of progress, which only a terminal shows. */
void cli_progress(const char *format, ...) PRINTF_LIKE(1, 2);
void cli_progress_clear(void);

/* These read the value of the option `flag`, or complain. A number may end in K, M or G. */
bool cli_number(const char *flag, const char *text, size_t min, size_t max, size_t *number);
bool cli_choice(const char *flag, const char *text, const char *const *names, unsigned *index);

/* A comma list of collectives, or "all", as a bit for each coll_t. */
bool cli_collectives(const char *flag, const char *text, unsigned *colls);

/* The exit status of a command, which also fails if its output could not be written. */
int cli_finish(bool ok);

#endif

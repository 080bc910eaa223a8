/* Builds a line of text in a fixed buffer. What does not fit is cut off. */
#ifndef TUTTI_BASE_LINE_H
#define TUTTI_BASE_LINE_H

#include "base/compiler.h"

typedef struct {
    char chars[320];
    size_t length;
} line_t;

void line_add(line_t *line, const char *format, ...) PRINTF_LIKE(2, 3);

/* Ascending ranks as ranges, "rank 4" or "ranks 1, 4-7", ending in a count if there are many. */
void line_add_ranks(line_t *line, const int *ranks, int count);

#endif

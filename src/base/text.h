/* Builds a line of text in a fixed buffer. What does not fit is cut off. */
#ifndef TUTTI_BASE_TEXT_H
#define TUTTI_BASE_TEXT_H

#include "base/compiler.h"

typedef struct {
    char chars[320];
    size_t length;
} text_t;

void text_add(text_t *text, const char *format, ...) PRINTF_LIKE(2, 3);

/* Ascending ranks as ranges, "rank 4" or "ranks 1, 4-7", ending in a count if there are many. */
void text_add_ranks(text_t *text, const int *ranks, int count);

#endif

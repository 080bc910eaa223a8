#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

enum { MAX_RANGES = 12 };

void text_add(text_t *text, const char *format, ...)
{
    size_t room = sizeof(text->chars) - text->length;
    va_list arguments;
    int length;

    va_start(arguments, format);
    length = vsnprintf(text->chars + text->length, room, format, arguments);
    va_end(arguments);
    text->length += min_size((size_t)length, room - 1);
}

void text_add_ranks(text_t *text, const int *ranks, int count)
{
    int first = 0;

    text_add(text, (count == 1) ? "rank" : "ranks");
    for (int ranges = 0; (first < count) && (ranges < MAX_RANGES); ranges++) {
        int last = first;

        while ((last + 1 < count) && (ranks[last + 1] == ranks[last] + 1)) {
            last++;
        }
        text_add(text, "%s %d", (first == 0) ? "" : ",", ranks[first]);
        if (last > first) {
            text_add(text, (last == first + 1) ? ", %d" : "-%d", ranks[last]);
        }
        first = last + 1;
    }
    if (first < count) {
        text_add(text, " and %d more", count - first);
    }
}

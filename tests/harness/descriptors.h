/* For finding leaks. It stands alone, so programs that do not link the harness can use it. */
#ifndef TUTTI_TESTS_DESCRIPTORS_H
#define TUTTI_TESTS_DESCRIPTORS_H

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>

/* The open ones, plus a constant. */
static inline int count_descriptors(void)
{
    DIR *directory = opendir("/proc/self/fd");
    int count      = 0;

    if (directory == NULL) {
        perror("/proc/self/fd");
        abort();
    }
    while (readdir(directory) != NULL) {
        count++;
    }
    closedir(directory);
    return count;
}

#endif

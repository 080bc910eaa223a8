/* Copies data into a pipe with the kind of store that is fastest right now. */
#ifndef TUTTI_SHM_STAGER_H
#define TUTTI_SHM_STAGER_H

#include "base/options.h"
#include "reduce/copy.h"

#include <string.h>

typedef struct {
    option_switch_t setting;
    bool streaming;
} stager_t;

static inline void stager_init(stager_t *stager, option_switch_t setting)
{
    stager->setting = setting;
}

static inline void stager_begin(stager_t *stager, size_t bytes)
{
    stager->streaming = (stager->setting == SWITCH_YES) && (bytes >= 2 * KIB);
}

static inline void stager_copy(const stager_t *stager, void *to, const void *from, size_t bytes)
{
    if (stager->streaming) {
        copy_streaming(to, from, bytes);
    } else {
        memcpy(to, from, bytes);
    }
}

static inline void stager_end(const stager_t *stager)
{
    if (stager->streaming) {
        copy_streaming_fence();
    }
}

#endif

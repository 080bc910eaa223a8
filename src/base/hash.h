/* 64-bit hashes that tell honest values apart. They do not resist an adversary. */
#ifndef TUTTI_BASE_HASH_H
#define TUTTI_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

/* For a given `hash`, different values give different results. */
static inline uint64_t hash_add(uint64_t hash, uint64_t value)
{
    uint64_t mixed = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15) + 1;

    return mixed ^ (mixed >> 29);
}

static inline uint64_t hash_bytes(uint64_t hash, const void *data, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++) {
        hash = hash_add(hash, ((const unsigned char *)data)[i]);
    }
    return hash;
}

#endif

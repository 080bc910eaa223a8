#include "memory.h"

#include "base/compiler.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *or_exit(void *block)
{
    if (block == NULL) {
        perror("simulator");
        exit(EXIT_FAILURE);
    }
    return block;
}

void *resize(void *block, size_t count, size_t item)
{
    return or_exit(realloc(block, max_size(count * item, 1)));
}

void *zeroed(size_t count, size_t item)
{
    return or_exit(calloc(max_size(count, 1), item));
}

uint64_t mix(uint64_t a, uint64_t b)
{
    uint64_t hash = (a + 1) * 0x9e3779b97f4a7c15U + b;

    hash = (hash ^ (hash >> 31)) * 0xd6e8feb86659fd93U;
    return hash ^ (hash >> 29);
}

static uintptr_t end_of(const extent_t *extent)
{
    return extent->at + extent->bytes;
}

static extent_t from_address(extent_t extent, uintptr_t at)
{
    extent.first.label += at - extent.at;
    extent.bytes -= at - extent.at;
    extent.at = at;
    return extent;
}

/* The index of the first extent that ends after `at`. */
static size_t search(const memory_t *memory, uintptr_t at)
{
    size_t low = 0;

    for (size_t high = memory->count; low < high;) {
        size_t middle = (low + high) / 2;

        if (end_of(&memory->extents[middle]) > at) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

static void reserve(memory_t *memory, size_t count)
{
    if (count > memory->room) {
        memory->room    = count + count / 2 + 4;
        memory->extents = resize(memory->extents, memory->room, sizeof(extent_t));
    }
}

static bool continues(const extent_t *a, const extent_t *b)
{
    return (end_of(a) == b->at) && (a->first.label + a->bytes == b->first.label) &&
           (a->first.sum == b->first.sum) && (a->first.bits == b->first.bits) &&
           (a->first.divisor == b->first.divisor);
}

void memory_append(memory_t *parcel, extent_t extent)
{
    if ((parcel->count > 0) && continues(&parcel->extents[parcel->count - 1], &extent)) {
        parcel->extents[parcel->count - 1].bytes += extent.bytes;
    } else if (extent.bytes > 0) {
        reserve(parcel, parcel->count + 1);
        parcel->extents[parcel->count++] = extent;
    }
}

extent_t memory_peek(const memory_t *memory, const char *at, size_t most)
{
    size_t index = search(memory, (uintptr_t)at);

    if ((index == memory->count) || (memory->extents[index].at > (uintptr_t)at)) {
        return (extent_t){0};
    }
    extent_t extent = from_address(memory->extents[index], (uintptr_t)at);

    extent.bytes = min_size(extent.bytes, most);
    return extent;
}

bool memory_read(const memory_t *memory, span_t span, memory_t *parcel, const char *to)
{
    size_t index = search(memory, (uintptr_t)span.at);

    for (size_t done = 0; done < span.bytes; index++) {
        uintptr_t at = (uintptr_t)span.at + done;

        if ((index == memory->count) || (memory->extents[index].at > at)) {
            return false;
        }
        extent_t extent = from_address(memory->extents[index], at);

        extent.at    = (uintptr_t)to + done;
        extent.bytes = min_size(extent.bytes, span.bytes - done);
        memory_append(parcel, extent);
        done += extent.bytes;
    }
    return true;
}

/* Writes extents that lie back to back. Those that they touch are rebuilt with them, to merge. */
static void overwrite(memory_t *memory, const extent_t *run, size_t count)
{
    static memory_t patch;
    uintptr_t start = run[0].at;
    uintptr_t end   = end_of(&run[count - 1]);
    size_t low      = search(memory, start - 1);
    size_t high     = search(memory, end);

    patch.count = 0;
    if ((low < memory->count) && (memory->extents[low].at < start)) {
        extent_t before = memory->extents[low];

        before.bytes = start - before.at;
        memory_append(&patch, before);
    }
    for (size_t i = 0; i < count; i++) {
        memory_append(&patch, run[i]);
    }
    if ((high < memory->count) && (memory->extents[high].at <= end)) {
        memory_append(&patch, from_address(memory->extents[high++], end));
    }
    reserve(memory, memory->count + patch.count);
    if (low + patch.count != high) {
        memmove(&memory->extents[low + patch.count], &memory->extents[high],
                (memory->count - high) * sizeof(extent_t));
    }
    memcpy(&memory->extents[low], patch.extents, patch.count * sizeof(extent_t));
    memory->count = memory->count + patch.count - (high - low);
}

void memory_fill(memory_t *memory, span_t span, symbol_t first)
{
    if (span.bytes > 0) {
        overwrite(memory, &(extent_t){(uintptr_t)span.at, span.bytes, first}, 1);
    }
}

void memory_write(memory_t *memory, memory_t *parcel)
{
    for (size_t first = 0, next = 1; first < parcel->count; next++) {
        if ((next == parcel->count) ||
            (end_of(&parcel->extents[next - 1]) != parcel->extents[next].at)) {
            overwrite(memory, &parcel->extents[first], next - first);
            first = next;
        }
    }
    parcel->count = 0;
}

void memory_cleanup(memory_t *memory)
{
    free(memory->extents);
    *memory = (memory_t){0};
}

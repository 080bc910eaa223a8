/* Inputs whose results are known. They are small whole numbers, chosen so that a reduction is exact
 * in every datatype, in any order and over any number of ranks. */
#ifndef TUTTI_TOOLS_PATTERN_H
#define TUTTI_TOOLS_PATTERN_H

#include <ucc/api/ucc.h>

#include <stdbool.h>

/* Stands for a rank, and means the reduction of all ranks' vectors. */
#define PATTERN_REDUCED UINT32_MAX

typedef struct {
    unsigned type;         /* the index of a predefined datatype */
    ucc_reduction_op_t op; /* sum, prod, min, max or avg; max suits data that only moves */
    uint32_t ranks;
    uint64_t seed;
} pattern_t;

typedef struct {
    size_t index;
    double found;
    double expected;
} mismatch_t;

/* Both take `count` elements of the vector of `rank`, from its element `first` on. */
void pattern_fill(const pattern_t *pattern, uint32_t rank, size_t first, char *buffer,
                  size_t count);
bool pattern_matches(const pattern_t *pattern, uint32_t rank, size_t first, const char *buffer,
                     size_t count, mismatch_t *mismatch);

#endif

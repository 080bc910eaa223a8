/* Datatypes for the model: inputs whose reduction is exact in any order, and that reduction. */
#ifndef TUTTI_TESTS_TYPES_H
#define TUTTI_TESTS_TYPES_H

#include "harness/check.h"

enum { ELEMENT_MAX = 32 };

typedef enum { KIND_SIGNED, KIND_UNSIGNED, KIND_REAL, KIND_COMPLEX, KIND_GENERIC } type_kind_t;

typedef struct {
    const char *name;
    type_kind_t kind;
    size_t size; /* bytes of a value */
    size_t hole; /* bytes after it that are no part of the element */
} type_t;

/* A datatype under an op. MAXLOC and MINLOC make the element a (value, index) pair. */
typedef struct {
    ucc_datatype_t type;
    ucc_reduction_op_t op;
} element_t;

const type_t *type_of(ucc_datatype_t type);
const char *op_name(ucc_reduction_op_t op);
bool op_fits(ucc_reduction_op_t op, ucc_datatype_t type);

/* Generic types of 96-bit integers, whose callback adds. The sparse one has a hole after each,
 * and is packed through callbacks. */
ucc_datatype_t type_dense(void);
ucc_datatype_t type_sparse(void);

/* How many states of the sparse type were started and not finished. */
int type_open_states(void);

/* Bytes that carry the element, and bytes from one element to the next. */
size_t element_size(element_t element);
size_t element_extent(element_t element);

/* Writes the input that `key` gives to rank `rank` of `n_ranks`. */
void element_input(element_t element, uint64_t key, int rank, int n_ranks, void *out);

/* Writes the reduction of all ranks' inputs for `key`. */
void element_reduced(element_t element, uint64_t key, int n_ranks, void *out);

/* Compares values, so padding and the sign of zero do not count. */
bool element_equal(element_t element, const void *a, const void *b);

#endif

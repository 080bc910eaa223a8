/* The vocabulary of the API: handles, bootstrap, kinds of collective, reductions and datatypes. */
#ifndef UCC_DEF_H_
#define UCC_DEF_H_

#include <ucc/api/ucc_status.h>

#include <stddef.h>
#include <stdint.h>

#define UCC_BIT(i)  (1ul << (i))
#define UCC_MASK(i) (UCC_BIT(i) - 1)

BEGIN_C_DECLS

/* ---- Handles ---- */

typedef struct ucc_lib_config *ucc_lib_config_h;
typedef struct ucc_lib_info *ucc_lib_h;
typedef struct ucc_context_config *ucc_context_config_h;
typedef struct ucc_context *ucc_context_h;
typedef struct ucc_team *ucc_team_h;
typedef struct ucc_ee *ucc_ee_h;
typedef struct ucc_mem_handle *ucc_mem_h; /* no call takes one */
typedef void *ucc_mem_map_mem_h;          /* see ucc_mem_map() */
typedef void *ucc_context_addr_h;         /* bytes that let a peer reach a context */
typedef size_t ucc_context_addr_len_t;
typedef void *ucc_p2p_conn_t; /* a peer's context address */

/* The visible head of a request. */
typedef struct ucc_coll_req {
    ucc_status_t status;
} ucc_coll_req_t;
typedef struct ucc_coll_req *ucc_coll_req_h;

/* What the config_print calls write. */
typedef enum {
    UCC_CONFIG_PRINT_CONFIG = UCC_BIT(0), /* NAME=value lines */
    UCC_CONFIG_PRINT_HEADER = UCC_BIT(1), /* the title */
    UCC_CONFIG_PRINT_DOC    = UCC_BIT(2), /* each option's documentation */
    UCC_CONFIG_PRINT_HIDDEN = UCC_BIT(3)  /* accepted; Tutti hides no option */
} ucc_config_print_flags_t;

/* ---- Ways for ranks to find each other ---- */

/* The caller's own ("out-of-band") allgather, by which ranks first find each other. The library
 * runs one at a time, in the same sequence on all ranks. Any of the three calls may block. */
typedef struct ucc_oob_coll {
    /* Starts to gather `size` bytes from each rank into recv_buf, in rank order. */
    ucc_status_t (*allgather)(void *src_buf, void *recv_buf, size_t size, void *allgather_info,
                              void **request);
    ucc_status_t (*req_test)(void *request); /* UCC_INPROGRESS, UCC_OK or an error */
    ucc_status_t (*req_free)(void *request); /* called once for each allgather */
    void *coll_info;                         /* passed as allgather_info */
    uint32_t n_oob_eps;                      /* the number of ranks */
    uint32_t oob_ep;                         /* this rank */
} ucc_oob_coll_t;
typedef ucc_oob_coll_t ucc_context_oob_coll_t;
typedef ucc_oob_coll_t ucc_team_oob_coll_t;

typedef enum {
    UCC_EP_MAP_FULL    = 1, /* i */
    UCC_EP_MAP_STRIDED = 2, /* start + i * stride */
    UCC_EP_MAP_ARRAY   = 3, /* map[i] */
    UCC_EP_MAP_CB      = 4  /* cb(i, cb_ctx) */
} ucc_ep_map_type_t;

struct ucc_ep_map_strided {
    uint64_t start;
    int64_t stride;
};

struct ucc_ep_map_array {
    void *map;
    size_t elem_size; /* bytes in each of its integers */
};

struct ucc_ep_map_cb {
    uint64_t (*cb)(uint64_t ep, void *cb_ctx);
    void *cb_ctx;
};

/* Gives, for team rank i, that member's rank in the context's OOB. */
typedef struct ucc_ep_map_t {
    ucc_ep_map_type_t type;
    uint64_t ep_num; /* the team's size */
    __extension__ union {
        struct ucc_ep_map_strided strided;
        struct ucc_ep_map_array array;
        struct ucc_ep_map_cb cb;
    };
} ucc_ep_map_t;

/* The caller's directory of context addresses, in place of an OOB. */
typedef struct ucc_team_p2p_conn {
    /* Stores the ctx_addr of `ep` in *conn_info, and returns 0. `request` is the address of a
     * void * that it may fill, and which req_test and req_free, if set, then receive. */
    int (*conn_info_lookup)(void *conn_ctx, uint64_t ep, ucc_p2p_conn_t **conn_info, void *request);
    int (*conn_info_release)(ucc_p2p_conn_t *conn_info); /* the address is no longer needed */
    void *conn_ctx;
    ucc_status_t (*req_test)(void *request);
    ucc_status_t (*req_free)(void *request);
} ucc_team_p2p_conn_t;

/* ---- Collectives ---- */

/* ucc_coll_args_t says which buffers each one uses. */
typedef enum {
    UCC_COLL_TYPE_ALLGATHER  = UCC_BIT(0),
    UCC_COLL_TYPE_ALLGATHERV = UCC_BIT(1),
    UCC_COLL_TYPE_ALLREDUCE  = UCC_BIT(2),
    UCC_COLL_TYPE_ALLTOALL   = UCC_BIT(3),
    UCC_COLL_TYPE_ALLTOALLV  = UCC_BIT(4),
    UCC_COLL_TYPE_BARRIER    = UCC_BIT(5), /* no rank completes before all have posted */
    UCC_COLL_TYPE_BCAST      = UCC_BIT(6),
    UCC_COLL_TYPE_FANIN      = UCC_BIT(7), /* the root does not complete before all have posted */
    UCC_COLL_TYPE_FANOUT     = UCC_BIT(8), /* no rank completes before the root has posted */
    UCC_COLL_TYPE_GATHER     = UCC_BIT(9),
    UCC_COLL_TYPE_GATHERV    = UCC_BIT(10),
    UCC_COLL_TYPE_REDUCE     = UCC_BIT(11),
    UCC_COLL_TYPE_REDUCE_SCATTER  = UCC_BIT(12),
    UCC_COLL_TYPE_REDUCE_SCATTERV = UCC_BIT(13),
    UCC_COLL_TYPE_SCATTER         = UCC_BIT(14),
    UCC_COLL_TYPE_SCATTERV        = UCC_BIT(15),
    UCC_COLL_TYPE_LAST /* one more than the highest bit; not a bit itself */
} ucc_coll_type_t;

typedef uint64_t ucc_count_t;   /* a number of elements */
typedef uint64_t ucc_aint_t;    /* a displacement, in elements */
typedef uint16_t ucc_coll_id_t; /* a tag */

/* Called once for each successful post, when the collective has ended, well or badly. It runs
 * inside post or progress, after the request's status is stored, and may finalize the request. */
typedef struct ucc_coll_callback {
    void (*cb)(void *data, ucc_status_t status);
    void *data;
} ucc_coll_callback_t;

/* Where a buffer lives. */
typedef enum ucc_memory_type {
    UCC_MEMORY_TYPE_HOST,
    UCC_MEMORY_TYPE_CUDA,
    UCC_MEMORY_TYPE_CUDA_MANAGED,
    UCC_MEMORY_TYPE_ROCM,
    UCC_MEMORY_TYPE_ROCM_MANAGED,
    UCC_MEMORY_TYPE_LAST,
    UCC_MEMORY_TYPE_UNKNOWN = UCC_MEMORY_TYPE_LAST /* the library finds out */
} ucc_memory_type_t;

/* ---- Reductions ---- */

/* Logical and bitwise ops take integers. Complex types take SUM, PROD and AVG. */
typedef enum {
    UCC_OP_SUM,
    UCC_OP_PROD,
    UCC_OP_MAX,
    UCC_OP_MIN,
    UCC_OP_LAND, /* logical: nonzero is true, and results are 0 or 1 */
    UCC_OP_LOR,
    UCC_OP_LXOR,
    UCC_OP_BAND, /* bitwise */
    UCC_OP_BOR,
    UCC_OP_BXOR,
    UCC_OP_MAXLOC, /* on struct { T value; int32_t index; }; counts count pairs, */
    UCC_OP_MINLOC, /* and a tie takes the lower index */
    UCC_OP_AVG,    /* the sum, divided once by the number of ranks */
    UCC_OP_LAST
} ucc_reduction_op_t;

/* ---- Datatypes ---- */

/* The low three bits give the class. Above them is a predefined type's index, or the address of a
 * generic type. */
typedef uint64_t ucc_datatype_t;

typedef enum {
    UCC_DATATYPE_PREDEFINED = 0,
    UCC_DATATYPE_GENERIC    = UCC_BIT(0),
    UCC_DATATYPE_SHIFT      = 3,
    UCC_DATATYPE_CLASS_MASK = UCC_MASK(UCC_DATATYPE_SHIFT)
} ucc_dt_type_t;

#define UCC_PREDEFINED_DT(index) ((ucc_datatype_t)(index) << UCC_DATATYPE_SHIFT)

#define UCC_DT_INT8    UCC_PREDEFINED_DT(0)
#define UCC_DT_INT16   UCC_PREDEFINED_DT(1)
#define UCC_DT_INT32   UCC_PREDEFINED_DT(2)
#define UCC_DT_INT64   UCC_PREDEFINED_DT(3)
#define UCC_DT_INT128  UCC_PREDEFINED_DT(4)
#define UCC_DT_UINT8   UCC_PREDEFINED_DT(5)
#define UCC_DT_UINT16  UCC_PREDEFINED_DT(6)
#define UCC_DT_UINT32  UCC_PREDEFINED_DT(7)
#define UCC_DT_UINT64  UCC_PREDEFINED_DT(8)
#define UCC_DT_UINT128 UCC_PREDEFINED_DT(9)

#define UCC_DT_FLOAT16  UCC_PREDEFINED_DT(10) /* IEEE half precision */
#define UCC_DT_FLOAT32  UCC_PREDEFINED_DT(11)
#define UCC_DT_FLOAT64  UCC_PREDEFINED_DT(12)
#define UCC_DT_BFLOAT16 UCC_PREDEFINED_DT(13) /* the upper half of a float */
#define UCC_DT_FLOAT128 UCC_PREDEFINED_DT(14) /* long double: 80 bits in 16 bytes on x86-64 */

/* A real part, then an imaginary part, each of the named type. */
#define UCC_DT_FLOAT32_COMPLEX  UCC_PREDEFINED_DT(15)
#define UCC_DT_FLOAT64_COMPLEX  UCC_PREDEFINED_DT(16)
#define UCC_DT_FLOAT128_COMPLEX UCC_PREDEFINED_DT(17)

#define UCC_DT_PREDEFINED_LAST 18 /* the number of predefined types; not a type */

/* ---- Generic datatypes: elements that the caller describes ---- */

typedef struct ucc_dt_generic ucc_dt_generic_t;

/* Asks a reduce callback for dst = src1 op vector 0 op ... op vector (n_vectors - 1), element by
 * element. Elements are in packed form, and dst may be one of the inputs. The op must be
 * associative and commutative. */
typedef struct ucc_reduce_cb_params {
    uint64_t mask; /* no bit is defined */
    void *src1;
    void *src2; /* vector j starts j * stride bytes after this */
    void *dst;
    size_t n_vectors;
    size_t count; /* elements in each vector */
    size_t stride;
    ucc_dt_generic_t *dt;
    void *cb_ctx; /* reduce.cb_ctx of the type's ops */
} ucc_reduce_cb_params_t;

enum ucc_generic_dt_ops_field { UCC_GENERIC_DT_OPS_FIELD_FLAGS = UCC_BIT(0) };

typedef enum {
    UCC_GENERIC_DT_OPS_FLAG_CONTIG = UCC_BIT(0), /* plain bytes: nothing is packed */
    UCC_GENERIC_DT_OPS_FLAG_REDUCE = UCC_BIT(1)  /* reduce.cb replaces a collective's op */
} ucc_generic_dt_ops_flags_t;

/* Without CONTIG, a buffer is an array of elements of equal packed size, which the library reaches
 * only through the callbacks. Their offsets and lengths are bytes of the packed stream. */
typedef struct ucc_generic_dt_ops {
    uint64_t mask;      /* ucc_generic_dt_ops_field */
    uint64_t flags;     /* ucc_generic_dt_ops_flags_t */
    size_t contig_size; /* bytes in an element, with CONTIG */

    /* Begin work on `count` elements, and return the `state` that the next four receive. */
    void *(*start_pack)(void *context, const void *buffer, size_t count);
    void *(*start_unpack)(void *context, void *buffer, size_t count);
    /* The length of the whole stream. */
    size_t (*packed_size)(void *state);
    /* Writes up to max_length bytes of the stream, from `offset`, and returns how many. */
    size_t (*pack)(void *state, size_t offset, void *dest, size_t max_length);
    /* Stores `length` bytes of the stream, which belong at `offset`. */
    ucc_status_t (*unpack)(void *state, size_t offset, const void *src, size_t length);
    /* The last use of `state`. */
    void (*finish)(void *state);

    struct {
        ucc_status_t (*cb)(const ucc_reduce_cb_params_t *params);
        void *cb_ctx;
    } reduce;
} ucc_generic_dt_ops_t;

/* Makes a datatype from a copy of `ops`. `context` goes to start_pack and start_unpack. */
ucc_status_t ucc_dt_create_generic(const ucc_generic_dt_ops_t *ops, void *context,
                                   ucc_datatype_t *datatype);

/* Frees a generic type that no request uses any more. Ignores a predefined one. */
void ucc_dt_destroy(ucc_datatype_t datatype);

END_C_DECLS

#endif

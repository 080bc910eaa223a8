/* The UCC 1.8 API, as Tutti implements it.
 *
 * A library holds options. A context holds one rank's means of communication. A team is an ordered
 * group of contexts, and a collective is one operation by all the ranks of a team:
 *
 *     ucc_init -> ucc_context_create -> ucc_team_create_post, ucc_team_create_test
 *         ucc_collective_init -> ucc_collective_post
 *         ucc_context_progress, until ucc_collective_test is no longer UCC_INPROGRESS
 *         ucc_collective_finalize
 *     ucc_team_destroy -> ucc_context_destroy -> ucc_finalize
 *
 * A struct that begins with `mask` has optional fields, each read or written only if its FIELD bit
 * is set. The rest may be left uninitialised. */
#ifndef UCC_H_
#define UCC_H_

#include <ucc/api/ucc_def.h>
#include <ucc/api/ucc_status.h>
#include <ucc/api/ucc_version.h>

#include <stdio.h>

BEGIN_C_DECLS

/* ---- Options ---- */

/* Reads the variables UCC_NAME and, winning over them, <env_prefix>_UCC_NAME, from the environment
 * or else from a file. With a NULL filename, UCC_CONFIG_FILE chooses the file. env_prefix may be
 * NULL. A malformed value gives UCC_ERR_INVALID_PARAM, and a missing file UCC_ERR_NOT_FOUND. */
ucc_status_t ucc_lib_config_read(const char *env_prefix, const char *filename,
                                 ucc_lib_config_h *config);

/* Sets one option, named without UCC_. An unknown name gives UCC_ERR_NOT_FOUND. */
ucc_status_t ucc_lib_config_modify(ucc_lib_config_h config, const char *name, const char *value);

/* Writes the options in a form that can be read back as a file. */
void ucc_lib_config_print(ucc_lib_config_h config, FILE *stream, const char *title,
                          ucc_config_print_flags_t print_flags);

/* What was made from a config does not depend on it. */
void ucc_lib_config_release(ucc_lib_config_h config);

/* Starts from the library's options. A file, if named, changes those that the environment does not
 * set. The config may outlive the library. */
ucc_status_t ucc_context_config_read(ucc_lib_h lib, const char *filename,
                                     ucc_context_config_h *config);

/* `component` is NULL, "all", or a comma list of cl/NAME and tl/NAME. Tutti has one set of options,
 * so it is only checked: UCC_ERR_INVALID_PARAM if malformed, UCC_ERR_NOT_FOUND if unknown. */
ucc_status_t ucc_context_config_modify(ucc_context_config_h config, const char *component,
                                       const char *name, const char *value);

void ucc_context_config_print(ucc_context_config_h config, FILE *stream, const char *title,
                              ucc_config_print_flags_t print_flags);

void ucc_context_config_release(ucc_context_config_h config);

/* ---- Library ---- */

typedef enum {
    UCC_THREAD_SINGLE   = 0, /* one thread uses the library */
    UCC_THREAD_FUNNELED = 1, /* one of the process's threads makes all the calls */
    UCC_THREAD_MULTIPLE = 2  /* any thread, at any time */
} ucc_thread_mode_t;

/* A context inherits this from its library, and a team from its context. */
typedef enum {
    UCC_NO_SYNC_COLLECTIVES = 0, /* a rank completes as soon as its own part is done */
    UCC_SYNC_COLLECTIVES    = 1  /* no rank completes a collective before all have posted it */
} ucc_coll_sync_type_t;

enum ucc_lib_params_field {
    UCC_LIB_PARAM_FIELD_THREAD_MODE     = UCC_BIT(0),
    UCC_LIB_PARAM_FIELD_COLL_TYPES      = UCC_BIT(1),
    UCC_LIB_PARAM_FIELD_REDUCTION_TYPES = UCC_BIT(2),
    UCC_LIB_PARAM_FIELD_SYNC_TYPE       = UCC_BIT(3)
};

typedef struct ucc_lib_params {
    uint64_t mask;
    ucc_thread_mode_t thread_mode;  /* default SINGLE */
    uint64_t coll_types;            /* collectives wanted; all are provided regardless */
    uint64_t reduction_types;       /* ops wanted; likewise */
    ucc_coll_sync_type_t sync_type; /* default NO_SYNC */
} ucc_lib_params_t;

enum ucc_lib_attr_field {
    UCC_LIB_ATTR_FIELD_THREAD_MODE     = UCC_BIT(0),
    UCC_LIB_ATTR_FIELD_COLL_TYPES      = UCC_BIT(1),
    UCC_LIB_ATTR_FIELD_REDUCTION_TYPES = UCC_BIT(2),
    UCC_LIB_ATTR_FIELD_SYNC_TYPE       = UCC_BIT(3)
};

typedef struct ucc_lib_attr {
    uint64_t mask;
    ucc_thread_mode_t thread_mode; /* the mode that was asked for */
    uint64_t coll_types;           /* ucc_coll_type_t bits */
    uint64_t reduction_types;      /* UCC_BIT(op) for each ucc_reduction_op_t */
    ucc_coll_sync_type_t sync_type;
} ucc_lib_attr_t;

/* The version of the API that the loaded library implements. */
void ucc_get_version(unsigned *major_version, unsigned *minor_version, unsigned *release_number);
const char *ucc_get_version_string(void);

/* What ucc_init() calls. A caller built for a newer API gets a warning, and a library. */
ucc_status_t ucc_init_version(unsigned api_major_version, unsigned api_minor_version,
                              const ucc_lib_params_t *params, ucc_lib_config_h config,
                              ucc_lib_h *lib);

/* Makes a library, without communicating. A process may have several. A NULL config stands for
 * what ucc_lib_config_read(NULL, NULL, ...) gives. */
static inline ucc_status_t ucc_init(const ucc_lib_params_t *params, ucc_lib_config_h config,
                                    ucc_lib_h *lib)
{
    return ucc_init_version(UCC_API_MAJOR, UCC_API_MINOR, params, config, lib);
}

ucc_status_t ucc_lib_get_attr(ucc_lib_h lib, ucc_lib_attr_t *attr);

/* Frees the library. While it has contexts, gives UCC_ERR_INVALID_PARAM and changes nothing. */
ucc_status_t ucc_finalize(ucc_lib_h lib);

/* ---- Contexts ---- */

/* A range of the caller's memory, `len` bytes long. */
typedef struct ucc_mem_map {
    void *address;
    size_t len;
} ucc_mem_map_t;

typedef struct ucc_mem_map_params {
    ucc_mem_map_t *segments;
    uint64_t n_segments;
} ucc_mem_map_params_t;

typedef enum {
    UCC_CONTEXT_EXCLUSIVE = 0, /* a promise of one team at a time, which Tutti does not need */
    UCC_CONTEXT_SHARED    = 1  /* carries any number */
} ucc_context_type_t;

enum ucc_context_params_field {
    UCC_CONTEXT_PARAM_FIELD_TYPE       = UCC_BIT(0),
    UCC_CONTEXT_PARAM_FIELD_SYNC_TYPE  = UCC_BIT(1),
    UCC_CONTEXT_PARAM_FIELD_OOB        = UCC_BIT(2),
    UCC_CONTEXT_PARAM_FIELD_ID         = UCC_BIT(3),
    UCC_CONTEXT_PARAM_FIELD_MEM_PARAMS = UCC_BIT(4)
};

typedef struct ucc_context_params {
    uint64_t mask;
    ucc_context_type_t type; /* default SHARED */
    ucc_coll_sync_type_t sync_type;
    ucc_context_oob_coll_t oob;      /* numbers the contexts, so that teams need no OOB */
    uint64_t ctx_id;                 /* not used, so it need not be unique */
    ucc_mem_map_params_t mem_params; /* memory that collectives will use; never required */
} ucc_context_params_t;

enum ucc_context_attr_field {
    UCC_CONTEXT_ATTR_FIELD_TYPE             = UCC_BIT(0),
    UCC_CONTEXT_ATTR_FIELD_SYNC_TYPE        = UCC_BIT(1),
    UCC_CONTEXT_ATTR_FIELD_CTX_ADDR         = UCC_BIT(2),
    UCC_CONTEXT_ATTR_FIELD_CTX_ADDR_LEN     = UCC_BIT(3),
    UCC_CONTEXT_ATTR_FIELD_WORK_BUFFER_SIZE = UCC_BIT(4)
};

typedef struct ucc_context_attr {
    uint64_t mask;
    ucc_context_type_t type;
    ucc_coll_sync_type_t sync_type;
    ucc_context_addr_h ctx_addr;         /* owned by the context; peers may be sent a copy */
    ucc_context_addr_len_t ctx_addr_len; /* in bytes */
    uint64_t global_work_buffer_size;    /* to allocate for global_work_buffer; never 0 */
} ucc_context_attr_t;

/* With an OOB, all its ranks call this together, and it blocks. Without one it is local. A NULL
 * config stands for the library's options. */
ucc_status_t ucc_context_create(ucc_lib_h lib, const ucc_context_params_t *params,
                                ucc_context_config_h config, ucc_context_h *context);

ucc_status_t ucc_context_get_attr(ucc_context_h context, ucc_context_attr_t *attr);

/* Advances all the context's collectives, runs the callbacks of those that end, and returns UCC_OK
 * without blocking. A collective's failure shows on its request, not here. */
ucc_status_t ucc_context_progress(ucc_context_h context);

/* Frees the context. While it has teams, gives UCC_ERR_INVALID_PARAM and changes nothing. */
ucc_status_t ucc_context_destroy(ucc_context_h context);

/* ---- Mapped memory ---- */

typedef enum {
    UCC_MEM_MAP_MODE_EXPORT         = 0,
    UCC_MEM_MAP_MODE_IMPORT         = 1,
    UCC_MEM_MAP_MODE_EXPORT_OFFLOAD = 2, /* the same two, on behalf of an offload device */
    UCC_MEM_MAP_MODE_IMPORT_OFFLOAD = 3,
    UCC_MEM_MAP_MODE_LAST           = 4
} ucc_mem_map_mode_t;

/* A local call. EXPORT describes the one segment of `params` in a new handle: a flat block of
 * *memh_size bytes, to be sent to peers. IMPORT takes over a malloc'ed copy of such a block, given
 * in *memh, and sets *memh_size to 0. No collective requires a handle. */
ucc_status_t ucc_mem_map(ucc_context_h context, ucc_mem_map_mode_t mode,
                         const ucc_mem_map_params_t *params, size_t *memh_size,
                         ucc_mem_map_mem_h *memh);

/* Frees a handle, exported or imported, and sets *memh to NULL. */
ucc_status_t ucc_mem_unmap(ucc_mem_map_mem_h *memh);

/* ---- Teams ---- */

/* How ranks know that their untagged collectives are the same one. Tagged collectives always match
 * by tag, and equal tags in the order of posting. */
typedef enum {
    /* By order of init. Posts come in one order too, but for persistent requests. The default. */
    UCC_COLLECTIVE_POST_ORDERED          = 0,
    UCC_COLLECTIVE_INIT_AND_POST_ORDERED = 4,
    /* By order of init. Each rank posts in any order. */
    UCC_COLLECTIVE_POST_UNORDERED = 1,
    UCC_COLLECTIVE_INIT_ORDERED   = 2,
    /* By order of posting. Each rank inits in any order. */
    UCC_COLLECTIVE_INIT_UNORDERED          = 3,
    UCC_COLLECTIVE_INIT_AND_POST_UNORDERED = 5
} ucc_post_ordering_t;

/* An endpoint ("ep") is the caller's number for a member of a team. */
typedef enum {
    UCC_COLLECTIVE_EP_RANGE_CONTIG    = 0, /* eps are 0 to size - 1, and are the ranks */
    UCC_COLLECTIVE_EP_RANGE_NONCONTIG = 1  /* any distinct numbers */
} ucc_ep_range_type_t;

enum ucc_team_flags {
    UCC_TEAM_FLAG_COLL_WORK_BUFFER = UCC_BIT(0) /* collectives will bring a global_work_buffer */
};

enum ucc_team_params_field {
    UCC_TEAM_PARAM_FIELD_ORDERING          = UCC_BIT(0),
    UCC_TEAM_PARAM_FIELD_OUTSTANDING_COLLS = UCC_BIT(1),
    UCC_TEAM_PARAM_FIELD_EP                = UCC_BIT(2),
    UCC_TEAM_PARAM_FIELD_EP_LIST           = UCC_BIT(3),
    UCC_TEAM_PARAM_FIELD_EP_RANGE          = UCC_BIT(4),
    UCC_TEAM_PARAM_FIELD_TEAM_SIZE         = UCC_BIT(5),
    UCC_TEAM_PARAM_FIELD_SYNC_TYPE         = UCC_BIT(6),
    UCC_TEAM_PARAM_FIELD_OOB               = UCC_BIT(7),
    UCC_TEAM_PARAM_FIELD_P2P_CONN          = UCC_BIT(8),
    UCC_TEAM_PARAM_FIELD_MEM_PARAMS        = UCC_BIT(9),
    UCC_TEAM_PARAM_FIELD_EP_MAP            = UCC_BIT(10),
    UCC_TEAM_PARAM_FIELD_ID                = UCC_BIT(11),
    UCC_TEAM_PARAM_FIELD_FLAGS             = UCC_BIT(12)
};

/* Members find each other by `oob`, `ep_map` or `p2p_conn`. With none of them, eps are ranks of the
 * context's OOB. An OOB is enough by itself. Fields that give the size or the rank must agree. */
typedef struct ucc_team_params {
    uint64_t mask;
    uint64_t flags; /* ucc_team_flags */
    ucc_post_ordering_t ordering;
    uint64_t outstanding_colls; /* a post beyond this many in flight gives UCC_ERR_NO_RESOURCE */
    uint64_t ep;                /* this member's */
    uint64_t *ep_list;          /* every member's; a rank is its ep's index here */
    ucc_ep_range_type_t ep_range;
    uint64_t team_size;
    ucc_coll_sync_type_t sync_type;
    ucc_team_oob_coll_t oob; /* spans exactly the members */
    ucc_team_p2p_conn_t p2p_conn;
    ucc_mem_map_params_t mem_params; /* memory that collectives will use; never required */
    ucc_ep_map_t ep_map;
    uint64_t id; /* the caller's number for the team, equal on all members */
} ucc_team_params_t;

enum ucc_team_attr_field {
    UCC_TEAM_ATTR_FIELD_POST_ORDERING     = UCC_BIT(0),
    UCC_TEAM_ATTR_FIELD_OUTSTANDING_CALLS = UCC_BIT(1),
    UCC_TEAM_ATTR_FIELD_EP                = UCC_BIT(2),
    UCC_TEAM_ATTR_FIELD_EP_RANGE          = UCC_BIT(3),
    UCC_TEAM_ATTR_FIELD_SYNC_TYPE         = UCC_BIT(4),
    UCC_TEAM_ATTR_FIELD_MEM_PARAMS        = UCC_BIT(5),
    UCC_TEAM_ATTR_FIELD_SIZE              = UCC_BIT(6),
    UCC_TEAM_ATTR_FIELD_EPS               = UCC_BIT(7)
};

/* The fields of ucc_team_params_t, as they are in force. */
typedef struct ucc_team_attr {
    uint64_t mask;
    ucc_post_ordering_t ordering;
    uint64_t outstanding_colls;
    uint64_t ep;
    ucc_ep_range_type_t ep_range;
    ucc_coll_sync_type_t sync_type;
    ucc_mem_map_params_t mem_params;
    uint32_t size;
    uint64_t *eps; /* every member's ep, in rank order; owned by the team */
} ucc_team_attr_t;

/* Starts to make a team; every member calls it. Of several contexts the team uses the first, and
 * progress on any of them advances it. */
ucc_status_t ucc_team_create_post(ucc_context_h *contexts, uint32_t num_contexts,
                                  const ucc_team_params_t *params, ucc_team_h *team);

/* Starts to make a team of the parent's ranks that pass a nonzero `included`, ordered by my_ep.
 * Every rank of the parent calls it. The others get a team of size 0, to test and destroy. */
ucc_status_t ucc_team_create_from_parent(uint64_t my_ep, uint32_t included, ucc_team_h parent,
                                         ucc_team_h *team);

/* Advances the making of a team. Call it until it is no longer UCC_INPROGRESS. */
ucc_status_t ucc_team_create_test(ucc_team_h team);

ucc_status_t ucc_team_get_attr(ucc_team_h team, ucc_team_attr_t *attr);

/* Frees a team whose collectives have ended. It is local, so ranks need not agree on an order. */
ucc_status_t ucc_team_destroy(ucc_team_h team);

/* ---- Collectives ---- */

typedef struct ucc_coll_buffer_info {
    void *buffer;
    ucc_count_t count;
    ucc_datatype_t datatype;
    ucc_memory_type_t mem_type;
} ucc_coll_buffer_info_t;

/* A block for each rank. Init copies both arrays. Whatever their declared types, their entries are
 * 32 bits wide unless a 64BIT flag says otherwise. */
typedef struct ucc_coll_buffer_info_v {
    void *buffer; /* may be NULL, if displacements lead from address 0 */
    ucc_count_t *counts;
    ucc_aint_t *displacements;
    ucc_datatype_t datatype;
    ucc_memory_type_t mem_type;
} ucc_coll_buffer_info_v_t;

typedef enum {
    UCC_COLL_ARGS_FLAG_IN_PLACE            = UCC_BIT(0), /* see ucc_coll_args_t */
    UCC_COLL_ARGS_FLAG_PERSISTENT          = UCC_BIT(1), /* may be posted again once complete */
    UCC_COLL_ARGS_FLAG_COUNT_64BIT         = UCC_BIT(2), /* entries of counts */
    UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT = UCC_BIT(3), /* entries of displacements */
    UCC_COLL_ARGS_FLAG_CONTIG_SRC_BUFFER   = UCC_BIT(4), /* blocks follow each other without gaps */
    UCC_COLL_ARGS_FLAG_CONTIG_DST_BUFFER   = UCC_BIT(5),
    UCC_COLL_ARGS_FLAG_TIMEOUT             = UCC_BIT(6), /* `timeout` is set */
    UCC_COLL_ARGS_FLAG_MEM_MAPPED_BUFFERS  = UCC_BIT(7), /* the buffers lie in mapped memory */
    UCC_COLL_ARGS_FLAG_SRC_MEMH_GLOBAL     = UCC_BIT(8), /* global_memh is set, not local_memh */
    UCC_COLL_ARGS_FLAG_DST_MEMH_GLOBAL     = UCC_BIT(9)
} ucc_coll_args_flags_t;

/* Further bits of `flags`. They state a preference, and never change a result. */
typedef enum {
    UCC_COLL_ARGS_HINT_OPTIMIZE_OVERLAP_CPU = UCC_BIT(24), /* the CPU has other work meanwhile */
    UCC_COLL_ARGS_HINT_OPTIMIZE_OVERLAP_GPU = UCC_BIT(25), /* the GPU has */
    UCC_COLL_ARGS_HINT_OPTIMIZE_LATENCY     = UCC_BIT(26), /* the caller only waits */
    UCC_COLL_ARGS_HINT_CONTIG_SRC_BUFFER    = UCC_COLL_ARGS_FLAG_CONTIG_SRC_BUFFER,
    UCC_COLL_ARGS_HINT_CONTIG_DST_BUFFER    = UCC_COLL_ARGS_FLAG_CONTIG_DST_BUFFER
} ucc_coll_args_hints_t;

/* Who hears of a failure. In Tutti, one that comes after post always reaches the whole team. */
typedef enum { UCC_ERR_TYPE_LOCAL = 0, UCC_ERR_TYPE_GLOBAL = 1 } ucc_error_type_t;

enum ucc_coll_args_field {
    UCC_COLL_ARGS_FIELD_FLAGS              = UCC_BIT(0),
    UCC_COLL_ARGS_FIELD_TAG                = UCC_BIT(1),
    UCC_COLL_ARGS_FIELD_CB                 = UCC_BIT(2),
    UCC_COLL_ARGS_FIELD_GLOBAL_WORK_BUFFER = UCC_BIT(3),
    UCC_COLL_ARGS_FIELD_ACTIVE_SET         = UCC_BIT(4),
    UCC_COLL_ARGS_FIELD_MEM_MAP_SRC_MEMH   = UCC_BIT(5),
    UCC_COLL_ARGS_FIELD_MEM_MAP_DST_MEMH   = UCC_BIT(6)
};

/* "one" is `info` with the count of one block, "all" is `info` with the count of every rank's block
 * together, and "v" is `info_v`. A side that a rank does not use is never read. Collectives that
 * only move data match by bytes, so their datatypes may differ.
 *
 *                     src           dst           with IN_PLACE
 *   BCAST             one           -
 *   ALLREDUCE         one           one           dst holds the input
 *   REDUCE            one           one, at root  at root, dst holds the input
 *   ALLGATHER(V)      one           all (v)       this rank's block is already in dst
 *   GATHER(V)         one           all (v), root at root, its block is already in dst
 *   SCATTER(V)        all (v), root one           at root, its block stays in src
 *   ALLTOALL(V)       all (v)       all (v)       dst holds the input
 *   REDUCE_SCATTER    all           one           dst is "all" and holds the input; the result
 *                                                 replaces this rank's block
 *   REDUCE_SCATTERV   all           v             likewise. Displacements are never read
 */
typedef struct ucc_coll_args {
    uint64_t mask;
    ucc_coll_type_t coll_type;
    union {
        ucc_coll_buffer_info_t info;
        ucc_coll_buffer_info_v_t info_v;
    } src;
    union {
        ucc_coll_buffer_info_t info;
        ucc_coll_buffer_info_v_t info_v;
    } dst;
    ucc_reduction_op_t op;       /* for reductions */
    uint64_t flags;              /* ucc_coll_args_flags_t and ucc_coll_args_hints_t */
    uint64_t root;               /* a team rank, for collectives that have one */
    ucc_error_type_t error_type; /* never read */
    ucc_coll_id_t tag;           /* see ucc_post_ordering_t */
    void *global_work_buffer;    /* scratch space in mapped memory; never required */
    ucc_coll_callback_t cb;
    double timeout; /* seconds from post until UCC_ERR_TIMED_OUT */
    /* Only the team ranks start + i * stride, for i < size, take part, and only they call. */
    struct {
        uint64_t start;
        int64_t stride;
        uint64_t size;
    } active_set;
    /* Handles from ucc_mem_map() for each side: this rank's, or an array of every rank's. */
    union {
        ucc_mem_map_mem_h local_memh;
        ucc_mem_map_mem_h *global_memh;
    } src_memh;
    union {
        ucc_mem_map_mem_h local_memh;
        ucc_mem_map_mem_h *global_memh;
    } dst_memh;
} ucc_coll_args_t;

/* Checks the arguments and makes a request, which keeps no pointer into `args`. What is not served
 * is refused here, with UCC_ERR_NOT_SUPPORTED on every rank, so that a caller can fall back. */
ucc_status_t ucc_collective_init(ucc_coll_args_t *args, ucc_coll_req_h *request, ucc_team_h team);

/* Starts the collective and returns UCC_OK, even if it has already ended. Until it ends, its
 * buffers are the library's. After an error, nothing was started and no callback comes. */
ucc_status_t ucc_collective_post(ucc_coll_req_h request);

/* Both of the above. After an error there is no request to finalize. */
ucc_status_t ucc_collective_init_and_post(ucc_coll_args_t *args, ucc_coll_req_h *request,
                                          ucc_team_h team);

/* The request's status; this makes no progress. Once it is UCC_OK the results are visible to this
 * thread, and no peer needs more of this rank. A dead peer (UCC_ERR_IO_ERROR), ranks that disagree
 * (UCC_ERR_INVALID_PARAM) or a timeout fails the whole team, on all ranks, for good. */
static inline ucc_status_t ucc_collective_test(ucc_coll_req_h request)
{
    return __atomic_load_n(&request->status, __ATOMIC_ACQUIRE);
}

/* Frees a request. While it is in progress, gives UCC_ERR_INVALID_PARAM and changes nothing. */
ucc_status_t ucc_collective_finalize(ucc_coll_req_h request);

/* ---- Execution engines: collectives that start when other work has finished ---- */

typedef enum ucc_ee_type {
    UCC_EE_FIRST       = 0,
    UCC_EE_CUDA_STREAM = UCC_EE_FIRST,
    UCC_EE_CPU_THREAD,
    UCC_EE_ROCM_STREAM,
    UCC_EE_LAST,
    UCC_EE_UNKNOWN = UCC_EE_LAST
} ucc_ee_type_t;

typedef struct ucc_ee_params {
    ucc_ee_type_t ee_type;
    void *ee_context; /* the stream, for an engine that is one */
    size_t ee_context_size;
} ucc_ee_params_t;

typedef enum ucc_event_type {
    UCC_EVENT_COLLECTIVE_POST     = UCC_BIT(0), /* from the library: `req` has been started */
    UCC_EVENT_COLLECTIVE_COMPLETE = UCC_BIT(1), /* from the library: `req` has ended */
    UCC_EVENT_COMPUTE_COMPLETE    = UCC_BIT(2), /* from the caller: the input is ready */
    UCC_EVENT_OVERFLOW            = UCC_BIT(3)  /* never sent */
} ucc_event_type_t;

typedef struct ucc_event {
    ucc_event_type_t ev_type;
    void *ev_context; /* the caller's own */
    size_t ev_context_size;
    ucc_coll_req_h req;
} ucc_ev_t;

ucc_status_t ucc_ee_create(ucc_team_h team, const ucc_ee_params_t *params, ucc_ee_h *ee);

/* May come after the team has been destroyed. */
ucc_status_t ucc_ee_destroy(ucc_ee_h ee);

/* Posts ev->req behind a trigger; ev->ev_type is UCC_EVENT_COMPUTE_COMPLETE. On a stream, the
 * trigger is the work queued so far. On a CPU thread, it is one ucc_ee_set_event(), made before or
 * after this call; the collective then starts in progress. */
ucc_status_t ucc_collective_triggered_post(ucc_ee_h ee, ucc_ev_t *ev);

/* Gives the engine a copy of the caller's event. */
ucc_status_t ucc_ee_set_event(ucc_ee_h ee, ucc_ev_t *ev);

/* Takes the library's oldest event, or gives UCC_ERR_NOT_FOUND. ucc_ee_ack_event() frees it. */
ucc_status_t ucc_ee_get_event(ucc_ee_h ee, ucc_ev_t **ev);
ucc_status_t ucc_ee_ack_event(ucc_ee_h ee, ucc_ev_t *ev);

/* Makes progress until the library has an event, and moves it to *ev. It needs no ack. */
ucc_status_t ucc_ee_wait(ucc_ee_h ee, ucc_ev_t *ev);

END_C_DECLS

#endif

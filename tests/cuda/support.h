/* The harness's calls, with their buffers moved to a GPU: the stand-in's, or with
 * UCC_CUDA_MODULE=cuda a real one. */
#ifndef TUTTI_TESTS_CUDA_SUPPORT_H
#define TUTTI_TESTS_CUDA_SUPPORT_H

#include "harness/harness.h"
#include "modules/cuda.h"

/* Small, so that small calls have many segments and rounds. */
enum { SEGMENT = 16384 };
#define STAGED "UCC_CUDA_SEGMENT=16K"
#define IPC    "UCC_CUDA_SEGMENT=16K UCC_CUDA_IPC=y"
#define TRACED " UCC_COLL_TRACE=debug"

#define CHECK_CUDA(call) check_cuda(__FILE__, __LINE__, call)
void check_cuda(const char *file, int line, const char *why);

extern const cuda_module_t *cuda;
extern cuda_device_t *device;

/* As a case's `prepare`, or later. It skips the case if there is no GPU. */
void gpu_start(int rank, int size);

/* Loads the module and no more. */
void gpu_load(void);

/* Skips the case on a real GPU. */
void needs_mock(void);

typedef enum { ON_HOST, ON_DEVICE, MANAGED, UNDECLARED, N_PLACES } place_t;

/* A copy of a buffer, guards included. */
typedef struct {
    char *host;
    char *device; /* NULL if the call uses `host` itself */
    size_t bytes;
    cuda_memory_t kind;
} twin_t;

typedef struct {
    call_t *call;
    twin_t source;
    twin_t target;
} gpu_call_t;

gpu_call_t gpu_prepare(const team_t *team, spec_t spec, place_t source, place_t target);

/* These queue copies on `stream`. */
void gpu_send_inputs(const gpu_call_t *call, void *stream);
void gpu_fetch_result(const gpu_call_t *call, void *stream);

/* The first waits for the copies; the second for the call, and verifies it. */
void gpu_load_inputs(const gpu_call_t *call);
void gpu_wait(const gpu_call_t *call);
void gpu_free(const gpu_call_t *call);

gpu_call_t gpu_begin(const team_t *team, spec_t spec, place_t source, place_t target);
void gpu_run(const team_t *team, spec_t spec, place_t source, place_t target);

/* With TRACED: since the log was last read, a vote has chosen `way`. */
#define CHECK_RAN_BY(way) CHECK(strstr(test_log(), "by " way) != NULL)

#endif

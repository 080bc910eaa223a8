/* An allgather on PMIx: put, fence, get. */
#include "modules/pmix.h"

#include <math.h>
#include <pmix.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* PMIx has one connection for a process. A fence that timed out may still end later, on PMIx's
 * thread, which is why its state is here too. */
static struct {
    pid_t owner; /* 0 before the first open */
    pmix_proc_t self;
    uint32_t size;
    unsigned round; /* a key can be put only once */
    pmix_info_t collect;
    pthread_mutex_t lock;
    pthread_cond_t fence_ended;
    bool in_fence;
    pmix_status_t fence_status;
} client = {.lock = PTHREAD_MUTEX_INITIALIZER, .fence_ended = PTHREAD_COND_INITIALIZER};

/* Launchers take an exit without PMIx_Finalize() for a failure. A forked child must not speak for
 * its parent. */
static void client_finalize(void)
{
    if (client.owner == getpid()) {
        PMIx_Finalize(NULL, 0);
    }
}

static pmix_status_t client_get(pmix_rank_t rank, const char *key, const pmix_info_t *how,
                                pmix_value_t **value)
{
    pmix_proc_t proc = client.self;

    proc.rank = rank;
    return PMIx_Get(&proc, key, how, (how != NULL) ? 1 : 0, value);
}

static pmix_info_t info_flag(const char *key)
{
    pmix_info_t info = {.value = {.type = PMIX_BOOL, .data.flag = true}};

    snprintf(info.key, sizeof(info.key), "%s", key);
    return info;
}

static const char *client_open(uint32_t *rank, uint32_t *size)
{
    pmix_value_t *value;
    pmix_status_t status;

    if (client.owner == 0) {
        status = PMIx_Init(&client.self, NULL, 0);
        if (status != PMIX_SUCCESS) {
            return PMIx_Error_string(status);
        }
        client.owner   = getpid();
        client.collect = info_flag(PMIX_COLLECT_DATA);
        atexit(client_finalize);
    }
    if (client.owner != getpid()) {
        return "this process was forked from the rank";
    }
    status = client_get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, NULL, &value);
    if (status != PMIX_SUCCESS) {
        return PMIx_Error_string(status);
    }
    client.size = value->data.uint32;
    PMIX_VALUE_RELEASE(value);
    *rank = client.self.rank;
    *size = client.size;
    return NULL;
}

static void client_on_fence(pmix_status_t status, void *arg)
{
    (void)arg;
    pthread_mutex_lock(&client.lock);
    client.in_fence     = false;
    client.fence_status = status;
    pthread_cond_signal(&client.fence_ended);
    pthread_mutex_unlock(&client.lock);
}

/* Servers may ignore PMIX_TIMEOUT, so the deadline is ours. */
static pmix_status_t client_fence(double timeout)
{
    const double longest = 1e9;
    double seconds       = fmin(timeout, longest);
    struct timespec deadline;
    int error = 0;

    clock_gettime(CLOCK_MONOTONIC, &deadline);
    seconds += (double)deadline.tv_nsec * 1e-9;
    deadline.tv_sec += (time_t)seconds;
    deadline.tv_nsec = (long)((seconds - floor(seconds)) * 1e9);

    pthread_mutex_lock(&client.lock);
    bool stuck      = client.in_fence;
    client.in_fence = true;
    pthread_mutex_unlock(&client.lock);
    if (stuck) {
        return PMIX_ERR_RESOURCE_BUSY;
    }

    pmix_status_t status = PMIx_Fence_nb(NULL, 0, &client.collect, 1, client_on_fence, NULL);
    if (status != PMIX_SUCCESS) {
        client_on_fence((status == PMIX_OPERATION_SUCCEEDED) ? PMIX_SUCCESS : status, NULL);
    }
    pthread_mutex_lock(&client.lock);
    while (client.in_fence && (error == 0)) {
        error =
            pthread_cond_clockwait(&client.fence_ended, &client.lock, CLOCK_MONOTONIC, &deadline);
    }
    status = client.in_fence ? PMIX_ERR_TIMEOUT : client.fence_status;
    pthread_mutex_unlock(&client.lock);
    return status;
}

static pmix_status_t client_get_block(uint32_t rank, const char *key, void *block, size_t size)
{
    pmix_value_t *value;

    pmix_status_t status = client_get(rank, key, NULL, &value);
    if (status != PMIX_SUCCESS) {
        return status;
    }
    if ((value->type == PMIX_BYTE_OBJECT) && (value->data.bo.size == size)) {
        memcpy(block, value->data.bo.bytes, size);
    } else {
        status = PMIX_ERR_TYPE_MISMATCH;
    }
    PMIX_VALUE_RELEASE(value);
    return status;
}

/* Asking about a rank that has put nothing takes a second, so stop at the first. */
static uint32_t client_find_missing(const char *key)
{
    pmix_info_t briefly = {.key = PMIX_TIMEOUT, .value = {.type = PMIX_INT, .data.integer = 1}};
    uint32_t rank;

    for (rank = 0; rank < client.size; rank++) {
        pmix_value_t *value;

        if (client_get(rank, key, &briefly, &value) != PMIX_SUCCESS) {
            break;
        }
        PMIX_VALUE_RELEASE(value);
    }
    return rank;
}

static const char *client_allgather(const void *send, void *recv, size_t size, double timeout,
                                    pmix_failure_t *failure)
{
    pmix_value_t block = {.type = PMIX_BYTE_OBJECT, .data.bo = {(char *)send, size}};
    pmix_key_t key;

    snprintf(key, sizeof(key), "tutti.%u", client.round++);
    *failure = (pmix_failure_t){.missing = client.size};

    pmix_status_t status = PMIx_Put(PMIX_GLOBAL, key, &block);
    if (status == PMIX_SUCCESS) {
        status = PMIx_Commit();
    }
    if (status == PMIX_SUCCESS) {
        status = client_fence(timeout);
        if (status != PMIX_SUCCESS) {
            *failure = (pmix_failure_t){status == PMIX_ERR_TIMEOUT, client_find_missing(key)};
        }
    }
    for (uint32_t rank = 0; (rank < client.size) && (status == PMIX_SUCCESS); rank++) {
        status = client_get_block(rank, key, (char *)recv + (rank * size), size);
        if (status != PMIX_SUCCESS) {
            failure->missing = rank;
        }
    }
    return (status == PMIX_SUCCESS) ? NULL : PMIx_Error_string(status);
}

const pmix_module_t tutti_module_pmix = {.open = client_open, .allgather = client_allgather};

/* Options. One table (options.c) gives their names, defaults, parsers and documentation. */
#ifndef TUTTI_BASE_OPTIONS_H
#define TUTTI_BASE_OPTIONS_H

#include "base/log.h"

#include <ucc/api/ucc.h>

#include <stdbool.h>
#include <stdio.h>

enum { OPTION_TEXT_MAX = 256 };

/* Bits of options_t.tls. */
enum { TLS_SHM = 1, TLS_UCP = 2 };

typedef enum { SWITCH_NO, SWITCH_YES, SWITCH_AUTO } option_switch_t;

/* Plain data: copy it by assignment. Times are in seconds, and INFINITY means never. */
typedef struct {
    log_level_t coll_trace;
    unsigned tls;
    bool reproducible;
    bool check_calls;
    double stall_time;
    option_switch_t yield;
    char host_id[OPTION_TEXT_MAX];
    size_t shm_size;
    unsigned shm_lanes;
    unsigned shm_group_size;
    option_switch_t shm_streaming;
    bool ucx_peer_errors;
    double ucx_keepalive;
    char net_devices[OPTION_TEXT_MAX];
    double net_latency;
    size_t net_bandwidth; /* bytes a second */
} options_t;

#endif

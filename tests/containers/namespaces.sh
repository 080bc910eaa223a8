#!/bin/bash
# Ranks in containers of their own, under one hostname.
source "$(dirname "$0")/../comm/cases.sh"

unshare --map-root-user --pid --fork --ipc --mount-proc mount -t tmpfs tmpfs /dev/shm ||
    skip 'cannot make namespaces'

steps=(all bytes=3000000 all)

# on_shm WRAPPER...: each rank runs under the wrapper, and may not use the network.
on_shm() {
    UCC_TLS=shm,self expect 0 tutti run -n 3 "$@" job "${steps[@]}"
    says 0 ''
}

# with_mount COMMAND: on both data paths.
with_mount() {
    local wrapper=(unshare --map-root-user --mount sh -c "$1"' && exec "$@"' -)
    on_shm "${wrapper[@]}"
    UCC_TLS=ucp,self expect 0 tutti run -n 3 "${wrapper[@]}" job "${steps[@]}"
    sed -i '/UCX .* could not stat shared memory device/d' last.out # which it then does without
    says 0 ''
}

case_own_user_namespaces() {
    on_shm unshare --map-root-user
}

case_one_user_under_different_names() {
    # shellcheck disable=SC2016
    on_shm sh -c 'exec unshare --map-user "$((1000 + TUTTI_RANK))" "$@"' -
}

case_nameless_user() {
    expect 0 tutti run -n 3 unshare --user job "${steps[@]}"
    says 3 ''
    says 3 'this rank uses the network'
}

# Every rank is pid 1.
case_own_pid_ipc_and_mount_namespaces() {
    on_shm unshare --map-root-user --pid --fork --kill-child --ipc --mount-proc
}

case_small_dev_shm() {
    with_mount 'mount -t tmpfs -o size=64m tmpfs /dev/shm'
}

case_tiny_dev_shm() {
    with_mount 'mount -t tmpfs -o size=1m tmpfs /dev/shm'
}

case_missing_dev_shm() {
    with_mount 'mount -t tmpfs tmpfs /dev'
}

run_cases "$@"

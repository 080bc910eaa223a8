#!/bin/bash
# The rendezvous between two hosts: network namespaces joined by a virtual cable.
source "$(dirname "$0")/cases.sh"

# UCX finds devices in /sys, which shows the network namespace that mounted it.
# shellcheck disable=SC2016
new_host=(--net --mount sh -c 'mount -t sysfs sysfs /sys && exec "$@"' -)

if [[ -z $IN_FIRST_HOST ]]; then
    unshare --map-root-user "${new_host[@]}" ip link add type veth ||
        skip 'cannot make a network namespace with a veth device'
    IN_FIRST_HOST=1 exec unshare --map-root-user "${new_host[@]}" bash "$0" "$@"
fi

case_ipv4_and_ipv6() {
    local second pids
    unshare "${new_host[@]}" sleep 120 &
    second=$!
    eventually grep -qx sleep /proc/$second/comm
    ip link add cable type veth peer name cable netns $second
    ip -batch - <<< 'link set lo up
        address add 10.0.0.1/24 dev cable
        address add fd00::1/64 dev cable nodad
        link set cable up'
    nsenter -t $second -n ip -batch - <<< 'link set lo up
        address add 10.0.0.2/24 dev cable
        address add fd00::2/64 dev cable nodad
        link set cable up'
    eventually grep -qx up /sys/class/net/cable/operstate
    eventually nsenter -t $second -m grep -qx up /sys/class/net/cable/operstate

    export WORLD_SIZE=3 MASTER_PORT=29500 UCC_JOIN_TIMEOUT=20 UCX_NET_DEVICES=cable
    for MASTER_ADDR in 10.0.0.1 '[fd00::1]'; do
        export MASTER_ADDR
        RANK=0 collectives > 0.out 2>&1 &
        pids=($!)
        RANK=2 collectives > 2.out 2>&1 &
        pids+=($!)
        RANK=1 expect 0 nsenter -t $second -n -m "$(command -v collectives)"
        ends 0 "${pids[0]}"
        ends 0 "${pids[1]}"
    done
    MASTER_ADDR=10.0.0.2 RANK=0 expect 1 rank join
    says 1 'cannot listen on 10.0.0.2 port 30518'
}

run_cases "$@"

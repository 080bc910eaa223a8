#!/bin/bash
# `tutti run`.
# shellcheck disable=SC2016 # the ranks' shells expand the quoted variables
source "$(dirname "$0")/cases.sh"

all_gone() {
    local pid
    while read -r pid; do
        ! grep -qs '^State:.[^Z]' "/proc/$pid/status" || return 1
    done < pids
}

# Starts two ranks, each with a child and with a daemon that ignores SIGTERM.
start_family() {
    "$@" tutti run -n 2 sh -c '
        sleep 60 & echo $! >> pids
        (setsid sh -c "trap \"\" TERM; echo \$\$ >> pids; exec sleep 60" &)
        echo $PPID > keeper; echo $$ >> pids; wait' > family.out 2>&1 &
    launcher=$!
    eventually has_lines 6 pids
}

case_usage() {
    expect 0 tutti --help
    says 1 '^  tutti run -n'
    expect 0 tutti run --help
    expect 2 tutti
    expect 2 tutti walk
    expect 2 tutti run true
    expect 2 tutti run -n 2
    expect 2 tutti run -n 2 --fast true
    for count in 0 -1 4x '' 4097 99999999999999999999; do
        expect 2 tutti run -n "$count" true
        says 1 'from 1 to 4096'
    done
}

case_cannot_run() {
    expect 127 tutti run -n 8 ./absent
    says 1 .
    touch plain
    expect 126 tutti run -n 8 ./plain
    says 1 "cannot run './plain': Permission denied"
    expect 125 bash -c 'ulimit -n 128; tutti run -n 200 true'
    says 1 'ulimit'
}

case_arguments_and_input() {
    expect 0 tutti run -n 3 sh -c 'echo "$TUTTI_RANK/$TUTTI_SIZE $0 $1 <$(cat)>"' -n 'a  $b' <<< text
    says 1 '^0/3 -n a  \$b <text>$'
    says 2 '^[12]/3 -n a  \$b <>$'
    expect 0 tutti run -n 1 grep -E '^Sig(Blk|Ign)' /proc/self/status
    mv last.out rank.out
    expect 0 grep -E '^Sig(Blk|Ign)' /proc/self/status
    cmp last.out rank.out || fail 'a rank starts with other signals blocked or ignored'
}

case_binding() {
    local cpus=(grep Cpus_allowed_list /proc/self/status) own last
    own=$("${cpus[@]}")
    last=${own##*[^0-9]}
    expect 0 tutti run -n "$(nproc)" "${cpus[@]}"
    [[ $(sort -u last.out | grep -cE ':.[0-9]+$') == $(nproc) ]] || fail 'not a CPU each'
    expect 0 tutti run -n "$(nproc)" --no-bind "${cpus[@]}"
    says "$(nproc)" "^$own$"
    expect 0 tutti run -n $(($(nproc) + 1)) "${cpus[@]}"
    says $(($(nproc) + 1)) "^$own$"
    expect 0 taskset -c "$last" tutti run -n 1 "${cpus[@]}"
    says 1 ":.$last$"
}

case_failure_stops_the_rest() {
    expect 7 tutti run -n 3 sh -c 'echo $$ >> pids
        case $TUTTI_RANK in 0) trap "" TERM;; 1) exit 7;; esac; exec sleep 60'
    says 1 '^tutti run: rank 1 \(pid [0-9]+\) exited with status 7$'
    says 1 '^tutti run: rank'
    all_gone || fail 'a rank is left'
}

case_keep_going() {
    expect 137 tutti run -n 3 -k sh -c '[ $TUTTI_RANK = 1 ] && kill -9 $$; sleep 1.3; echo done'
    says 1 'rank 1 .* was killed by signal 9 \(Killed\)'
    says 2 '^done$'
}

case_signals_are_passed_on() {
    tutti run -n 2 sh -c 'trap "echo got >> got" USR1; echo $$ >> pids
        while :; do sleep 0.05; done' > last.out 2>&1 &
    eventually has_lines 2 pids
    kill -USR1 $!
    eventually has_lines 2 got
    kill -TERM $!
    ends 143 $!
    says 0 '^tutti run: rank'
    all_gone || fail 'a rank is left'
}

case_nothing_left_after_success() {
    expect 0 tutti run -n 2 sh -c 'setsid sleep 60 & echo $! >> pids'
    all_gone || fail 'a grandchild is left'
}

case_nothing_left_after_kill() {
    start_family
    kill -KILL $launcher
    cat keeper >> pids
    eventually all_gone
}

case_nothing_left_after_kill_of_group() {
    start_family setsid
    kill -KILL -- -$launcher
    eventually all_gone
}

case_nothing_left_after_kill_of_keeper() {
    start_family
    kill -KILL "$(cat keeper)"
    ends 137 $launcher
    all_gone || fail 'a process is left'
}

case_many_ranks() {
    expect 0 tutti run -n 65 rank join
    [[ $(sort -u last.out | grep -c '^joined .*/65$') == 65 ]] || fail 'not 65 ranks'
}

case_joining_again() {
    expect 0 tutti run -n 3 sh -c 'rank join 3 && rank nest && rank join'
    says 12 '^joined'
}

case_launchers_nest() {
    expect 0 tutti run -n 2 tutti run -n 3 rank join
    says 6 '^joined ./3'
}

case_rank_never_joins() {
    expect 1 tutti run -n 3 -k sh -c '[ $TUTTI_RANK = 1 ] || rank join'
    says 2 'join: rank 1 exited with status 0 before joining'
}

# Rank 2 comes only after rank 1 has been killed in its join. The wrapper of rank 1 lives on.
case_rank_dies_while_joining() {
    expect 0 tutti run -n 3 sh -c 'case $TUTTI_RANK in
        0) ! rank join && touch told;;
        1) rank join & until ls -l /proc/$!/fd | grep -qE " [3-9] -> socket"; do sleep 0.01; done
           sleep 0.2; kill -9 $!; until [ -e over ]; do sleep 0.01; done;;
        2) until [ -e told ]; do sleep 0.01; done; ! rank join && touch over;;
        esac'
    says 2 'join: rank 1 died or gave up before joining'
}

case_rank_cannot_start() {
    expect 0 tutti run -n 3 sh -c '! UCC_STALL_TIME=$([ $TUTTI_RANK = 2 ] && echo soon) rank join &&
        rank join'
    says 2 'join: rank 2 could not start'
    says 3 '^joined'
}

case_wrapper_closes_descriptor() {
    expect 1 tutti run -n 1 bash -c 'eval "exec ${TUTTI_DOOR%:*}> file"; rank join'
    says 1 'TUTTI_DOOR=.* was closed'
}

run_cases "$@"

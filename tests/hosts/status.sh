#!/bin/bash
# `tutti status`, on jobs that hang.
source "$(dirname "$0")/../comm/cases.sh"

pid_of() {
    awk -v rank="$1" '($2 == rank) && /is ready/ { print $NF }' job.out
}

shows() {
    tutti status "$2" > last.out 2>&1 && grep -qE -- "$1" last.out
}

# Ranks 0 and 1 wait for rank 2.
hang() {
    tutti run --keep-going -n 3 job barrier ready hold=2 allreduce > job.out 2>&1 &
    launcher=$!
    eventually has_lines 3 job.out
    eventually shows 'rank 0 of 3.*allreduce.*has waited' $launcher
    eventually shows 'rank 1 of 3.*allreduce.*has waited' $launcher
}

finish() {
    touch go
    ends 0 "$launcher"
}

case_hung() {
    local pid
    hang
    for pid in $launcher "$(pid_of 2)"; do
        expect 0 tutti status "$pid"
        says 3 ''
        says 2 'rank [01] of 3, pid [0-9]+: allreduce #1 \(12 bytes, uint32 sum\) has waited [0-9.]+ s for rank 2$'
        says 1 "^team [0-9a-f]+, rank 2 of 3, pid $(pid_of 2): last started barrier #0$"
    done
    finish
}

case_hung_on_the_network() {
    UCC_TLS=ucp,self hang
    says 3 ''
    grep -qE 'has waited .* for ranks? .*2$' last.out || fail 'nobody waits for rank 2'
    finish
}

case_stopped() {
    hang
    kill -STOP "$(pid_of 0)" "$(pid_of 2)"
    eventually shows 'rank 0 of 3, pid [0-9]+ \(stopped\): allreduce .* for rank 2' $launcher
    eventually shows 'rank 2 of 3, pid [0-9]+ \(stopped\): last started barrier' $launcher
    says 2 stopped
    kill -CONT "$(pid_of 0)" "$(pid_of 2)"
    finish
}

case_dead_and_failed() {
    hang
    kill -STOP "$(pid_of 1)"
    kill -KILL "$(pid_of 2)"
    eventually shows 'rank 0 of 3.*failed: rank 2 .* is gone|^pid [0-9]+ \(gone\): no team' "$(pid_of 1)"
    says 1 'rank 2 of 3, pid [0-9]+ \(gone\): last started barrier'
    kill -CONT "$(pid_of 1)"
    ends 137 $launcher
}

case_aborted() {
    tutti run -n 1 job abort=0 hold=0 > job.out 2>&1 &
    launcher=$!
    eventually shows 'rank 0 of 1.*aborted' $launcher
    finish
}

case_damaged_segment() {
    local segment offset
    tutti run -n 1 job ready hold=0 > job.out 2>&1 &
    launcher=$!
    eventually has_lines 1 job.out
    segment=$(find "/proc/$(pid_of 0)/fd" -lname '/memfd:tutti *')
    # The first board names itself as the one before it; then the header points past the end.
    for offset in '4100 \x00\x10\x00\x00' '20 \xff\xff\xff\xff'; do
        printf %b "${offset#* }" | dd of="$segment" bs=1 seek="${offset% *}" conv=notrunc status=none
        expect 0 tutti status $launcher
        says 1 'its segment is damaged'
    done
    finish
}

case_another_user() {
    local stranger=(setpriv --reuid 65534 --regid 65534 --clear-groups)
    "${stranger[@]}" true || skip 'cannot become another user'
    hang
    # By descriptor, since the stranger may not be allowed into the build directory.
    expect 1 "${stranger[@]}" /proc/self/fd/3 status $launcher 3< "$(command -v tutti)"
    says 1 ''
    says 1 "only the job's own user"
    finish
}

case_command_line() {
    expect 0 tutti status --help
    expect 2 tutti status
    expect 2 tutti status 12x
    expect 2 tutti status -1
    expect 1 tutti status 2147483647
    says 1 'No such process'
    expect 1 sh -c 'exec tutti status $$'
    says 1 'has a context'
}

run_cases "$@"

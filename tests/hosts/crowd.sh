#!/bin/bash
# 64 ranks on this machine, with the usual limit on descriptors.
source "$(dirname "$0")/../comm/cases.sh"

crowd() {
    ulimit -n 1024
    UCC_TLS=$1,self expect 0 tutti run -n 64 job all bytes=200000 all ready
    says 64 ''
    says 64 'is ready'
}

case_shm() {
    crowd shm
}

case_ucp() {
    crowd ucp
}

run_cases "$@"

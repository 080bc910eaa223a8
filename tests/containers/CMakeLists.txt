job_test(leftovers)
job_test(namespaces)

harness_test(process)
harness_test(seccomp PATHS shm ucp)
harness_test(shortage PATHS shm hosts)

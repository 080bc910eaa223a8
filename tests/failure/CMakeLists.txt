add_library(failure_support STATIC support.c)
target_link_libraries(failure_support PUBLIC harness)

foreach(name death recovery disagreement lateness misuse chaos)
    harness_test(${name} PATHS shm ucp hosts groups)
    target_link_libraries(failure_${name} PRIVATE failure_support)
endforeach()
set_target_properties(failure_recovery PROPERTIES ENABLE_EXPORTS ON) # it stands in for send()

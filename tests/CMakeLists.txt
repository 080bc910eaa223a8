add_subdirectory(harness)
add_subdirectory(sim)
add_subdirectory(unit)

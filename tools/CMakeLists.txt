pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(tutti ${sources})
target_link_libraries(tutti PRIVATE PkgConfig::HWLOC m)

# `tutti status` reads boards with the code that writes them.
target_sources(tutti PRIVATE ../src/shm/board.c ../src/shm/segment.c)
target_link_libraries(tutti PRIVATE tutti_algo tutti_reduce tutti_base)

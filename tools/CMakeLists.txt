pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(tutti ${sources})
target_link_libraries(tutti PRIVATE PkgConfig::HWLOC m)

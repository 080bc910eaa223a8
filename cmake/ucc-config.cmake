# For find_package(ucc) and find_package(UCC): the library ucc::ucc and the program ucc::tutti.
include("${CMAKE_CURRENT_LIST_DIR}/ucc-targets.cmake")

# As in the reference UCC's package, UCC_LIBRARIES is a directory.
get_filename_component(UCC_INCLUDE_DIRS "${CMAKE_CURRENT_LIST_DIR}/../../../include" ABSOLUTE)
get_filename_component(UCC_LIBRARIES "${CMAKE_CURRENT_LIST_DIR}/../.." ABSOLUTE)

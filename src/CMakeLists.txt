pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc)
pkg_check_modules(INIH REQUIRED IMPORTED_TARGET inih)

# One object library a layer, so that a unit test links only what it tests.
set(layers base reduce algo shm exec core api comm)
foreach(layer ${layers})
    file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.c)
    if(sources)
        add_library(tutti_${layer} OBJECT ${sources})
        target_compile_options(tutti_${layer} PRIVATE -fno-semantic-interposition)
        list(APPEND objects tutti_${layer})
    endif()
endforeach()
target_link_libraries(tutti_base PUBLIC PkgConfig::INIH Threads::Threads ${CMAKE_DL_LIBS} m)

add_library(ucc SHARED)
target_link_libraries(ucc PRIVATE ${objects} PkgConfig::HWLOC)
target_link_options(ucc PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libucc.map)
set_target_properties(ucc PROPERTIES VERSION 1.0.0 SOVERSION 1
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/libucc.map)

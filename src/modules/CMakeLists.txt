# tutti_module(NAME source...) builds lib/tutti/NAME.so, as the target tutti_module_NAME. The module
# exports only its table of functions, the object tutti_module_NAME, and cannot call into libucc.
function(tutti_module name)
    set(target tutti_module_${name})
    set(exports ${CMAKE_CURRENT_BINARY_DIR}/${name}.map)
    file(CONFIGURE OUTPUT ${exports} CONTENT "{ global: ${target}; local: *; };\n")
    add_library(${target} MODULE ${ARGN})
    target_link_options(${target} PRIVATE -Wl,--version-script=${exports})
    set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
                          LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/tutti)
endfunction()

pkg_check_modules(UCX REQUIRED IMPORTED_TARGET ucx)
tutti_module(rendezvous rendezvous.c)
target_link_libraries(tutti_module_rendezvous PRIVATE PkgConfig::UCX)

pkg_check_modules(PMIX REQUIRED IMPORTED_TARGET pmix)
tutti_module(pmix pmix.c)
target_link_libraries(tutti_module_pmix PRIVATE PkgConfig::PMIX Threads::Threads m)

tutti_module(ucx ucx.c ucx_survey.c)
target_link_libraries(tutti_module_ucx PRIVATE PkgConfig::UCX m)

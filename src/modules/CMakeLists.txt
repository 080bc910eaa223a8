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


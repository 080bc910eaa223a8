cmake_minimum_required(VERSION 3.18)
project(Tutti VERSION 0.1.0 LANGUAGES C)

option(TUTTI_TESTS "Build the tests" OFF)
option(TUTTI_WERROR "Treat warnings as errors" OFF)
option(TUTTI_LTO "Optimise a Release build at link time, where the toolchain can" ON)
set(TUTTI_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_compile_definitions(_GNU_SOURCE TUTTI_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra $<$<BOOL:${TUTTI_WERROR}>:-Werror>)
if(TUTTI_SANITIZE)
    add_compile_options(-fsanitize=${TUTTI_SANITIZE} -fno-sanitize-recover=all -g)
    add_link_options(-fsanitize=${TUTTI_SANITIZE})
endif()
include_directories(include src)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

add_subdirectory(src)

if(TUTTI_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()

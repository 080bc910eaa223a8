# A user's project. It builds Tutti from TUTTI_URL if that is given, and otherwise finds PACKAGE.
cmake_minimum_required(VERSION 3.18)
project(Consumer LANGUAGES C CXX)
enable_testing()

# Settings of a parent that must not break us.
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)

if(TUTTI_URL)
    include(FetchContent)
    FetchContent_Declare(tutti GIT_REPOSITORY "${TUTTI_URL}" GIT_TAG main)
    FetchContent_MakeAvailable(tutti)
    foreach(name CMAKE_BUILD_TYPE CMAKE_C_FLAGS CMAKE_LIBRARY_OUTPUT_DIRECTORY
                 CMAKE_RUNTIME_OUTPUT_DIRECTORY CPACK_GENERATOR)
        if(${name})
            message(FATAL_ERROR "Tutti has set its parent's ${name}")
        endif()
    endforeach()
else()
    find_package(${PACKAGE} 1.5 REQUIRED)
    if(NOT EXISTS "${UCC_INCLUDE_DIRS}/ucc/api/ucc.h" OR NOT EXISTS "${UCC_LIBRARIES}/libucc.so")
        message(FATAL_ERROR "UCC_INCLUDE_DIRS or UCC_LIBRARIES is wrong")
    endif()
endif()

add_executable(consumer consumer.c)
target_link_libraries(consumer PRIVATE ucc::ucc)
add_test(NAME consumer COMMAND ucc::tutti run -n 4 $<TARGET_FILE:consumer>)

# Programs that were written against a release, and are never edited. They see only what a user
# sees: the public headers and the shared library.

function(released_program name)
    add_executable(released-${name} ${ARGN})
    target_compile_definitions(released-${name} PRIVATE _GNU_SOURCE)
    target_compile_options(released-${name} PRIVATE -Wall -Wextra -Wshadow)
    target_include_directories(released-${name} SYSTEM PRIVATE ${RIFFLE_CMOCKA_INCLUDE_DIR})
    target_link_libraries(released-${name} PRIVATE riffle::riffle ${RIFFLE_CMOCKA_LIBRARY})
    riffle_test(released-${name} released-${name})
endfunction()

riffle_test(released-unedited ${CMAKE_CURRENT_SOURCE_DIR}/unedited.sh)

foreach(name context fibers frames jit mistakes objects observe options threads weak)
    released_program(${name} a7cd2e4/${name}.c)
endforeach()
foreach(name frames objects threads weak)
    released_program(${name}-checked a7cd2e4/${name}.c)
    target_compile_definitions(released-${name}-checked PRIVATE RIFFLE_CHECK)
    # A checked barrier reads the anchors while the sweep clears them, and looks again if it finds
    # nothing. ThreadSanitizer reports that as a race.
    if(RIFFLE_SANITIZE MATCHES thread)
        set_tests_properties(released-${name}-checked PROPERTIES DISABLED ON)
    endif()
endforeach()
target_compile_definitions(released-mistakes PRIVATE RIFFLE_CHECK)

foreach(name demo kv scheme)
    if(TARGET riffle-${name})
        riffle_test(released-example-${name}
            ${CMAKE_CURRENT_SOURCE_DIR}/a7cd2e4/examples.sh ${name} $<TARGET_FILE:riffle-${name}>)
    endif()
endforeach()

if(NOT CMAKE_CROSSCOMPILING)
    include(CheckLanguage)
    check_language(CXX)
    if(CMAKE_CXX_COMPILER)
        enable_language(CXX)
    endif()
endif()
if(CMAKE_CROSSCOMPILING OR NOT CMAKE_CXX_COMPILER)
    message(STATUS "Skipping released-cplusplus: it needs a native C++ compiler")
elseif(RIFFLE_SANITIZE AND NOT CMAKE_CXX_COMPILER_ID STREQUAL CMAKE_C_COMPILER_ID)
    message(STATUS "Skipping released-cplusplus: the C and C++ compilers' sanitizers differ")
else()
    set(CMAKE_CXX_STANDARD 17)
    set(CMAKE_CXX_EXTENSIONS OFF)
    released_program(cplusplus a7cd2e4/cplusplus.cpp)
endif()

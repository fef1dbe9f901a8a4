# Programs that were written against a release, and are never edited. They see only what a user
# sees: the public headers and the shared library.

# What is compiled is a copy, to which the changelog's upgrade steps have been applied.
set(upgraded ${CMAKE_CURRENT_BINARY_DIR}/upgraded)
file(GLOB inputs CONFIGURE_DEPENDS *.patch */*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${inputs} upgrade.sh)
execute_process(COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/upgrade.sh ${upgraded}
    COMMAND_ERROR_IS_FATAL ANY)

function(released_program name source)
    add_executable(released-${name} ${upgraded}/${source})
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
            ${upgraded}/a7cd2e4/examples.sh ${name} $<TARGET_FILE:riffle-${name}>)
        add_custom_target(released-example-${name})
        add_dependencies(released-example-${name} riffle-${name})
    endif()
endforeach()

released_program(additions 02e5b17/additions.c)

set(CMAKE_CXX_EXTENSIONS OFF)
released_program(cplusplus a7cd2e4/cplusplus.cpp)
released_program(classes 02e5b17/classes.cpp)
set_target_properties(released-cplusplus PROPERTIES CXX_STANDARD 17)
set_target_properties(released-classes PROPERTIES CXX_STANDARD 20)

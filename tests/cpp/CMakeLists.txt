# The tests of riffle.hpp. Each runs as it is, and again while everything moves and is verified. They
# use the public headers only. ../package/test.sh builds them with the other compiler.

foreach(name objects everyday locals containers twins threads coroutines mistakes)
    add_executable(cpp-${name} ${name}.cpp)
    set_target_properties(cpp-${name} PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
    target_compile_options(cpp-${name} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wconversion)
    target_link_libraries(cpp-${name} PRIVATE riffle::riffle ${RIFFLE_CMOCKA_LIBRARY})
    riffle_test(cpp-${name} cpp-${name})
    if(NOT name MATCHES "mistakes|twins")
        riffle_test(cpp-${name}-moving env RIFFLE_HEURISTICS=aggressive $<TARGET_FILE:cpp-${name}>)
    endif()
    # With a sanitizer as well, each would take minutes.
    if(NOT name STREQUAL mistakes AND NOT RIFFLE_SANITIZE)
        riffle_test(cpp-${name}-checked env RIFFLE_CHECK=1 $<TARGET_FILE:cpp-${name}>)
    endif()
endforeach()
set_target_properties(cpp-coroutines PROPERTIES CXX_STANDARD 20)

# The first can fail only when it is optimised. The others would take long to optimise fully.
target_compile_options(cpp-locals PRIVATE -O2)
target_compile_options(cpp-twins PRIVATE -Og)
target_compile_options(cpp-mistakes PRIVATE -O0)

add_library(cpp_hidden SHARED hidden.cpp)
set_target_properties(cpp_hidden PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF
    CXX_VISIBILITY_PRESET hidden LINK_LIBRARIES riffle::riffle)
target_link_libraries(cpp-containers PRIVATE cpp_hidden)

# This one counts the collections that the defaults start, so it has no other variants. It is run on
# libc's malloc too, which gives memory back where tcmalloc keeps it.
add_library(cpp_destructors OBJECT destructors.cpp)
set_target_properties(cpp_destructors PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
target_compile_options(cpp_destructors PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wconversion)
target_link_libraries(cpp_destructors PRIVATE riffle::riffle)
foreach(name cpp-destructors cpp-destructors-libc)
    add_executable(${name} $<TARGET_OBJECTS:cpp_destructors>)
    riffle_test(${name} ${name})
endforeach()
target_link_libraries(cpp-destructors PRIVATE riffle::riffle ${RIFFLE_CMOCKA_LIBRARY})
set_target_properties(cpp-destructors-libc PROPERTIES
    LINK_LIBRARIES "riffle::riffle;${RIFFLE_CMOCKA_LIBRARY}")

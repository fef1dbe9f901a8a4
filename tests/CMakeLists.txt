# One program for each file in unit/, collector/ and host/. They run on libriffle.so, and may use
# its private headers too: support/private_names.py explains how.

include(${PROJECT_SOURCE_DIR}/cmake/tcmalloc.cmake)
riffle_require(RIFFLE_CMOCKA cmocka cmocka.h libcmocka-dev)

if(CMAKE_CROSSCOMPILING_EMULATOR)
    add_compile_definitions(EMULATED=1)
endif()

set(private ${CMAKE_CURRENT_BINARY_DIR}/private_names)
set(generator ${CMAKE_CURRENT_SOURCE_DIR}/support/private_names.py)
add_custom_command(OUTPUT ${private}.c BYPRODUCTS ${private}.h
    COMMAND python3 -B ${generator} ${CMAKE_NM} ${private} $<TARGET_FILE:riffle> ${library_objects}
    DEPENDS riffle ${generator}
    COMMAND_EXPAND_LISTS VERBATIM)
add_library(private_names STATIC ${private}.c)
# The loader calls this code before any sanitizer has started.
target_compile_options(private_names PRIVATE -fPIC -fno-lto -fno-sanitize=all
    INTERFACE "SHELL:-include ${private}.h")
target_link_libraries(private_names PUBLIC riffle::riffle)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_link_libraries(test_support PUBLIC private_names riffle_internals ${RIFFLE_CMOCKA_LIBRARY})
# The lazy binder saves every register on the stack, where stale pointers would keep garbage alive.
target_link_options(test_support INTERFACE LINKER:-z,now)

# These start first, so that none is left to run alone at the end.
set(slow "-(checked|stress|faults|marking|stepping|exhaustion|stragglers|containers|scheme)$")
string(APPEND slow "|^package-(valgrind|tsan|asan|cpp|debian|debugger|fetched)$")

# ThreadSanitizer sleeps in exit; for its default of a second, the watchdog would rightly warn.
function(riffle_test name)
    add_test(NAME ${name} COMMAND ${ARGN})
    set_tests_properties(${name} PROPERTIES TIMEOUT 1200 SKIP_RETURN_CODE 77
        ENVIRONMENT "TSAN_OPTIONS=halt_on_error=1 die_after_fork=0 atexit_sleep_ms=100 $ENV{TSAN_OPTIONS}")
    if(name MATCHES "${slow}")
        set_tests_properties(${name} PROPERTIES COST 100)
    endif()
endfunction()

# This program alone keeps libc's malloc. All that follow link tcmalloc.
add_executable(host-malloc-libc host/malloc.c)
target_compile_definitions(host-malloc-libc PRIVATE ON_LIBC_MALLOC)
target_link_libraries(host-malloc-libc PRIVATE test_support)
riffle_test(host-malloc-libc host-malloc-libc)
link_libraries(riffle_tcmalloc)

# The linker can redirect the library's calls only if it is given the library's objects.
add_executable(host-scarcity host/scarcity.c ${support_sources} ${library_objects})
target_link_libraries(host-scarcity PRIVATE riffle_internals ${RIFFLE_CMOCKA_LIBRARY})
target_link_options(host-scarcity PRIVATE
    LINKER:--wrap=mmap,--wrap=mprotect,--wrap=aligned_alloc,--wrap=pthread_create)
riffle_test(host-scarcity host-scarcity)

file(GLOB programs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
    unit/*.c collector/*.c host/*.c)
list(REMOVE_ITEM programs host/scarcity.c)
foreach(source ${programs})
    string(REGEX REPLACE "^(.*)/(.*)\\.c$" "\\1-\\2" name ${source})
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE test_support)
    riffle_test(${name} ${name})
endforeach()
target_compile_definitions(unit-policy PRIVATE TRACES="${CMAKE_CURRENT_SOURCE_DIR}/unit/traces")
target_compile_options(host-fibers PRIVATE -O2 -flto)
target_link_options(host-fibers PRIVATE -flto)

add_executable(soak soak/soak.c)
target_link_libraries(soak PRIVATE test_support)

# Compiled in every build, so that they are linted; linked only where libFuzzer can be.
add_custom_target(fuzzers)
foreach(name options cgroups calls)
    if(RIFFLE_SANITIZE MATCHES fuzzer)
        add_executable(fuzz-${name} fuzz/${name}.c)
        target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
    else()
        add_library(fuzz-${name} OBJECT fuzz/${name}.c)
    endif()
    target_link_libraries(fuzz-${name} PRIVATE test_support)
    add_dependencies(fuzzers fuzz-${name})
endforeach()

riffle_test(mutant-patterns python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/mutants/run.py --patterns)

add_executable(flag_page docs/flag_page.c)
target_link_libraries(flag_page PRIVATE test_support)
add_custom_target(flag-page COMMAND flag_page > ${PROJECT_SOURCE_DIR}/docs/flags.md)
riffle_test(docs-flags sh -c "\"$0\" | diff - \"$1\""
    $<TARGET_FILE:flag_page> ${PROJECT_SOURCE_DIR}/docs/flags.md)

add_custom_target(record-interface
    COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/package/interface.py record $<TARGET_FILE:riffle>)

function(riffle_package_tests script)
    foreach(check ${ARGN})
        riffle_test(package-${check} env CC=${CMAKE_C_COMPILER}
            ${CMAKE_CURRENT_SOURCE_DIR}/package/${script} ${check}
            ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
    endforeach()
endfunction()
if(NOT RIFFLE_SANITIZE)
    riffle_package_tests(test.sh installed fetched header cpp docs)
    riffle_package_tests(hosts.sh jemalloc exceptions hiding unloading locale filter)
    riffle_package_tests(debian.sh debian)
    riffle_package_tests(interface.sh interface)
    riffle_package_tests(debugger.sh debugger)
    riffle_package_tests(tools.sh asan tsan valgrind)
endif()

if(TARGET riffle-demo)
    riffle_test(example-demo env RIFFLE_MAX_HEAP=64m $<TARGET_FILE:riffle-demo> --seconds 1)
endif()
if(TARGET riffle-kv)
    riffle_test(example-kv ${CMAKE_CURRENT_SOURCE_DIR}/examples/kv.sh $<TARGET_FILE:riffle-kv>)
endif()

if(TARGET riffle-quotes)
    riffle_test(example-quotes python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/examples/quotes.py
        $<TARGET_FILE:riffle-quotes>)
endif()
if(TARGET riffle-scheme)
    riffle_test(example-scheme ${CMAKE_CURRENT_SOURCE_DIR}/examples/scheme.sh
        $<TARGET_FILE:riffle-scheme> ${RIFFLE_SANITIZE})
endif()

add_subdirectory(cpp)
add_subdirectory(stepping)
add_subdirectory(readers)
add_subdirectory(released)

# What the tests named unit-, collector-, host- and released- need.
add_custom_target(library-tests)
foreach(folder . stepping released)
    get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
    list(FILTER targets INCLUDE REGEX "^(unit|collector|host|released)-")
    add_dependencies(library-tests ${targets})
endforeach()

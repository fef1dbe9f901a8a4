# The same workloads on Riffle, three mallocs and Boehm, and the probes that measure Riffle alone.
# scripts/bench builds the target `benchmarks` and runs them.

set(BENCH_MIMALLOC_PREFIX ${PROJECT_SOURCE_DIR}/build/mimalloc CACHE PATH
    "Where mimalloc 3 is installed, as by scripts/need-mimalloc")
set(BENCH_BASELINE_PREFIX "" CACHE PATH "Where another version of Riffle is installed, if any")

include(${PROJECT_SOURCE_DIR}/cmake/tcmalloc.cmake)
riffle_require(BENCH_ZLIB z zlib.h zlib1g-dev)
riffle_require(BENCH_SQLITE sqlite3 sqlite3.h libsqlite3-dev)
find_library(BENCH_BOEHM_LIBRARY gc)
find_library(BENCH_JEMALLOC_LIBRARY jemalloc)

set(harness
    harness/latency.c harness/main.c harness/report.c harness/system.c harness/threads.c
    workloads/table.c)
set(workloads
    workloads/broker.c workloads/cache.c workloads/crowd.c workloads/foreign.c workloads/fragment.c
    workloads/handoff.c workloads/humongous.c workloads/interpreter.c workloads/larson.c
    workloads/list.c workloads/persistent.c workloads/serve.c workloads/sessions.c workloads/trees.c
    workloads/window.c)
set(probes
    probes/contention.c probes/fast_paths.c probes/footprint.c probes/full.c probes/generations.c
    probes/absent.c probes/finalizers.c probes/list.c probes/locks.c probes/lru.c
    probes/narrow_trees.c probes/overload.c probes/pauses.c probes/slots.c)

add_custom_target(benchmarks)

# add_benchmark(<name> <macro that picks the manager> <sources>...)
function(add_benchmark name macro)
    add_executable(${name} ${harness} ${ARGN})
    set_target_properties(${name} PROPERTIES
        C_STANDARD 11 C_EXTENSIONS ON CXX_STANDARD 20
        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    target_include_directories(${name} BEFORE PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
    target_compile_definitions(${name} PRIVATE ${macro})
    # The peers are a call into a shared library at every allocation; spare them the PLT's jump.
    target_compile_options(${name} PRIVATE -Wall -Wextra -fno-plt)
    target_link_libraries(${name} PRIVATE Threads::Threads m)
    add_dependencies(benchmarks ${name})
endfunction()

# add_workloads(<name> <macro that picks the manager> <its file in memory/> <libraries>...)
function(add_workloads name macro file)
    add_benchmark(${name} ${macro} memory/${file} ${workloads})
    target_include_directories(${name} SYSTEM PRIVATE
        ${BENCH_ZLIB_INCLUDE_DIR} ${BENCH_SQLITE_INCLUDE_DIR})
    target_link_libraries(${name} PRIVATE ${ARGN} ${BENCH_ZLIB_LIBRARY} ${BENCH_SQLITE_LIBRARY})
endfunction()

add_benchmark(bench-probes BENCH_RIFFLE memory/on_riffle.c ${probes})
target_link_libraries(bench-probes PRIVATE riffle::riffle riffle_tcmalloc)
add_benchmark(bench-cost BENCH_RIFFLE memory/on_riffle.c
    cost/coroutines.cpp cost/holders.c cost/list.c cost/measure.c cost/objects.c cost/stacks.c)
target_link_libraries(bench-cost PRIVATE riffle::riffle riffle_tcmalloc)
add_workloads(bench-riffle BENCH_RIFFLE on_riffle.c riffle::riffle riffle_tcmalloc)
add_workloads(bench-tcmalloc BENCH_TCMALLOC on_malloc.c riffle_tcmalloc)

if(BENCH_BOEHM_LIBRARY)
    add_workloads(bench-boehm BENCH_BOEHM on_boehm.c ${BENCH_BOEHM_LIBRARY} riffle_tcmalloc)
else()
    message(STATUS "Skipping bench-boehm: it needs libgc-dev")
endif()

if(BENCH_JEMALLOC_LIBRARY)
    add_workloads(bench-jemalloc BENCH_JEMALLOC on_malloc.c ${BENCH_JEMALLOC_LIBRARY})
else()
    message(STATUS "Skipping bench-jemalloc: it needs libjemalloc-dev")
endif()

if(EXISTS ${BENCH_MIMALLOC_PREFIX}/lib/libmimalloc.so.3)
    add_workloads(bench-mimalloc BENCH_MIMALLOC on_malloc.c
        ${BENCH_MIMALLOC_PREFIX}/lib/libmimalloc.so.3)
    target_include_directories(bench-mimalloc SYSTEM PRIVATE ${BENCH_MIMALLOC_PREFIX}/include)
else()
    message(STATUS "Skipping bench-mimalloc: it needs scripts/need-mimalloc")
endif()

# The C++ workloads use the same managers as the C ones.
foreach(manager riffle tcmalloc boehm jemalloc mimalloc)
    if(TARGET bench-${manager})
        string(TOUPPER BENCH_${manager} macro)
        get_target_property(memory bench-${manager} SOURCES)
        list(FILTER memory INCLUDE REGEX ^memory/)
        add_benchmark(bench-cpp-${manager} ${macro} ${memory} cpp/workloads.cpp)
        if(NOT manager STREQUAL boehm) # which would never run the destructors
            target_sources(bench-cpp-${manager} PRIVATE cpp/documents.cpp)
        endif()
        get_target_property(libraries bench-${manager} LINK_LIBRARIES)
        target_link_libraries(bench-cpp-${manager} PRIVATE ${libraries})
    endif()
endforeach()
if(TARGET bench-cpp-mimalloc)
    target_include_directories(bench-cpp-mimalloc SYSTEM PRIVATE ${BENCH_MIMALLOC_PREFIX}/include)
endif()

# The peers' tables take their nodes from jemalloc, which is quick to free what another thread made.
add_benchmark(bench-table-riffle BENCH_RIFFLE memory/on_riffle.c tables/lookups.c tables/on_riffle.c)
target_link_libraries(bench-table-riffle PRIVATE riffle::riffle riffle_tcmalloc)
find_library(BENCH_URCU_LIBRARY urcu-cds)
if(BENCH_JEMALLOC_LIBRARY AND BENCH_URCU_LIBRARY)
    foreach(peer urcu ck)
        add_benchmark(bench-table-${peer} BENCH_JEMALLOC
            memory/on_malloc.c tables/lookups.c tables/on_${peer}.c)
        target_link_libraries(bench-table-${peer} PRIVATE ${BENCH_JEMALLOC_LIBRARY})
    endforeach()
    target_link_libraries(bench-table-urcu PRIVATE ${BENCH_URCU_LIBRARY} urcu-qsbr urcu-common)
    target_link_libraries(bench-table-ck PRIVATE ${RIFFLE_CK_LIBRARY})
else()
    message(STATUS "Skipping the tables of the peers: they need liburcu-dev and libjemalloc-dev")
endif()

# Today's workloads, compiled with the other version's own headers and run on its library.
if(BENCH_BASELINE_PREFIX)
    add_workloads(bench-baseline BENCH_RIFFLE on_riffle.c
        ${BENCH_BASELINE_PREFIX}/lib/libriffle.so riffle_tcmalloc)
    target_include_directories(bench-baseline PRIVATE ${BENCH_BASELINE_PREFIX}/include)
    target_compile_definitions(bench-baseline PRIVATE BENCH_BASELINE)
endif()

# The same workloads on Riffle, tcmalloc and Boehm, and the probes that measure Riffle alone.
# scripts/bench builds the target `benchmarks` and runs them.

include(${PROJECT_SOURCE_DIR}/cmake/tcmalloc.cmake)
find_library(BENCH_BOEHM_LIBRARY gc)

set(harness
    harness/latency.c harness/main.c harness/report.c harness/system.c harness/threads.c
    workloads/table.c)
set(workloads
    workloads/cache.c workloads/fragment.c workloads/handoff.c workloads/humongous.c
    workloads/larson.c workloads/list.c workloads/serve.c workloads/sessions.c workloads/trees.c
    workloads/window.c)
set(probes
    probes/fast_paths.c probes/footprint.c probes/full.c probes/list.c probes/narrow_trees.c
    probes/overload.c
    probes/pauses.c)

add_custom_target(benchmarks)

# add_benchmark(<name> <manager> <library> <sources>...)
function(add_benchmark name manager library)
    if(NOT library)
        message(WARNING "Skipping ${name}: the library of ${manager} is not installed")
        return()
    endif()
    string(TOUPPER ${manager} manager_macro)
    add_executable(${name} ${harness} memory/on_${manager}.c ${ARGN})
    set_target_properties(${name} PROPERTIES
        C_STANDARD 11 C_EXTENSIONS ON RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    target_include_directories(${name} BEFORE PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
    target_compile_definitions(${name} PRIVATE BENCH_${manager_macro})
    # The peers are a call into a shared library at every allocation; spare them the PLT's jump.
    target_compile_options(${name} PRIVATE -Wall -Wextra -fno-plt)
    target_link_libraries(${name} PRIVATE ${library} riffle_tcmalloc Threads::Threads m)
    add_dependencies(benchmarks ${name})
endfunction()

add_benchmark(bench-riffle riffle riffle::riffle ${workloads})
add_benchmark(bench-probes riffle riffle::riffle ${probes})
add_benchmark(bench-tcmalloc tcmalloc riffle_tcmalloc ${workloads})
add_benchmark(bench-boehm boehm ${BENCH_BOEHM_LIBRARY} ${workloads})

# Linking riffle_tcmalloc makes tcmalloc a program's malloc. The examples, tests and benchmarks do;
# the library does not. A sanitizer brings a malloc of its own, so there it adds nothing.

include_guard(GLOBAL)
add_library(riffle_tcmalloc INTERFACE)
if(NOT RIFFLE_SANITIZE)
    riffle_require(RIFFLE_TCMALLOC tcmalloc_minimal gperftools/tcmalloc.h libgoogle-perftools-dev)
    target_include_directories(riffle_tcmalloc SYSTEM INTERFACE ${RIFFLE_TCMALLOC_INCLUDE_DIR})
    # Otherwise the linker may drop it from a program whose own code never calls malloc.
    target_link_libraries(riffle_tcmalloc INTERFACE
        -Wl,--push-state,--no-as-needed,${RIFFLE_TCMALLOC_LIBRARY},--pop-state)
    add_library(riffle_tcmalloc_atfork OBJECT ${PROJECT_SOURCE_DIR}/examples/tcmalloc/atfork.c)
    target_link_libraries(riffle_tcmalloc INTERFACE $<TARGET_OBJECTS:riffle_tcmalloc_atfork>)
    add_dependencies(riffle_tcmalloc riffle_tcmalloc_atfork)
endif()

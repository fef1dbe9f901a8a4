/* A malloc has no budget, and needs to know nothing of threads or roots. */
#include "memory/memory.h"

#if defined(BENCH_TCMALLOC)
#include <gperftools/malloc_extension_c.h>

void mem_trim(void) {
    MallocExtension_ReleaseFreeMemory();
}
#elif defined(BENCH_MIMALLOC)
void mem_trim(void) {
    mi_collect(true);
}
#else
void mem_trim(void) {
    system_check(mallctl("thread.tcache.flush", NULL, NULL, NULL, 0), "mallctl");
    _Static_assert(MALLCTL_ARENAS_ALL == 4096, "the name below stands for all arenas");
    system_check(mallctl("arena.4096.purge", NULL, NULL, NULL, 0), "mallctl");
}
#endif

void mem_start(size_t heap_mb) {
    (void)heap_mb;
}

void mem_attach(void) {
}

void mem_detach(void) {
}

uint64_t mem_collections(void) {
    return 0;
}

void mem_report(void) {
}

mem_handle *mem_handle_new(void *object) {
    return object;
}

void *mem_handle_take(mem_handle *handle) {
    return handle;
}

/* Boehm's collector with the settings that suit it best. */
#include "harness/report.h"
#include "memory/memory.h"

void mem_start(size_t heap_mb) {
    /* Interior pointers cost every object a byte, which doubles the size of a tree node. Those on
     * stacks are recognised either way. */
    GC_set_all_interior_pointers(0);
    GC_INIT();
    /* Marking would otherwise stay serial until the program starts a thread of its own. */
    GC_start_mark_threads();
    GC_set_warn_proc(GC_ignore_warn_proc);
    if (heap_mb > 0) {
        /* With the whole budget up front it collects only when that is used up. */
        if (!GC_expand_hp(heap_mb * MB - GC_get_heap_size())) {
            system_out_of_memory();
        }
        GC_set_max_heap_size(heap_mb * MB);
        /* By default an allocation fails at the limit without a last collection. */
        GC_set_max_retries(2);
    }
}

void mem_attach(void) {
}

void mem_detach(void) {
}

void mem_trim(void) {
    /* A block is unmapped only if an earlier collection had found it free. */
    GC_gcollect();
    GC_gcollect_and_unmap();
}

uint64_t mem_collections(void) {
    return GC_get_gc_no();
}

void mem_report(void) {
    report_add("collections", (double)mem_collections());
}

struct mem_handle {
    void *object;
};

mem_handle *mem_handle_new(void *object) {
    mem_handle *handle = mem_checked(GC_malloc_uncollectable(sizeof *handle));
    handle->object = object;
    return handle;
}

void *mem_handle_take(mem_handle *handle) {
    void *object = handle->object;
    GC_free(handle);
    return object;
}

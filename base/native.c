#include "base/native.h"

#include <stdlib.h>
#include <string.h>

#include "base/report.h"
#include "os/clock.h"
#include "os/event.h"

#ifdef USE_TCMALLOC
#include <gperftools/tcmalloc.h>

/* tcmalloc grows by sbrk unless this flag of its own is set. So does the host's malloc, under
 * another lock, and two calls at once give both the same memory. A tcmalloc that does not export
 * the flag cannot be used. */
extern bool tcmalloc_skips_sbrk __asm__("_ZN60FLAG__namespace_do_not_use_directly_use_DECLARE_bool_"
                                        "instead22FLAGS_malloc_skip_sbrkE") __attribute__((weak));
#define system_alloc (&tcmalloc_skips_sbrk ? tc_memalign : aligned_alloc)
#define system_free (&tcmalloc_skips_sbrk ? tc_free : free)

static void sbrk_forbid(void) {
    if (&tcmalloc_skips_sbrk) {
        tcmalloc_skips_sbrk = true;
    }
}

/* tcmalloc's constructors allocate, in a dlopen beside the host's threads, and then reset the flag.
 * So it is set twice: by this resolver, which the loader calls before them, and after them. */
__attribute__((used)) static void (*sbrk_forbid_resolve(void))(void) {
    sbrk_forbid();
    return sbrk_forbid;
}
__attribute__((ifunc("sbrk_forbid_resolve"), visibility("hidden"))) void native_forbid_sbrk(void);

__attribute__((constructor(101))) static void native_init(void) {
    native_forbid_sbrk();
}
#else
#define system_alloc aligned_alloc
#define system_free free
#endif

struct lock native_lock = LOCK_INITIALIZER(LOCK_NATIVE);

void *native_alloc(size_t size) {
    lock_acquire(&native_lock);
    void *memory = system_alloc(CACHE_LINE, align_up(size_max(size, 1), CACHE_LINE));
    lock_release(&native_lock);
    return memory ? memset(memory, 0, size) : NULL;
}

void native_free(void *memory) {
    lock_acquire(&native_lock);
    system_free(memory);
    lock_release(&native_lock);
}

void native_await_memory(void) {
    static bool warned;
    if (!EXCHANGE(&warned, true, RELAXED)) {
        report_warning("the process is out of memory outside the heap; waiting for some");
    }
    struct event nobody = {0};
    (void)event_wait(&nobody, 0, clock_now() + MILLISECOND);
}

/* The public side of fibers. A riffle_fiber is a record, as in threads/scan.h. */
#include "api/heap.h"

#include <errno.h>

#include "base/report.h"
#include "threads/scan.h"

riffle_fiber *riffle_fiber_new(void *stack, size_t size) {
    struct thread *thread = thread_required("register a fiber");
    if (!stack || size < WORD || size > UINTPTR_MAX - (uintptr_t)stack) {
        errno = EINVAL;
        return NULL;
    }
    struct thread *fiber = world_enrol(thread->world, true);
    if (!fiber) {
        errno = ENOMEM;
        return NULL;
    }
    fiber->stack = (struct range){(uintptr_t)stack, (uintptr_t)stack + size};
    return (riffle_fiber *)fiber;
}

void riffle_fiber_switch(riffle_fiber *to) {
    struct thread *thread = thread_required("switch fibers");
    struct thread *fiber = (struct thread *)to;
    CHECK(!fiber || fiber->world == thread->world,
          "riffle_fiber_switch: the fiber belongs to another heap than the thread");
    int saved_errno = errno;
    thread_switch_stack(thread, fiber);
    errno = saved_errno;
}

void riffle_fiber_free(riffle_fiber *fiber) {
    if (fiber) {
        struct thread *thread = thread_required("free a fiber");
        struct thread *record = (struct thread *)fiber;
        CHECK(thread->fiber != record,
              "riffle_fiber_free: a fiber cannot free itself; switch to another stack first");
        scan_drop_fiber(thread->world, &record);
    }
}

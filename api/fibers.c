/* The public side of fibers. A riffle_fiber is a stack, as in threads/stack.h. */
#include "api/heap.h"

#include <errno.h>

#include "base/report.h"

riffle_fiber *riffle_fiber_new(void *stack, size_t size) {
    THREAD_ENTER(thread, "register a fiber");
    if (!stack || size < WORD || size > UINTPTR_MAX - (uintptr_t)stack) {
        errno = EINVAL;
        return NULL;
    }
    struct stack *fiber = stack_new(&thread->world->stacks,
                                    (struct range){(uintptr_t)stack, (uintptr_t)stack + size});
    if (!fiber) {
        errno = ENOMEM;
    }
    return (riffle_fiber *)fiber;
}

void riffle_fiber_switch(riffle_fiber *to) {
    THREAD_ENTER(thread, "switch fibers");
    struct stack *stack = thread->borrowed ? thread->borrowed : thread->home;
    stack = to ? (struct stack *)to : stack;
    CHECK(stack->stacks == &thread->world->stacks,
          "riffle_fiber_switch: the fiber belongs to another heap than the thread");
    int saved_errno = errno;
    thread_switch_stack(thread, stack);
    errno = saved_errno;
}

void riffle_fiber_free(riffle_fiber *fiber) {
    if (fiber) {
        THREAD_ENTER(thread, "free a fiber");
        struct stack *stack = (struct stack *)fiber;
        CHECK(thread->stack != stack,
              "riffle_fiber_free: a fiber cannot free itself; switch to another stack first");
        /* The caller may have taken a result from its stack or its frames. */
        thread_take_stack(thread, stack);
        stack_free(stack);
    }
}

#include "threads/attach.h"

#include <errno.h>

#include "base/native.h"
#include "base/report.h"

/* What a nested attach has put aside. */
struct outer {
    struct thread *thread;
    unsigned blocking_depth;
    /* Of the record that was attached to. */
    bool precise;
    struct stack *left; /* the stack that it was on, if the thread is on another */
    struct stack *borrowed;
    uintptr_t guard;
    struct outer *next;
};

static __thread struct outer *outers;

/* Its destructor detaches a thread that ends while attached. */
static pthread_key_t exit_key;

static void blocking_set_depth(struct thread *thread, unsigned depth) {
    int saved_errno = errno;
    if (depth && !thread->blocking_depth) {
        thread_suspend(thread);
    } else if (!depth && thread->blocking_depth) {
        thread_resume(thread);
    }
    thread->blocking_depth = depth;
    errno = saved_errno;
}

/* The host's own destructors may still want the heap, so this lets one round of them go first. */
static void thread_exiting(void *round) {
    RIFFLE_CONTEXT->frames = NULL; /* they were on the stack that has been unwound */
    if (round == &exit_key && thread_current() && pthread_setspecific(exit_key, &outers) == 0) {
        riffle_blocking_restore(0);
        return;
    }
    while (thread_current()) {
        riffle_detach();
    }
}

int attach_key_create(void) {
    return pthread_key_create(&exit_key, thread_exiting);
}

void attach_key_delete(void) {
    pthread_key_delete(exit_key);
}

static struct thread *record_on(const struct world *world) {
    struct thread *thread = thread_current();
    for (const struct outer *outer = outers; thread && thread->world != world;) {
        thread = outer ? outer->thread : NULL;
        outer = outer ? outer->next : NULL;
    }
    return thread;
}

static int attach_first(struct world *world, struct thread **thread) {
    int status = pthread_setspecific(exit_key, &exit_key);
    return status ? status : world_enrol(world, thread);
}

/* The thread is on a stack that only another heap knows of, such as one of that heap's fibers. So
 * this heap gets a stack with the same bounds, and the one that it knew of rests meanwhile. */
static bool stack_borrow(struct thread *thread, struct outer *outer) {
    const struct stack *lent = outer->thread->stack;
    outer->left = thread->stack;
    outer->borrowed = thread->borrowed;
    outer->guard = thread->guard;
    struct stack *stack = stack_new(&thread->world->stacks, lent->range);
    if (stack) {
        stack->grows = lent->grows;
        thread->borrowed = stack;
        thread->guard = 0;
        thread_move_to_stack(thread, stack);
    }
    return stack != NULL;
}

static void stack_give_back(struct thread *thread, const struct outer *outer) {
    if (thread->borrowed != outer->borrowed) {
        thread_move_to_stack(thread, outer->left);
        stack_free(thread->borrowed);
        thread->borrowed = outer->borrowed;
        thread->guard = outer->guard;
    }
}

int attach_to(struct world *world, bool precise) {
    THREAD_CALL();
    struct thread *current = thread_current();
    struct outer *outer = current ? native_alloc(sizeof *outer) : NULL;
    if (current && !outer) {
        return ENOMEM;
    }
    struct thread *thread = record_on(world);
    bool fresh = !thread;
    bool running = current && !current->blocking_depth;
    if (running && thread != current) { /* first, since enrolling waits for the end of a pause */
        thread_suspend(current);
    }
    int status = thread ? 0 : attach_first(world, &thread);
    if (status != 0) {
        if (running) {
            thread_resume(current);
        }
        native_free(outer);
        return status;
    }
    if (current) {
        *outer = (struct outer){
            .thread = current, .blocking_depth = current->blocking_depth, .next = outers};
        outers = outer;
    }
    thread->blocking_depth = 0;
    if (!running || thread != current) {
        thread_resume(thread);
    }
    /* Callers that rely on being scanned still are, whatever a callee asks for. */
    if (outer) {
        outer->precise = thread->precise;
    }
    STORE(&thread->precise, precise && (fresh || thread->precise), RELAXED);
    if (outer && current->stack->range.end != thread->stack->range.end &&
        !stack_borrow(thread, outer)) {
        riffle_detach();
        return ENOMEM;
    }
    return 0;
}

void riffle_detach(void) {
    THREAD_CALL();
    struct thread *thread = thread_current();
    if (!thread) {
        return;
    }
    int saved_errno = errno;
    blocking_set_depth(thread, 0);
    struct outer *outer = outers;
    bool still_needed = false;
    for (const struct outer *other = outer; other; other = other->next) {
        still_needed |= other->thread == thread;
    }
    if (!outer) { /* the library may be unloaded while the thread ends */
        pthread_setspecific(exit_key, NULL);
    }
    STORE(&thread->precise, outer && outer->precise, RELAXED);
    bool goes_on = outer && outer->thread == thread && !outer->blocking_depth;
    bool was_away = outer && outer->left;
    if (was_away) {
        stack_give_back(thread, outer);
    }
    if (!still_needed) {
        thread_read_top(thread);
        world_dismiss(thread);
        thread_clear_context();
        RIFFLE_CONTEXT->thread = NULL;
    } else if (was_away) {
        thread_block(thread);
    } else if (!goes_on) {
        thread_suspend(thread);
    }
    if (outer) {
        RIFFLE_CONTEXT->thread = outer->thread;
        outer->thread->blocking_depth = outer->blocking_depth;
        if (!goes_on && !outer->blocking_depth) {
            thread_resume(outer->thread);
        }
        outers = outer->next;
        native_free(outer);
    }
    errno = saved_errno;
}

bool attach_includes(const struct world *world) {
    return record_on(world) != NULL;
}

void riffle_blocking_begin(void) {
    THREAD_CALL();
    struct thread *thread = thread_current();
    if (thread) {
        thread->watch.announced += !call_; /* the library's own scopes seldom sleep */
        blocking_set_depth(thread, thread->blocking_depth + 1);
    }
}

void riffle_blocking_end(void) {
    THREAD_CALL();
    struct thread *thread = thread_current();
    /* An event loop may call its "after" hook first, and a thread may attach between the two. */
    if (thread && thread->blocking_depth) {
        blocking_set_depth(thread, thread->blocking_depth - 1);
    }
}

unsigned riffle_blocking_depth(void) {
    const struct thread *thread = thread_current();
    return thread ? thread->blocking_depth : 0;
}

void riffle_blocking_restore(unsigned depth) {
    THREAD_CALL();
    struct thread *thread = thread_current();
    if (thread) {
        thread->callback = (struct call_site){0, 0};
        blocking_set_depth(thread, depth);
    }
}

void attach_insist(struct world *world) {
    while (attach_to(world, false) != 0) {
        riffle_blocking_begin();
        native_await_memory();
        riffle_blocking_end();
    }
}

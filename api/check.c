/* The checking build: what -DRIFFLE_CHECK calls before each barrier and each unpin.
 *
 * It finds objects while the collector is changing its tables, so an object can be missing for a
 * moment: a copy before it has its bit, or a region as it is settled. None of those moments waits
 * for this thread, so an object is declared missing only once it has stayed so. */
#include "api/heap.h"

#include <sched.h>
#include <stdio.h>

#include "api/process.h"
#include "base/report.h"
#include "os/clock.h"
#include "os/sanitizers.h"
#include "threads/frames.h"

#define PATIENCE SECOND

struct access {
    struct thread *thread;
    const struct space *space;
    uintptr_t slot;
    enum slot_kind kind;
    ref_t holder; /* the object that the slot is in, or 0 */
    const char *file;
    int line;
};

static _Noreturn void access_fail(const struct access *access, const char *problem) {
    char place[256];
    if (access->holder) {
        const struct type *type = type_of(header_load(access->holder));
        size_t offset = access->slot - access->holder;
        const char *field = type_field_name(type, offset);
        (void)snprintf(place, sizeof place, "the field %.60s%sat offset %zu of \"%.100s\"",
                       field ? field : "", field ? " " : "", offset, type->detail->name);
    } else {
        (void)snprintf(place, sizeof place, "the slot at %#zx", (size_t)access->slot);
    }
    report_fatal("%s:%d: %s %s", access->file, access->line, place, problem);
}

static ref_t object_covering(const struct space *space, uintptr_t address) {
    ref_t object = locate_object(space, address, (struct records){BITMAP_LIVE, EPOCH_ANY});
    return object && header_tag(header_load(object)) != TAG_FORWARDED ? object : 0;
}

static ref_t local_covering(uintptr_t address) {
    for (const riffle_frame *frame = RIFFLE_CONTEXT->frames; frame; frame = frame->caller_) {
        for (const riffle_local_ *local = frame->locals_; local; local = local->next) {
            if (address - local_object(local) < type_of(local->header)->fixed_size - WORD) {
                return local_object(local);
            }
        }
    }
    return 0;
}

static bool holder_lists_slot(const struct access *access) {
    const struct ref_run *run =
        access->holder && access->slot >= access->holder
            ? type_run_at(type_of(header_load(access->holder)), access->slot - access->holder)
            : NULL;
    return run && run->kind == access->kind;
}

static void holder_check(struct access *access, bool in_heap) {
    for (uint64_t deadline = NEVER; !holder_lists_slot(access); sched_yield()) {
        if (!in_heap || clock_now() > deadline) {
            access_fail(access, access->holder
                                    ? "is not listed in its RIFFLE_TYPE as a reference of this kind"
                                    : "is in no live object: the pointer to it is stale");
        }
        deadline = size_min(deadline, clock_now() + PATIENCE);
        access->holder = object_covering(access->space, access->slot);
    }
}

static void slot_match(void *argument, void *slot, enum slot_kind kind) {
    struct access *sought = argument;
    sought->slot = (uintptr_t)slot == sought->slot && kind == sought->kind ? 0 : sought->slot;
}

static bool slot_is_the_thread_s(const struct access *access) {
    thread_follow_stack(access->thread, (uintptr_t)__builtin_frame_address(0));
    void *fake_stack = __asan_get_current_fake_stack ? __asan_get_current_fake_stack() : NULL;
    if (access->kind == SLOT_WIDE && !access->thread->precise &&
        (range_holds(access->thread->stack->range, access->slot) ||
         (fake_stack &&
          __asan_addr_is_in_fake_stack(fake_stack, (void *)access->slot, NULL, NULL)))) {
        return true;
    }
    struct access sought = *access;
    frames_visit(RIFFLE_CONTEXT->frames, slot_match, &sought);
    return sought.slot == 0;
}

static void value_check(const struct access *access, ref_t value, bool shared) {
    const struct space *space = access->space;
    if (value - 1 - space->base >= space->size) {
        if (shared && value && local_covering(value) == value) {
            access_fail(access, "is given a frame-local object; call riffle_escape on it first");
        }
        if (value && value % WORD == 0 && process_is_in_a_heap(value)) {
            access_fail(access, "is given an object of another heap");
        }
        return;
    }
    uint64_t deadline = NEVER;
    for (ref_t object; (object = object_covering(space, value - 1)) != value; sched_yield()) {
        if (!object && value % WORD) {
            return; /* an immediate that happens to look like an address */
        }
        if (clock_now() > deadline) {
            access_fail(access, object ? "is given an interior or tagged pointer, not an object"
                                       : "is given a stale pointer, whose object has died or "
                                         "moved; was it kept outside a local?");
        }
        deadline = size_min(deadline, clock_now() + PATIENCE);
    }
}

static void unpin_check(struct collector *collector, ref_t object, const char *file, int line) {
    lock_acquire(pin_table_lock(&collector->pins, object));
    bool pinned = pin_table_find(&collector->pins, object) != NULL;
    lock_release(pin_table_lock(&collector->pins, object));
    CHECK(pinned || !space_holds(&collector->space, object),
          "%s:%d: riffle_unpin of %#zx has no riffle_pin to match", file, line, object);
}

void riffle_check_(const void *slot, unsigned kind, const void *value, const char *file, int line) {
    THREAD_CALL();
    struct thread *thread = thread_current();
    struct access access = {thread, NULL, (uintptr_t)slot, kind, 0, file, line};
    if (!thread) {
        access_fail(&access, "is used by a thread that is not attached; call riffle_attach");
    }
    struct collector *collector = collector_of(thread);
    if (!slot && !kind) {
        unpin_check(collector, (ref_t)value, file, line);
        return;
    }
    access.space = &collector->space;
    bool in_heap = access.slot - access.space->base < access.space->size;
    access.holder =
        in_heap ? object_covering(access.space, access.slot) : local_covering(access.slot);
    if (thread->blocking_depth && !thread->inspecting) {
        access_fail(&access, "is used inside a blocking scope; call riffle_blocking_end first");
    }
    bool shared = in_heap;
    if (in_heap || access.holder) {
        holder_check(&access, in_heap);
    } else if (!thread->inspecting && !slot_is_the_thread_s(&access)) {
        shared = true;
        bool is_root =
            kind == SLOT_WIDE && roots_hold(&collector->roots[ROOTS_STRONG], access.slot);
        if (!is_root && process_is_in_a_heap(access.slot)) {
            access_fail(&access, "is in an object of another heap");
        }
        /* A static sentinel may have slots, as long as they never hold an object. */
        if (!is_root && space_holds(access.space, (ref_t)value)) {
            access_fail(&access, "is in no object, root or frame, so the collector cannot see it; "
                                 "for a global or malloc memory, call riffle_root_add first");
        }
    }
    value_check(&access, (ref_t)value, shared);
}

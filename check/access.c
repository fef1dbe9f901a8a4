#include "check/access.h"

#include <sched.h>
#include <stdio.h>

#include "base/report.h"
#include "concurrent/barriers.h"
#include "os/clock.h"
#include "os/sanitizers.h"
#include "os/symbols.h"
#include "regions/frame_chunks.h"
#include "threads/frames.h"

#define PATIENCE SECOND

static _Noreturn void access_report(const struct access *access, const char *place,
                                    const char *problem) {
    struct symbol caller;
    if (!access->file) { /* most C++ operators cannot be told their line */
        bool named = symbol_find(access->caller, &caller);
        report_fatal("%s+%#zx, in %s: %s %s", caller.file, access->caller - caller.bias,
                     named ? caller.name : "a function", place, problem);
    }
    report_fatal("%s:%d: %s %s", access->file, access->line, place, problem);
}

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
    access_report(access, place, problem);
}

static ref_t object_covering(const struct access *access, uintptr_t address) {
    struct lock *lock = &collector_of(access->thread)->free_set.release_lock;
    SANITIZER_SPECULATE();
    if (access->space->poisoner) {
        lock_acquire(lock);
    }
    ref_t object = locate_object(access->space, address, ALL_RECORDS);
    object = object && header_tag(header_load(object)) != TAG_FORWARDED ? object : 0;
    if (access->space->poisoner) {
        lock_release(lock);
    }
    return object;
}

struct patience {
    uint64_t spent, last_try;
};

/* Lets the collector run, and gives whether to search again. One try counts for little of the time,
 * since the whole process may have been stopped. */
static bool patience_spend(struct patience *patience) {
    uint64_t now = clock_now();
    patience->spent += size_min(now - patience->last_try, PATIENCE / 100);
    patience->last_try = now;
    sched_yield();
    return patience->spent < PATIENCE;
}

static ref_t local_covering(uintptr_t address) {
    for (const riffle_frame *frame = RIFFLE_CONTEXT->frames; frame; frame = frame->caller_) {
        for (const riffle_local_ *local = frame->locals_; local; local = local->next) {
            if (address - local_object(local) < type_of(local->header)->detail->descriptor->size) {
                return local_object(local);
            }
        }
    }
    return 0;
}

static bool holder_lists_slot(const struct access *access) {
    SANITIZER_SPECULATE();
    header_t header =
        access->holder && access->slot >= access->holder ? header_load(access->holder) : 0;
    const struct ref_run *run =
        types_know(header) ? type_run_at(type_of(header), access->slot - access->holder) : NULL;
    return run && slot_kinds_agree(run->kind, access->kind);
}

static void holder_check(struct access *access, bool in_heap) {
    for (struct patience patience = {0}; !holder_lists_slot(access);) {
        if (!in_heap || !patience_spend(&patience)) {
            access_fail(access,
                        access->holder
                            ? (slot_is_loose(access->kind)
                                   ? "is a member that its class's RIFFLE_FIELDS omits"
                                   : "is not listed in its RIFFLE_TYPE as a reference of this "
                                     "kind (in C++: is a weak that RIFFLE_FIELDS omits)")
                            : "is in no live object: the pointer to it is stale");
        }
        access->holder = object_covering(access, access->slot);
    }
}

static void slot_match(void *argument, void *slot, slot_kind_t kind) {
    struct access *sought = argument;
    sought->slot =
        (uintptr_t)slot == sought->slot && slot_kinds_agree(kind, sought->kind) ? 0 : sought->slot;
}

static bool slot_is_the_thread_s(const struct access *access) {
    thread_follow_stack(access->thread, (uintptr_t)__builtin_frame_address(0));
    void *fake_stack = __asan_get_current_fake_stack ? __asan_get_current_fake_stack() : NULL;
    if (!slot_is_narrow(access->kind) && !access->thread->precise &&
        (range_holds(access->thread->stack->range, access->slot) ||
         (fake_stack &&
          __asan_addr_is_in_fake_stack(fake_stack, (void *)access->slot, NULL, NULL)))) {
        return true;
    }
    if (frame_chunk_at(access->space, access->slot)) {
        return !slot_is_narrow(access->kind);
    }
    struct access sought = *access;
    frames_visit(RIFFLE_CONTEXT->frames, slot_match, &sought);
    return sought.slot == 0;
}

static void outsider_check(const struct access *access, uintptr_t value, bool shared) {
    if (shared && value && local_covering(value) == value) {
        access_fail(access, "is given a frame-local object; call riffle_escape on it first");
    }
    if (value && value % WORD == 0 && access->is_in_a_heap(value)) {
        access_fail(access, "is given an object of another heap");
    }
    ref_t address = value & RIFFLE_ADDRESS_BITS_;
    if (value >> 47 && value % WORD == 0 && space_holds(access->space, address) &&
        object_covering(access, address - 1) == address) {
        access_fail(access, "is given a pointer with a tag in its high bits, which the collector "
                            "ignores; declare the slot RIFFLE_TAGGED");
    }
}

/* What is wrong with a word that leads to `object`, which may be 0; or NULL if nothing is. */
static const char *target_problem(const struct access *access, uintptr_t value, ref_t object) {
    if (!object) {
        /* A misaligned word may be an immediate that happens to look like an address. */
        return value % WORD && (!slot_is_inner(access->kind) || slot_is_loose(access->kind))
                   ? NULL
                   : "is given a stale pointer, whose object has died or moved; was it kept "
                     "outside a local, or in a union with a number?";
    }
    if (slot_is_inner(access->kind)) {
        bool stays =
            !space_is_movable(access->space, object) || (header_load(object) & HEADER_FIXED);
        bool followed = slot_is_loose(access->kind) && (value == object || types_have_inner());
        return stays || followed ? NULL
                                 : "is given a pointer into an object that can move; call "
                                   "riffle_fix on the object first";
    }
    return object == value ? NULL
                           : "is given an interior or tagged pointer, not an object; declare the "
                             "slot RIFFLE_INNER_REF or RIFFLE_TAGGED";
}

static void value_check(const struct access *access, uintptr_t value, bool shared) {
    const struct space *space = access->space;
    if (slot_holds_numbers(access->kind)) {
        return; /* any word is allowed, and one that leads to no object is a number */
    }
    if (value - 1 - space->base >= space->size) {
        outsider_check(access, value, shared);
        return;
    }
    struct patience patience = {0};
    for (const char *problem;
         (problem = target_problem(access, value, object_covering(access, value - 1))) != NULL;) {
        if (!patience_spend(&patience)) {
            access_fail(access, problem);
        }
    }
}

/* No address has these bits, and no immediate lacks the low ones. A double usually looks like this.
 */
static bool word_is_wild(uintptr_t word) {
    return word >> 56 && word % WORD == 0;
}

/* A program may store such words through the barriers, and then they prove nothing. */
static void contents_check(const struct access *access, uintptr_t value) {
    static bool wild_words_are_stored; /* atomic */
    if (RIFFLE_CONTEXT->audited && barrier_is_outgrown((const void *)access->slot, access->kind)) {
        access_fail(access, OUTGROWN_PROBLEM);
    }
    if (slot_is_narrow(access->kind) || slot_holds_numbers(access->kind)) {
        return;
    }
    if (word_is_wild(value)) {
        STORE(&wild_words_are_stored, true, RELAXED);
    } else if (word_is_wild(LOAD((const slot_t *)access->slot, ACQUIRE)) &&
               !LOAD(&wild_words_are_stored, RELAXED)) {
        access_fail(
            access,
            "holds a number that no barrier stored. A slot cannot share a union with other data, "
            "since storing that skips the barrier; use RIFFLE_TAGGED, riffle_value or "
            "RIFFLE_CONSERVATIVE_WORD");
    }
}

static void unpin_check(struct collector *collector, ref_t object, const char *file, int line) {
    lock_acquire(pin_table_lock(&collector->pins, object));
    bool pinned = pin_table_find(&collector->pins, object) != NULL;
    lock_release(pin_table_lock(&collector->pins, object));
    CHECK(pinned || !space_holds(&collector->space, object),
          "%s:%d: riffle_unpin of %#zx has no riffle_pin to match", file, line, object);
}

/* What is wrong with a slot that the collector does not know of. */
static const char *stray_problem(slot_kind_t kind) {
    if (slot_is_loose(kind)) {
        return "is a member outside the heap, where the collector cannot see it; use a "
               "riffle::root there";
    }
    return slot_is_weak(kind)
               ? "is a weak slot in no object, so the collector cannot see it; for a global or "
                 "malloc memory, use a weak handle or a riffle::weak_root"
               : "is in no object, root or frame, so the collector cannot see it; for a global or "
                 "malloc memory, call riffle_root_add first";
}

void access_check(struct access access, const void *value) {
    struct thread *thread = access.thread = thread_current();
    slot_kind_t kind = access.kind;
    if (!thread) {
        access_fail(&access, "is used by a thread that is not attached; call riffle_attach");
    }
    struct collector *collector = collector_of(thread);
    if (!access.slot && !kind) {
        unpin_check(collector, (ref_t)value, access.file, access.line);
        return;
    }
    access.space = &collector->space;
    bool in_heap = access.slot - access.space->base < access.space->size &&
                   !frame_chunk_at(access.space, access.slot);
    access.holder = in_heap ? object_covering(&access, access.slot) : local_covering(access.slot);
    if (thread->blocking_depth && !thread->inspecting) {
        access_fail(&access, "is used inside a blocking scope; call riffle_blocking_end first");
    }
    bool shared = in_heap;
    if (in_heap || access.holder) {
        holder_check(&access, in_heap);
        contents_check(&access, (uintptr_t)value);
    } else if (!thread->inspecting && !slot_is_the_thread_s(&access)) {
        shared = true;
        struct root_slots root = roots_find(&collector->roots[ROOTS_STRONG],
                                            (struct range){access.slot, access.slot + 1});
        bool is_root = slot_kinds_agree(root.kind, kind);
        if (root.kind && !is_root) {
            access_fail(
                &access,
                "is a root of another kind; give riffle_root_add a pointer to the slot's own type");
        }
        if (!is_root && access.is_in_a_heap(access.slot)) {
            access_fail(&access, "is in an object of another heap");
        }
        /* A static sentinel may have slots, as long as they never hold an object. */
        if (!is_root && space_holds(access.space, word_address((uintptr_t)value, kind))) {
            access_fail(&access, stray_problem(kind));
        }
    }
    value_check(&access, (ref_t)value, shared);
}

/* Inside a blocking scope the collector may be reading the thread's record, so it does not look. */
void access_check_local(struct access access, const void *value) {
    const struct thread *thread = access.thread = thread_current();
    if (thread && thread->blocking_depth) {
        return;
    }
    access.space = thread ? thread->space : NULL;
    if (thread ? space_holds(access.space, (ref_t)value) && !slot_is_the_thread_s(&access)
               : access.is_in_a_heap((uintptr_t)value)) {
        access_report(&access, "a riffle::local",
                      "is not on the stack of an attached thread; use a riffle::member in an "
                      "object, and a riffle::root anywhere else");
    }
}

void access_refuse_destroyed(uintptr_t caller, ref_t object) {
    char place[256];
    (void)snprintf(place, sizeof place, "a destructor follows a pointer to a \"%.100s\"",
                   type_of(header_load(object))->detail->name);
    access_report(&(struct access){.caller = caller}, place,
                  "that has died too. Objects that die together are destroyed in any "
                  "order; use a riffle::weak, which is null by then");
}

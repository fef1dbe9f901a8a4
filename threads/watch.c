#include "threads/watch.h"

#include "os/clock.h"
#include "threads/frames.h"

/* A capture is due after this many words, and one more for each STACK_BYTES_PER_WORD that it must
 * read. More takes fewer captures, and keeps more garbage in place for an absent thread. */
#define WORDS_PER_CAPTURE 128
#define STACK_BYTES_PER_WORD 32

/* What is allocated counts as one word for this many bytes, which is about a small object. */
#define FILLED_BYTES_PER_WORD 32

/* A log that no safepoint has ended moves to a set when it is this long. A set has no duplicates,
 * and is slower to add to. */
#define MAX_LOG_WORDS 4096

/* A thread that has been absent, or has slept unannounced, gets this many spans at a time. More
 * keeps it watched through a longer burst of work, which costs it more if it has become busy for
 * good. */
#define SLEEPER_SPANS 16

static void span_begin(struct thread *thread, unsigned spans) {
    struct watch *watch = &thread->watch;
    watch->review_at = watch->spent + spans * LOAD(&thread->absences->watch_span, RELAXED);
    watch->spans = spans;
    watch->reviewed = clock_now();
}

void watch_init(struct thread *thread) {
    capture_init(&thread->watch.log);
    thread->watch.on = true;
    span_begin(thread, 1);
}

void watch_set_counted(struct thread *thread, bool counted) {
    if (thread->watch.counted != counted) {
        thread->watch.counted = counted;
        FETCH_ADD(&thread->absences->watchers, counted ? 1U : -1U, RELAXED);
    }
}

void watch_destroy(struct thread *thread) {
    watch_set_counted(thread, false);
    capture_destroy(&thread->watch.log);
    address_set_clear(&thread->watch.overflow);
}

void watch_prolong(struct thread *thread) {
    STORE(&thread->watch.on, true, RELAXED);
    span_begin(thread, SLEEPER_SPANS);
}

/* A thread that sleeps outside a blocking scope has not been absent only because no cycle came. It
 * is asked about that only if its span lasted long, which spares a busy thread the system calls. */
static bool thread_sleeps_unannounced(struct thread *thread) {
    struct watch *watch = &thread->watch;
    if ((clock_now() - watch->reviewed) / watch->spans < thread->absences->delay) {
        return false;
    }
    uint64_t sleeps = task_own_sleeps();
    bool unannounced = sleeps > watch->sleeps + watch->announced;
    watch->sleeps = sleeps;
    watch->announced = 0;
    return unannounced;
}

/* It may lapse anywhere, since it has answered every request by itself. If it goes absent later,
 * all that exists then is kept. */
static NEVER_INLINE void watch_review(struct thread *thread) {
    struct watch *watch = &thread->watch;
    if (thread->absence || thread_sleeps_unannounced(thread)) {
        watch_prolong(thread);
        return;
    }
    STORE(&watch->on, false, RELAXED);
    watch->log.count = 0;
    address_set_clear(&watch->overflow);
    watch_set_counted(thread, false);
    thread_publish_flags(thread);
}

static void log_move(struct capture *log, struct address_set *set) {
    for (size_t i = 0; i < log->count; i++) {
        address_set_add(set, log->words[i]);
    }
    log->count = 0;
}

static inline void log_add(struct thread *thread, uintptr_t word) {
    struct watch *watch = &thread->watch;
    word &= RIFFLE_ADDRESS_BITS_;
    watch->spent++;
    if (word - thread->space->base - 1 < thread->space->size) {
        if (UNLIKELY(watch->log.count == MAX_LOG_WORDS)) {
            log_move(&watch->log, &watch->overflow);
        }
        capture_add(&watch->log, word);
    }
}

static void watch_attend(struct thread *thread) {
    struct watch *watch = &thread->watch;
    if (UNLIKELY(watch->spent >= watch->review_at)) {
        watch_review(thread);
    }
    if (UNLIKELY(watch->spent >= watch->due_at) && watch->on) {
        watch->due = true;
        STORE(&RIFFLE_CONTEXT->limit, 0, RELAXED);
    }
}

void watch_log(struct thread *thread, uintptr_t word) {
    if (thread->watch.on) {
        log_add(thread, word);
        watch_attend(thread);
    }
}

/* The program may have overwritten a header. That is left for the verifier to report. */
void watch_log_objects(struct thread *thread, uintptr_t top) {
    struct range filled = {LOAD(&thread->context->logged_top, RELAXED), top};
    for (ref_t object; filled.start < filled.end && (object = object_starting_at(filled.start)) &&
                       types_know(header_load(object));
         filled.start = object_extent(object).end) {
        log_add(thread, object);
    }
}

void watch_count_filled(struct thread *thread, size_t bytes) {
    thread->watch.spent += bytes / FILLED_BYTES_PER_WORD;
    watch_attend(thread);
}

static void slot_log(void *argument, void *slot, slot_kind_t kind) {
    struct thread *thread = argument;
    log_add(thread, slot_read(thread->space->base, slot, kind));
}

void watch_restart(struct thread *thread) {
    struct watch *watch = &thread->watch;
    const struct stack *stack = thread->stack;
    watch->due = false;
    watch->in_coroutines = stack->capture.in_coroutine;
    if (!watch->on) {
        return;
    }
    size_t before = watch->spent;
    watch->log.count = 0;
    address_set_clear(&watch->overflow);
    watch->renewed_in = LOAD(thread->absences->rounds, RELAXED);
    for (size_t i = 0; i < stack->capture.count; i++) {
        log_add(thread, stack->capture.words[i]);
    }
    frames_visit(stack->frames, slot_log, thread);
    watch->spent += stack->capture.stack_bytes / STACK_BYTES_PER_WORD;
    watch->due_at = watch->spent + WORDS_PER_CAPTURE + 2 * (watch->spent - before);
    watch_attend(thread);
}

void watch_drain(struct watch *watch, struct address_set *set) {
    log_move(&watch->log, set);
    address_set_take_all(set, &watch->overflow);
}

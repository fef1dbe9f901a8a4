#include "os/sanitizers.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#pragma GCC visibility push(default)
__attribute__((weak)) int __asan_address_is_poisoned(const volatile void *address);
__attribute__((weak)) void __lsan_register_root_region(const void *start, size_t size);
__attribute__((weak)) void __lsan_unregister_root_region(const void *start, size_t size);
__attribute__((weak)) void __tsan_acquire(void *place);
__attribute__((weak)) void __tsan_release(void *place);
__attribute__((weak)) void AnnotateIgnoreWritesBegin(const char *file, int line); /* reads too */
__attribute__((weak)) void AnnotateIgnoreWritesEnd(const char *file, int line);
#pragma GCC visibility pop
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* Valgrind's client requests are a fixed binary interface. Its headers come only with the whole
 * tool, which nobody should need in order to build the library. */
#define MEMCHECK_BASE ('M' << 24 | 'C' << 16)
enum valgrind_request {
    VALGRIND_CHANGE_QUIET = 0x1801,
    MEMCHECK_FORBID = MEMCHECK_BASE,
    MEMCHECK_DEFINE = MEMCHECK_BASE + 2
};

/* RIFFLE_SANITIZE sets this, since the library's own tests count the bytes of objects. */
#ifndef EXACT_SIZES
#define EXACT_SIZES 0
#endif

struct sanitizers_found sanitizers;

/* The rotations add up to none, so on a real CPU this does nothing and gives 0. */
static uintptr_t valgrind_ask(enum valgrind_request request, uintptr_t first, uintptr_t second) {
    volatile uintptr_t words[6] = {request, first, second};
#if defined(__x86_64__)
    uintptr_t answer = 0;
    __asm__ volatile("rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi\n"
                     "xchgq %%rbx, %%rbx"
                     : "+d"(answer)
                     : "a"(words)
                     : "cc", "memory");
#elif defined(__aarch64__)
    register uintptr_t answer __asm__("x3") = 0;
    register volatile uintptr_t *place __asm__("x4") = words;
    __asm__ volatile("ror x12, x12, #3\nror x12, x12, #13\nror x12, x12, #51\nror x12, x12, #61\n"
                     "orr x10, x10, x10"
                     : "+r"(answer)
                     : "r"(place)
                     : "cc", "memory");
#else
    uintptr_t answer = words[5];
#endif
    return answer;
}

/* It does not if it was given allow_user_poisoning=0. */
static bool asan_takes_poison(void) {
    static uint64_t probe;
    if (!__asan_poison_memory_region) {
        return false;
    }
    __asan_poison_memory_region(&probe, sizeof probe);
    bool poisoned = __asan_address_is_poisoned(&probe);
    __asan_unpoison_memory_region(&probe, sizeof probe);
    return poisoned;
}

/* Valgrind's other tools, the profilers among them, leave a request of Memcheck's unanswered. */
void sanitizers_find(void) {
    sanitizers.memcheck =
        valgrind_ask(MEMCHECK_DEFINE, (uintptr_t)&sanitizers, sizeof sanitizers) != 0;
    sanitizers.bounds = !EXACT_SIZES && (sanitizers.memcheck || asan_takes_poison());
    sanitizers.races = !UNDER_THREAD_SANITIZER && __tsan_acquire != NULL;
}

void sanitizer_forbid(struct range range) {
    if (sanitizers.memcheck) {
        valgrind_ask(MEMCHECK_FORBID, range.start, range_size(range));
    } else {
        __asan_poison_memory_region((void *)range.start, range_size(range));
    }
}

void sanitizer_allow(struct range range) {
    if (sanitizers.memcheck) {
        valgrind_ask(MEMCHECK_DEFINE, range.start, range_size(range));
    } else {
        __asan_unpoison_memory_region((void *)range.start, range_size(range));
    }
}

/* If any byte of a word is poisoned, its last one is. */
static bool word_is_poisoned(uintptr_t place) {
    return __asan_address_is_poisoned((const void *)(place + sizeof place - 1));
}

/* A frame is rounded up to a power of two. What follows its last red zone is not poisoned. */
struct range fake_frame_at(void *fake_stack, void *address) {
    void *start = NULL;
    void *end = NULL;
    if (!__asan_addr_is_in_fake_stack(fake_stack, address, &start, &end)) {
        return (struct range){0, 0};
    }
    struct range frame = {(uintptr_t)start, (uintptr_t)end};
    while (range_size(frame) && !word_is_poisoned(frame.end - sizeof frame.end)) {
        frame.end -= sizeof frame.end;
    }
    return range_size(frame) ? frame : (struct range){(uintptr_t)start, (uintptr_t)end};
}

struct range fake_frame_take_local(struct range *frame) {
    while (range_size(*frame) && word_is_poisoned(frame->start)) {
        frame->start += sizeof frame->start;
    }
    uintptr_t start = frame->start;
    while (range_size(*frame) && !word_is_poisoned(frame->start)) {
        frame->start += sizeof frame->start;
    }
    return (struct range){start, frame->start};
}

void sanitizer_add_roots(const void *start, size_t size) {
    if (start && __lsan_register_root_region) {
        __lsan_register_root_region(start, size);
    }
}

void sanitizer_remove_roots(const void *start, size_t size) {
    if (start && __lsan_unregister_root_region) {
        __lsan_unregister_root_region(start, size);
    }
}

void memcheck_set_quiet(bool quiet) {
    valgrind_ask(VALGRIND_CHANGE_QUIET, quiet ? 1 : UINTPTR_MAX, 0);
}

void memcheck_define(const void *start, size_t size) {
    valgrind_ask(MEMCHECK_DEFINE, (uintptr_t)start, size);
}

void races_acquire(const void *place) {
    __tsan_acquire((void *)(uintptr_t)place);
}

void races_release(const void *place) {
    __tsan_release((void *)(uintptr_t)place);
}

bool races_ignore(bool ignore) {
    (ignore ? AnnotateIgnoreWritesBegin : AnnotateIgnoreWritesEnd)(__FILE__, __LINE__);
    return ignore;
}

/* Concurrency Kit, included in the one way that ThreadSanitizer can follow.
 *
 * The sanitizer sees neither inline assembly nor standalone fences. In its builds the kit's loads,
 * stores and swaps therefore become atomics that carry the order themselves. */
#ifndef OS_LOCKFREE_H
#define OS_LOCKFREE_H

#include <string.h>

#include "os/sanitizers.h"
#include "os/util.h"

#if UNDER_THREAD_SANITIZER
#define CK_USE_CC_BUILTINS 1
#include <ck_pr.h>
#define ck_pr_md_load_ptr(place) LOAD((void *const *)(place), ACQUIRE)
#define ck_pr_md_load_uint(place) LOAD(place, ACQUIRE)
#define ck_pr_md_load_32(place) LOAD(place, ACQUIRE)
#define ck_pr_md_store_ptr(place, value) STORE((void **)(place), value, RELEASE)
#define ck_pr_md_store_uint(place, value) STORE(place, value, RELEASE)
#define ck_pr_md_store_32(place, value) STORE(place, value, RELEASE)
#define ck_pr_fas_ptr(place, value) EXCHANGE((void **)(place), value, SEQ_CST)
/* A thief reads a ring's entry before it knows that the entry is its own. Ours hold pointers. */
#define memcpy(to, from, size)                                                                     \
    ((void)(size), STORE((void **)(to), LOAD((void *const *)(from), RELAXED), RELAXED))
#include <ck_ring.h>
#undef memcpy
#endif

/* Its conversions would otherwise be blamed on the macros above. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
#include <ck_ec.h>
#pragma GCC diagnostic pop
#include <ck_ring.h>
#include <ck_stack.h>

#endif

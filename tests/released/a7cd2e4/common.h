/* What the C programs of this folder share: one heap at a time, a list, and a frame. */
#ifndef RELEASED_COMMON_H
#define RELEASED_COMMON_H

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>
#include <riffle.h>

#define KB ((size_t)1024)
#define MB (KB * KB)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* cmocka's assertions work only on the main thread and its own stack. This one works anywhere. */
#define REQUIRE(condition) ((condition) ? (void)0 : require_fail(#condition, __FILE__, __LINE__))

static inline _Noreturn void require_fail(const char *condition, const char *file, int line) {
    (void)fprintf(stderr, "%s:%d: expected %s\n", file, line, condition);
    abort();
}

/* The options of a heap that has room to spare, and moves its objects all the time. */
#define MOVING "max_heap=64m,heuristics=aggressive"

static riffle_heap *heap;

/* The environment is ignored, so that a test gets the heap that it asks for. */
static inline riffle_heap *heap_new(const char *options) {
    char text[512];
    (void)snprintf(text, sizeof text, "env_prefix=none,%s", options);
    riffle_error error;
    riffle_heap *created = riffle_heap_create(text, &error);
    if (!created) {
        require_fail(error.message, __FILE__, __LINE__);
    }
    return created;
}

static inline void heap_open(const char *options) {
    heap = heap_new(options);
    REQUIRE(riffle_attach(heap) == 0);
}

static inline void heap_open_precise(const char *options) {
    heap = heap_new(options);
    REQUIRE(riffle_attach_precise(heap) == 0);
}

static inline void heap_close(void) {
    riffle_detach();
    riffle_heap_destroy(heap);
    heap = NULL;
}

static inline uint64_t stat_of(riffle_stat_id id) {
    return riffle_stat(heap, id);
}

/* Collects, and checks that a collection of that kind ran. The heap must have room to spare, and no
 * other thread may ask for a full collection meanwhile, since that would answer both requests. */
static inline void collect(riffle_collection kind) {
    riffle_stat_id id =
        kind == RIFFLE_COLLECT_FULL ? RIFFLE_STAT_FULL_CYCLES : RIFFLE_STAT_CONCURRENT_CYCLES;
    uint64_t before = stat_of(id);
    riffle_collect(heap, kind);
    REQUIRE(stat_of(id) > before);
}

static inline void collect_both_ways(void) {
    collect(RIFFLE_COLLECT_CONCURRENT);
    collect(RIFFLE_COLLECT_FULL);
}

/* Allocates and drops about `bytes`, which overwrites whatever was freed by mistake. */
static inline void garbage_make(size_t bytes) {
    for (size_t i = 0; i < bytes / KB; i++) {
        void *garbage = riffle_new_bytes(KB);
        REQUIRE(garbage);
        memset(garbage, 0xAB, KB);
    }
}

struct node;
typedef RIFFLE_REF(struct node) node_ref;

struct node {
    node_ref next;
    long value;
};
static RIFFLE_TYPE(node_type, struct node, next);

static inline struct node *node_new(long value) {
    struct node *node = RIFFLE_NEW(node_type);
    REQUIRE(node);
    node->value = value;
    return node;
}

/* Leaves the list n, n - 1, ..., 1 in `list`, which on a precise thread is a mapped slot. */
static inline void list_build(void **list, long n) {
    *list = NULL;
    for (long i = 1; i <= n; i++) {
        struct node *node = node_new(i);
        riffle_store(&node->next, *list);
        *list = node;
    }
}

/* Not for a precise thread. */
static inline struct node *list_new(long n) {
    void *list = NULL;
    list_build(&list, n);
    return list;
}

/* It has no safepoint, so that a precise thread can call it. Keep the lists short. */
static inline bool list_is_whole(struct node *list, long n) {
    for (; list && list->value == n; n--) {
        list = riffle_load(&list->next);
    }
    return !list && n == 0;
}

/* A frame of four wide slots. */
struct locals {
    riffle_frame frame;
    riffle_map *map;
    void *slot[4];
};

static inline void locals_push(struct locals *locals) {
    memset(locals->slot, 0, sizeof locals->slot);
    locals->map = riffle_map_new();
    REQUIRE(locals->map);
    REQUIRE(riffle_map_set(locals->map, 0, RIFFLE_MAP_WIDE, COUNT_OF(locals->slot), NULL));
    riffle_frame_push(&locals->frame, locals->slot, locals->map);
}

static inline void locals_pop(struct locals *locals) {
    riffle_frame_pop(&locals->frame);
    riffle_map_free(locals->map);
}

static inline pthread_t thread_start(void *(*run)(void *), void *argument) {
    pthread_t thread;
    riffle_blocking_begin();
    REQUIRE(pthread_create(&thread, NULL, run, argument) == 0);
    riffle_blocking_end();
    return thread;
}

static inline void thread_join(pthread_t thread) {
    riffle_blocking_begin();
    REQUIRE(pthread_join(thread, NULL) == 0);
    riffle_blocking_end();
}

/* Links arrays to `root` until the heap refuses one. It works on a precise thread too. */
typedef RIFFLE_REF(void) any_ref;

static inline void heap_fill(any_ref *root) {
    for (any_ref *link; (link = riffle_new_refs(KB)) != NULL;) {
        riffle_store(&link[0], riffle_load(root));
        riffle_store(root, link);
    }
    REQUIRE(errno == ENOMEM);
    REQUIRE(stat_of(RIFFLE_STAT_FULL_CYCLES) > 0);
}

#endif

/* A system that refuses memory, addresses or threads. The linker sends the library's calls here. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "tests/support/fixture.h"

static long calls_left = -1; /* atomic; the call that finds 0 fails */

static bool call_fails(void) {
    return FETCH_SUB(&calls_left, 1, RELAXED) == 0;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void *__real_mmap(void *start, size_t size, int protection, int flags, int fd, off_t offset);
void *__wrap_mmap(void *start, size_t size, int protection, int flags, int fd, off_t offset) {
    return call_fails() ? MAP_FAILED : __real_mmap(start, size, protection, flags, fd, offset);
}

void *__real_aligned_alloc(size_t alignment, size_t size);
void *__wrap_aligned_alloc(size_t alignment, size_t size) {
    return call_fails() ? NULL : __real_aligned_alloc(alignment, size);
}

int __real_mprotect(void *start, size_t size, int protection);
int __wrap_mprotect(void *start, size_t size, int protection) {
    return call_fails() ? -1 : __real_mprotect(start, size, protection);
}

int __real_pthread_create(pthread_t *id, const pthread_attr_t *how, void *(*run)(void *), void *of);
int __wrap_pthread_create(pthread_t *id, const pthread_attr_t *how, void *(*run)(void *),
                          void *of) {
    return call_fails() ? EAGAIN : __real_pthread_create(id, how, run, of);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

#define LOCALS 200

/* Whatever fails must say so, and whatever succeeds must be whole. */
static void heap_use(riffle_heap *heap) {
    static node_slot root;
    struct node *volatile locals[LOCALS];
    uint32_t hashes[LOCALS];
    for (long i = 0; i < LOCALS; i++) {
        garbage_make(KB);
        locals[i] = node_new(i, node_new(-i, NULL));
        hashes[i] = riffle_hash(riffle_load(&locals[i]->next));
    }
    riffle_store(&root, list_new(10));
    int status = riffle_root_add(heap, &root, 1);
    riffle_handle *handle = riffle_handle_new(list_new(20));
    REQUIRE((status == 0 || status == ENOMEM) && (handle || errno == ENOMEM));
    riffle_pin(locals[0]);
    riffle_collect(heap, RIFFLE_COLLECT_FULL);
    riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
    garbage_make(MB);
    for (long i = 0; i < LOCALS; i++) {
        REQUIRE(locals[i]->value == i && riffle_hash(riffle_load(&locals[i]->next)) == hashes[i]);
    }
    REQUIRE(status != 0 || list_is_whole(riffle_load(&root), 10));
    REQUIRE(!handle || list_is_whole(riffle_handle_get(handle), 20));
}

static void layouts_use(void) {
    riffle_error error = {""};
    riffle_map *map = riffle_map_new();
    bool set = map && riffle_map_set(map, 0, RIFFLE_MAP_WIDE, 2, &error) &&
               riffle_map_set_entry(map, 4000, RIFFLE_MAP_WIDE, &error);
    riffle_map *clone = set ? riffle_map_clone(map) : NULL;
    riffle_map *merged = clone ? riffle_map_new() : NULL;
    bool equal = merged && riffle_map_merge(merged, clone, &error);
    REQUIRE(!equal || riffle_map_equal(merged, map));
    riffle_layout layout = {.name = "wide", .size = 4008, .map = merged};
    riffle_type *type = equal ? riffle_type_create(&layout, &error) : NULL;
    REQUIRE(type ? riffle_type_of(riffle_new(type)) == type
                 : errno == ENOMEM || strstr(error.message, "memory"));
    riffle_map_free(merged);
    riffle_map_free(clone);
    riffle_map_free(map);
}

static void call_count(void *object, void *count) {
    *(size_t *)count += object != NULL;
}

static void runtime_use(riffle_heap *heap) {
    static uintptr_t stack[64];
    riffle_fiber *fiber = riffle_fiber_new(stack, sizeof stack);
    REQUIRE(fiber || errno == ENOMEM);
    riffle_fiber_free(fiber);

    size_t finalized = 0;
    int status = riffle_add_finalizer(node_new(1, NULL), call_count, &finalized);
    riffle_handle *weak = riffle_weak_handle_new(node_new(2, NULL));
    REQUIRE((status == 0 || status == ENOMEM) && (weak || errno == ENOMEM));
    riffle_detach();
    riffle_collect(heap, RIFFLE_COLLECT_FULL);
    int attached = riffle_attach(heap);
    REQUIRE(attached == 0 || (attached == ENOMEM && riffle_attach(heap) == 0));
    REQUIRE(riffle_run_finalizers(0) == (status == 0) && finalized == (status == 0));
    REQUIRE(!weak || !riffle_handle_get(weak));

    riffle_frame frame;
    RIFFLE_LOCAL(struct node) storage[2];
    riffle_frame_push(&frame, NULL, NULL);
    struct node *local = riffle_local_new(&frame, &node_type, &storage[0], sizeof storage[0]);
    REQUIRE(local && riffle_local_new(&frame, &node_type, &storage[1], sizeof storage[1]));
    local->value = 7;
    const struct node *escaped = riffle_escape(local);
    REQUIRE(escaped ? escaped->value == 7 : errno == ENOMEM && local->value == 7);
    struct node *list = list_new(50);
    size_t seen = 0;
    status = riffle_inspect_heap(call_count, &seen);
    REQUIRE((status == ENOMEM || (status == 0 && seen >= 50)) && list_is_whole(list, 50));
    riffle_frame_pop(&frame);
}

static void reports_use(riffle_heap *heap) {
    static node_slot root;
    riffle_store(&root, NULL);
    (void)riffle_root_add(heap, &root, 1);
    garbage_make(MB);
    riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
    for (riffle_report report = 0; report <= RIFFLE_REPORT_REGION_MAP; report++) {
        FILE *stream = tmpfile();
        int status = riffle_write_report(heap, report, stream);
        REQUIRE(status == 0 ? ftell(stream) > 0 : status == ENOMEM || status == ENOTSUP);
        (void)fclose(stream);
    }
}

static void extras_use(riffle_heap *heap) {
    layouts_use();
    runtime_use(heap);
    reports_use(heap);
}

struct holding {
    const char *options;
    void (*use)(riffle_heap *);
};

static void each_call_may_fail_in_turn(void **state) {
    const struct holding *usage = *state;
    assert_true(types_register(&node_type, NULL));
    size_t refusals = 0;
    long turn = 0;
    do {
        STORE(&calls_left, turn++, RELAXED);
        riffle_error error = {""};
        riffle_heap *heap = riffle_heap_create(usage->options, &error);
        int status = heap ? riffle_attach(heap) : 0;
        assert_true((status == 0 || status == ENOMEM) && (heap || strstr(error.message, "cannot")));
        if (heap && status == 0) {
            usage->use(heap);
        }
        refusals += !heap;
        riffle_heap_destroy(heap);
    } while (LOAD(&calls_left, RELAXED) < 0);
    STORE(&calls_left, -1, RELAXED);
    assert_true(refusals >= 10 && (size_t)turn >= refusals + 8);
}

static void run_with_few_addresses(void) {
    rlim_t limit = process_status("VmSize") + 400 * MB;
    REQUIRE(setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}) == 0);
    riffle_error error;
    REQUIRE(!riffle_heap_create("max_heap=1g", &error) && strstr(error.message, "ulimit -v"));
    riffle_heap *heap = heap_new("%s", "");
    uint64_t size = riffle_stat(heap, RIFFLE_STAT_MAX_HEAP_BYTES);
    REQUIRE(size >= 16 * MB && size <= 80 * MB);
    heap_use(heap);
    void *host_s = malloc(100 * MB);
    REQUIRE(host_s);
    free(host_s);
}

static void a_limit_on_addresses_gives_a_smaller_heap_or_an_error(void **state) {
    (void)state;
    if (SANITIZED) {
        skip(); /* they reserve terabytes themselves */
    }
    struct outcome outcome = in_child(run_with_few_addresses);
    assert_string_equal(outcome.errors, "");
    assert_int_equal(outcome.status, 0);
}

int main(void) {
    static struct holding core = {"env_prefix=none,max_heap=8m,verify,workers=3", heap_use};
    static struct holding extras = {"env_prefix=none,max_heap=8m,verify,profile_interval=64k,"
                                    "region_map=/dev/null,trace=/dev/null,log=/dev/null",
                                    extras_use};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_limit_on_addresses_gives_a_smaller_heap_or_an_error),
        cmocka_unit_test_prestate(each_call_may_fail_in_turn, &core),
        cmocka_unit_test_prestate(each_call_may_fail_in_turn, &extras),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

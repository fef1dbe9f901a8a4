/* Memory that is not the heap's: what objects own, and what shares a container with them. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "tests/support/memory.h"

static any_slot root;
static size_t finalized;

static void owner_release(void *object, void *heap) {
    REQUIRE(((struct node *)object)->value == MB);
    riffle_add_outside_bytes(heap, -(ptrdiff_t)MB);
    finalized++;
}

/* Nothing is really allocated outside, so the program is far faster than any cycle. */
static void owners_wait_when_outside_memory_outruns_the_collector(void **state) {
    (void)state;
    static const char *const modes[] = {"generational", "satb", "passive"};
    for (size_t mode = 0; mode < 2 * COUNT_OF(modes); mode++) {
        riffle_heap *heap = heap_new("mode=%s,%s", modes[mode / 2], mode % 2 ? "max_heap=4g" : "");
        struct node *live = list_new(100000);
        any_slot *in_use = riffle_new_refs(16);
        size_t peak = 0;
        finalized = 0;
        for (size_t i = 0; i < 2000; i++) {
            struct node *owner = node_new(MB, NULL);
            riffle_add_outside_bytes(heap, MB);
            assert_int_equal(riffle_add_finalizer(owner, owner_release, heap), 0);
            riffle_store(&in_use[i % 16], owner);
            peak = size_max(peak, riffle_stat(heap, RIFFLE_STAT_OUTSIDE_BYTES));
            riffle_run_finalizers(0);
        }
        assert_in_range(peak, 16 * MB, 192 * MB);
        assert_true(finalized > 1800 && list_is_whole(live, 100000));
        assert_int_equal(riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES), 0);
        riffle_heap_destroy(heap);
    }
}

static void outside_memory_that_is_all_needed_costs_few_collections(void **state) {
    (void)state;
    riffle_heap *heap = heap_new("uncommit_delay=1h");
    struct node *list = NULL;
    for (long i = 0; i < 20000; i++) {
        list = node_new(i, list);
        riffle_add_outside_bytes(heap, MB);
    }
    assert_true(list_is_whole(list, 20000));
    assert_in_range(riffle_stat(heap, RIFFLE_STAT_CONCURRENT_CYCLES), 5, 100);
    assert_int_equal(riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES), 0);
    riffle_heap_destroy(heap);
}

static void buffer_finalize(void *object, void *argument) {
    REQUIRE(*(size_t *)object == (size_t)argument);
    finalized++;
}

static void objects_that_await_finalizers_never_fill_the_heap(void **state) {
    (void)state;
    static const char *const modes[] = {"passive", "generational"};
    static const size_t sizes[] = {2 * KB, 100 * KB, 3 * MB, 7 * MB};
    for (size_t i = 0; i < COUNT_OF(modes) * COUNT_OF(sizes); i++) {
        riffle_heap *heap = heap_new("max_heap=32m,mode=%s", modes[i % 2]);
        size_t size = sizes[i / 2];
        finalized = 0;
        for (size_t made = 0; made < 160 * MB; made += size) {
            if (size > MB) { /* a few stale words would fill the heap */
                stack_scrub();
            }
            size_t *buffer = riffle_new_bytes(size);
            assert_non_null(buffer);
            *buffer = made;
            assert_int_equal(riffle_add_finalizer(buffer, buffer_finalize, (void *)made), 0);
            riffle_run_finalizers(0);
        }
        assert_true(finalized * size >= 128 * MB);
        riffle_heap_destroy(heap);
    }
}

static NEVER_INLINE void buffer_make(void) {
    void *buffer = riffle_new_bytes(7 * MB);
    assert_non_null(buffer);
    assert_int_equal(riffle_add_finalizer(buffer, buffer_finalize, NULL), 0);
}

/* Only four fit, and the program is so quick that it fills the heap during one cycle. */
static void a_cycle_that_the_program_outruns_does_not_hide_finalizers(void **state) {
    (void)state;
    for (int round = 0; round < 50; round++) {
        riffle_heap *heap = heap_new("max_heap=32m");
        for (int i = 0; i < 10; i++) {
            stack_scrub(); /* or the gaps in the next call's frames may keep most of the four */
            buffer_make();
            riffle_run_finalizers(0);
        }
        riffle_heap_destroy(heap);
    }
}

/* The group's folder has no files, so the heap takes this process to be all that it holds. */
static void container_pretend(riffle_heap *heap, size_t limit) {
    riffle_blocking_begin();
    control_borrow(&heap->control);
    struct options options = {.machine = {.memory = limit, .group = "/nonexistent"}};
    container_init(&heap->control.pacer.container, &options);
    control_give_back(&heap->control);
    riffle_blocking_end();
}

static void a_heap_without_max_heap_leaves_room_for_the_rest_of_its_container(void **state) {
    (void)state;
    if (SANITIZED || EMULATED) {
        skip();
    }
    enum { COUNT = 90000 };
    size_t limit = resident_peak_reset() + 250 * MB;
    riffle_heap *heap = heap_new("%s", "");
    container_pretend(heap, limit);
    void *others = mmap(NULL, 100 * MB, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    assert_true(others != MAP_FAILED);
    any_slot *slots = riffle_new_refs(COUNT);
    riffle_store(&root, slots);
    assert_int_equal(riffle_root_add(heap, &root, 1), 0);
    uint64_t random = test_seed();
    for (size_t i = 0; i < 5 * COUNT; i++) {
        size_t index = i < COUNT ? i : random_below(&random, COUNT);
        size_t *old = riffle_load(&slots[index]);
        REQUIRE(i < COUNT || *old == index);
        size_t *bytes = riffle_new_bytes(KB - 16);
        *bytes = index;
        riffle_store(&slots[index], bytes);
    }
    assert_in_range(process_status("VmHWM"), 190 * MB, limit);
    assert_int_equal(riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES), 0);
    munmap(others, 100 * MB);
    riffle_heap_destroy(heap);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(owners_wait_when_outside_memory_outruns_the_collector),
        cmocka_unit_test(outside_memory_that_is_all_needed_costs_few_collections),
        cmocka_unit_test(objects_that_await_finalizers_never_fill_the_heap),
        cmocka_unit_test(a_cycle_that_the_program_outruns_does_not_hide_finalizers),
        cmocka_unit_test(a_heap_without_max_heap_leaves_room_for_the_rest_of_its_container),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

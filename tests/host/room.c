/* Kinds of program whose memory must follow their live data, with no options. */
#include <riffle/containers.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/memory.h"

static any_slot root;

static size_t committed(riffle_heap *heap) {
    return riffle_stat(heap, RIFFLE_STAT_COMMITTED_BYTES);
}

static uint64_t whole_cycles(riffle_heap *heap) {
    return riffle_stat(heap, RIFFLE_STAT_CONCURRENT_CYCLES) -
           riffle_stat(heap, RIFFLE_STAT_YOUNG_CYCLES);
}

/* The root holds `count` lists of 224 bytes each, with `spacing` bytes of garbage after each. */
static NEVER_INLINE riffle_heap *heap_filled(const char *options, size_t count, size_t spacing) {
    riffle_heap *heap = heap_new("%s", options);
    node_slot *lists = riffle_new_refs(count);
    riffle_store(&root, lists);
    assert_int_equal(riffle_root_add(heap, &root, 1), 0);
    for (size_t i = 0; i < count; i++) {
        riffle_store(&lists[i], list_new(7));
        REQUIRE(!spacing || riffle_new_bytes(spacing - 16));
    }
    return heap;
}

static void heap_check_and_destroy(riffle_heap *heap) {
    node_slot *lists = riffle_load(&root);
    for (size_t i = 0; lists && i < riffle_length(lists); i++) {
        REQUIRE(!riffle_load(&lists[i]) || list_is_whole(riffle_load(&lists[i]), 7));
    }
    assert_int_equal(riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES), 0);
    riffle_heap_destroy(heap);
}

static void a_heap_shrinks_after_a_big_job_while_light_traffic_goes_on(void **state) {
    (void)state;
    riffle_heap *heap = heap_filled("", 400000, 0);
    riffle_fill_refs(riffle_load(&root), NULL, 400000);
    AWAIT((garbage_make(100 * KB), committed(heap) < 24 * MB));
    assert_int_equal(heap->observers.stats.collections[ENDING_WHOLE][CAUSE_QUIET], 0);
    heap_check_and_destroy(heap);
}

static void quiet_cycles_await(riffle_heap *heap, size_t *peak) {
    uint64_t *quiet = &heap->observers.stats.collections[ENDING_WHOLE][CAUSE_QUIET];
    uint64_t before = LOAD(quiet, RELAXED);
    RIFFLE_BLOCKING(control_borrow(&heap->control));
    footprint_expect_garbage(&heap->control.footprint, clock_now());
    control_give_back(&heap->control);
    for (bool settled = false; !settled; nap(MILLISECOND)) {
        *peak = size_max(*peak, committed(heap));
        if (LOAD(quiet, RELAXED) > before) {
            RIFFLE_BLOCKING(control_borrow(&heap->control));
            settled = heap->control.footprint.next_quiet > clock_now() &&
                      !heap->control.footprint.surplus;
            control_give_back(&heap->control);
        }
    }
}

/* No cycle runs while it fills, so it has no spare memory when it goes idle. */
static riffle_heap *heap_half_dead(void) {
    return heap_filled("max_heap=1g,mode=satb,uncommit_delay=100ms", 150000, 224);
}

static void idle_compaction_never_raises_the_size(void **state) {
    (void)state;
    riffle_heap *heap = heap_half_dead();
    size_t before = committed(heap);
    size_t peak = 0;
    quiet_cycles_await(heap, &peak);
    assert_in_range(peak, 0, before + 6 * heap->collector.space.region_size);
    assert_in_range(committed(heap), 32 * MB, 40 * MB);
    heap_check_and_destroy(heap);
}

static void idle_compaction_leaves_alone_what_a_fork_still_shares(void **state) {
    (void)state;
    for (int lasts = 0; lasts < 2; lasts++) {
        riffle_heap *heap = heap_half_dead();
        pid_t child = fork();
        if (child == 0) {
            _exit(lasts && pause());
        }
        assert_true(lasts || RIFFLE_BLOCKING(waitpid(child, NULL, 0)) == child);
        quiet_cycles_await(heap, &(size_t){0});
        assert_true(!lasts || (kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child));
        assert_int_equal(riffle_stat(heap, RIFFLE_STAT_EVACUATED_BYTES) < MB, lasts);
        heap_check_and_destroy(heap);
    }
}

static void a_heap_that_holds_next_to_nothing_takes_next_to_nothing(void **state) {
    (void)state;
    riffle_heap *heaps[20];
    riffle_handle *lists[COUNT_OF(heaps)];
    size_t before = process_status("RssAnon");
    for (size_t i = 0; i < COUNT_OF(heaps); i++) {
        heaps[i] = heap_new("%s", "");
        lists[i] = riffle_handle_new(list_new(300));
        riffle_detach();
    }
    assert_in_range(process_status("RssAnon"), 0, before + COUNT_OF(heaps) * MB / 2);
    for (size_t i = 0; i < COUNT_OF(heaps); i++) {
        assert_int_equal(riffle_attach(heaps[i]), 0);
        assert_true(list_is_whole(riffle_handle_get(lists[i]), 300));
        riffle_heap_destroy(heaps[i]);
    }
}

static void a_weak_table_sheds_dead_entries_that_nobody_comes_back_to(void **state) {
    (void)state;
    enum { COUNT = 200000 };
    riffle_heap *heap = heap_filled("uncommit_delay=50ms", COUNT, 0);
    riffle_table *table = riffle_table_new(RIFFLE_TABLE_WEAK_VALUES);
    node_slot *lists = riffle_load(&root);
    for (long i = 0; i < COUNT; i++) {
        REQUIRE(riffle_table_put(table, &i, sizeof i, riffle_load(&lists[i])));
    }
    riffle_fill_refs(&lists[100], NULL, COUNT - 100);
    riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT); /* a slow filling counts as quiet already */
    AWAIT(riffle_stat(heap, RIFFLE_STAT_LIVE_BYTES) < COUNT * WORD + MB);
    for (long i = 0; i < 100; i++) {
        assert_ptr_equal(riffle_table_get(table, &i, sizeof i), riffle_load(&lists[i]));
    }
    heap_check_and_destroy(heap);
}

static void interning_dead_symbols_keeps_a_heap_small(void **state) {
    (void)state;
    riffle_heap *heap = heap_new("%s", "");
    riffle_table *table = riffle_table_new(RIFFLE_TABLE_WEAK_VALUES);
    size_t peak = 0;
    for (long i = 0; i < 1000000; i++) {
        struct node *symbol = node_new(i, NULL);
        REQUIRE(riffle_table_put_if_absent(table, &i, sizeof i, symbol) == symbol);
        peak = size_max(peak, committed(heap));
    }
    assert_in_range(peak, MB, 40 * MB);
    assert_true(riffle_stat(heap, RIFFLE_STAT_CONCURRENT_CYCLES) > 5);
    riffle_heap_destroy(heap);
}

static void outside_release(void *owner, void *heap) {
    riffle_add_outside_bytes(heap, -((struct node *)owner)->value);
}

/* A few are in use at any time, so each cycle finds some alive. */
static void short_lived_buffers_need_only_young_cycles(void **state) {
    (void)state;
    for (int outside = 0; outside < 2; outside++) {
        riffle_heap *heap = heap_filled("", 400000, 0);
        any_slot *in_use = riffle_new_refs(8);
        uint64_t whole = 0;
        uint64_t young = 0;
        for (size_t i = 0; i < 16000; i++) {
            if (i == 4000) {
                whole = whole_cycles(heap);
                young = riffle_stat(heap, RIFFLE_STAT_YOUNG_CYCLES);
            }
            void *buffer =
                outside ? (void *)node_new(256 * KB, NULL) : riffle_new_raw_bytes(256 * KB);
            if (outside) {
                riffle_add_outside_bytes(heap, 256 * KB);
                REQUIRE(riffle_add_finalizer(buffer, outside_release, heap) == 0);
                riffle_run_finalizers(0);
            }
            riffle_store(&in_use[i % 8], buffer);
        }
        young = riffle_stat(heap, RIFFLE_STAT_YOUNG_CYCLES) - young;
        assert_true(young > 20);
        assert_in_range(whole_cycles(heap) - whole, 0, 2 + young / 20);
        heap_check_and_destroy(heap);
    }
}

/* Gives the largest size that the heap is allowed at the bottom. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static NEVER_INLINE size_t descend(riffle_heap *heap, long depth) {
    volatile char frame[16 * KB];
    struct node *volatile own = node_new(depth, NULL);
    size_t goal = 0;
    __asm__ volatile("" : : "r"(frame)); /* or clang keeps only the byte that is used */
    frame[sizeof frame - 1] = 1;
    if (depth) {
        goal = descend(heap, depth - 1);
    } else {
        while (riffle_stat(heap, RIFFLE_STAT_CONCURRENT_CYCLES) < 20) {
            garbage_make(256 * KB);
            goal = size_max(goal, LOAD(&heap->collector.free_set.goal, RELAXED));
        }
    }
    REQUIRE(own->value == depth && frame[sizeof frame - 1] == 1);
    return goal;
}

static void *descent_run(void *depth) {
    riffle_heap *heap = heap_new("%s", "");
    size_t goal = descend(heap, *(long *)depth);
    REQUIRE(riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES) == 0);
    riffle_heap_destroy(heap);
    return (void *)goal;
}

/* Each cycle reads the whole stack, so cycles must get rarer as it grows. */
static void a_deep_stack_earns_room(void **state) {
    (void)state;
    for (long depth = 8; depth <= 8192; depth *= 1024) {
        pthread_attr_t attributes;
        pthread_t thread;
        void *goal = NULL;
        assert_true(pthread_attr_init(&attributes) == 0 &&
                    pthread_attr_setstacksize(&attributes, 512 * MB) == 0);
        assert_true(pthread_create(&thread, &attributes, descent_run, &depth) == 0 &&
                    pthread_join(thread, &goal) == 0);
        pthread_attr_destroy(&attributes);
        assert_int_equal((size_t)goal > 16 * MB, depth > 8);
    }
}

/* The gap that a list leaves is too small for the program, and moving whole regions would free next
 * to nothing. */
static void copies_fill_the_small_gaps_of_a_heap_that_is_nearly_full(void **state) {
    (void)state;
    const size_t count = 64 * MB / 100 * 86 / (224 + WORD);
    riffle_heap *heap = heap_filled("max_heap=64m", count, 0);
    node_slot *lists = riffle_load(&root);
    uint64_t random = test_seed();
    for (size_t i = 0; i < count / 3; i++) {
        garbage_make(10 * KB);
        riffle_store(&lists[random_below(&random, count)], list_new(7));
    }
    heap_check_and_destroy(heap);
}

static void weak_slots_ephemerons_and_hashes_stay_within_the_budget(void **state) {
    (void)state;
    struct entry {
        RIFFLE_REF(riffle_ephemeron) pair;
        RIFFLE_WEAK_REF(void) key;
        char data[200];
    };
    static RIFFLE_TYPE(entry_type, struct entry, pair, key);
    const size_t count = 256 * MB / 330;
    size_t before = resident_peak_reset();
    riffle_heap *heap = heap_new("max_heap=256m");
    RIFFLE_REF(struct entry) *all = riffle_new_refs(count);
    uint64_t random = test_seed();
    for (size_t i = 0; i < count + count / 3; i++) {
        struct entry *entry = RIFFLE_NEW(entry_type);
        void *key = riffle_new_bytes(0);
        riffle_store(&entry->key, key);
        riffle_store(&entry->pair, riffle_ephemeron_new(key, entry));
        REQUIRE(riffle_hash(entry) == riffle_hash(entry));
        riffle_store(&all[i < count ? i : random_below(&random, count)], entry);
    }
    riffle_collect(heap, RIFFLE_COLLECT_FULL);
    assert_null(riffle_load(&riffle_load(&all[count / 2])->key));
    assert_in_range(resident_peak_above(before), 200 * MB, 256 * MB / 10 * 11 + 8 * MB);
    riffle_heap_destroy(heap);
}

static sem_t idle, dismissed;

static NEVER_INLINE void request_await(void) {
    char request[2 * KB];
    __asm__ volatile("" : : "r"(request) : "memory");
    sem_post(&idle);
    REQUIRE(RIFFLE_BLOCKING(sem_wait(&dismissed)) == 0);
}

static void *server_run(void *heap) {
    REQUIRE(riffle_attach(heap) == 0 && list_is_whole(list_new(10), 10));
    request_await();
    riffle_detach();
    return NULL;
}

static NEVER_INLINE void queue_append(long value) {
    struct node *node = node_new(value, NULL);
    struct node *last = riffle_exchange(&root, node);
    if (last) {
        REQUIRE(last->value == value - 1);
        riffle_store(&last->next, node);
    }
}

static void *queue_run(void *heap) {
    REQUIRE(riffle_attach(heap) == 0 && riffle_root_add(heap, &root, 1) == 0);
    for (long i = 0; i < 4000000; i++) {
        queue_append(i);
    }
    riffle_detach();
    return NULL;
}

/* The end of a server's buffer is the start of the queue's first node, which leads to all others.
 */
static void idle_threads_keep_no_queue_that_they_have_never_seen(void **state) {
    (void)state;
#ifndef __OPTIMIZE__
    skip(); /* the library's frames are larger than what it wipes */
#endif
    riffle_heap *heap = heap_new("%s", "");
    riffle_detach();
    riffle_store(&root, NULL);
    pthread_t servers[8];
    for (size_t i = 0; i < COUNT_OF(servers); i++) {
        servers[i] = thread_start(server_run, heap);
        assert_int_equal(sem_wait(&idle), 0);
    }
    thread_join(thread_start(queue_run, heap));
    riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
    assert_in_range(riffle_stat(heap, RIFFLE_STAT_LIVE_BYTES), 1, MB);
    assert_int_equal(riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES), 0);
    for (size_t i = 0; i < COUNT_OF(servers); i++) {
        sem_post(&dismissed);
    }
    for (size_t i = 0; i < COUNT_OF(servers); i++) {
        thread_join(servers[i]);
    }
    riffle_heap_destroy(heap);
}

int main(void) {
    if (SANITIZED || EMULATED) {
        return skip_for_shadow_memory();
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_heap_shrinks_after_a_big_job_while_light_traffic_goes_on),
        cmocka_unit_test(idle_compaction_never_raises_the_size),
        cmocka_unit_test(idle_compaction_leaves_alone_what_a_fork_still_shares),
        cmocka_unit_test(a_heap_that_holds_next_to_nothing_takes_next_to_nothing),
        cmocka_unit_test(a_weak_table_sheds_dead_entries_that_nobody_comes_back_to),
        cmocka_unit_test(interning_dead_symbols_keeps_a_heap_small),
        cmocka_unit_test(short_lived_buffers_need_only_young_cycles),
        cmocka_unit_test(a_deep_stack_earns_room),
        cmocka_unit_test(copies_fill_the_small_gaps_of_a_heap_that_is_nearly_full),
        cmocka_unit_test(weak_slots_ephemerons_and_hashes_stay_within_the_budget),
        cmocka_unit_test(idle_threads_keep_no_queue_that_they_have_never_seen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Degeneration and the full collection from each point of a cycle, with copies that fail. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/population.h"
#include "tests/support/stage.h"

static const unsigned worker_counts[] = {1, 2, 7};

/* Under ThreadSanitizer only some pairs of a point and a worker count are tried. */
#define STRIDE (UNDER_THREAD_SANITIZER ? 4 : 1)

static const struct interruption {
    struct place place;
    const char *point; /* where the cycle degenerates; NULL if it is too near its end */
} interruptions[] = {
    {{AT_BEGIN, PHASE_INIT_MARK}, "Mark"},
    {{AT_BREAK, BREAK_MARK_STEP}, "Mark"},
    {{AT_BEGIN, PHASE_FINAL_MARK}, "Evacuation"},
    {{AT_END, PHASE_FINAL_MARK}, "Evacuation"},
    {{AT_BEGIN, PHASE_SWEEP}, "Evacuation"},
    {{AT_BREAK, BREAK_WORKER_COPIED}, "Evacuation"},
    {{AT_BREAK, BREAK_REGION_EMPTIED}, "Evacuation"},
    {{AT_END, PHASE_EVACUATE}, "Update References"},
    {{AT_BREAK, BREAK_UPDATE_STEP}, "Update References"},
    {{AT_BEGIN, PHASE_CLEANUP}, NULL},
};

struct scene {
    struct stage *stage;
    struct population *old, *young;
};

static struct scene scene_new(const struct variant *variant, unsigned workers) {
    char options[64];
    (void)snprintf(options, sizeof options, "max_heap=8m,workers=%u,concurrent_workers=%u", workers,
                   workers);
    struct scene scene = {.stage = stage_new(variant, options)};
    scene.old = population_new(&scene.stage->roots[0]);
    stage_age(scene.stage);
    population_check(scene.old);
    population_renew(scene.old, 7);
    scene.young = population_new(&scene.stage->roots[1]);
    return scene;
}

/* Also shows that the heap goes back to concurrent cycles. Gives how many objects had moved. */
static size_t scene_conclude(struct scene scene) {
    riffle_heap *heap = scene.stage->heap;
    stage_scribble(scene.stage);
    size_t moved = population_check(scene.old) + population_check(scene.young);
    uint64_t concurrent = riffle_stat(heap, RIFFLE_STAT_CONCURRENT_CYCLES);
    stage_finish(scene.stage);
    assert_int_equal(riffle_stat(heap, RIFFLE_STAT_CONCURRENT_CYCLES), concurrent + 1);
    population_check(scene.old);
    population_check(scene.young);
    free(scene.old);
    free(scene.young);
    stage_free(scene.stage);
    return moved;
}

static void *room_demand(void *heap) {
    REQUIRE(riffle_attach(heap) == 0);
    return (void *)(uintptr_t)demand_room(heap);
}

static void *full_demand(void *heap) {
    riffle_collect(heap, RIFFLE_COLLECT_FULL);
    return NULL;
}

static void *scene_interrupt(struct scene scene, struct place place, void *(*demand)(void *)) {
    struct stage *stage = scene.stage;
    stage_run_to(stage, place);
    population_renew(scene.old, 11);
    population_renew(scene.young, 13);
    pthread_t demander = thread_start(demand, stage->heap);
    AWAIT(LOAD(&stage->heap->control.demands.interrupt, RELAXED) != INTERRUPT_NONE);
    riffle_detach();
    stage_finish_attached(stage);
    void *result = thread_join(demander);
    assert_int_equal(riffle_attach(stage->heap), 0);
    return result;
}

static void a_cycle_degenerates_from_each_point(void **state) {
    for (size_t i = 0; i < COUNT_OF(interruptions) * COUNT_OF(worker_counts); i += STRIDE) {
        const struct interruption *at = &interruptions[i / COUNT_OF(worker_counts)];
        struct scene scene = scene_new(*state, worker_counts[i % COUNT_OF(worker_counts)]);
        STORE(&scene.stage->collector->evacuator->fail_one_in, i % 2 ? 5 : 0, RELAXED);
        uintptr_t answer = (uintptr_t)scene_interrupt(scene, at->place, room_demand);
        assert_int_equal(answer, at->point ? DEMAND_MET : DEMAND_STALE);
        assert_collections(scene.stage->heap, !at->point, !!at->point, 0);
        assert_int_equal(scene.stage->ended[PHASE_SWEEP], 1);
        if (at->point) {
            assert_string_equal(scene.stage->degenerated_at, at->point);
        }
        assert_in_range(scene_conclude(scene), POPULATION / 4, 2 * POPULATION);
    }
}

static void a_full_collection_takes_over_from_each_point(void **state) {
    for (size_t i = 0; i < COUNT_OF(interruptions) * COUNT_OF(worker_counts); i += STRIDE) {
        const struct interruption *at = &interruptions[i / COUNT_OF(worker_counts)];
        struct scene scene = scene_new(*state, worker_counts[i % COUNT_OF(worker_counts)]);
        STORE(&scene.stage->collector->evacuator->fail_one_in, i % 2 ? 0 : 5, RELAXED);
        scene_interrupt(scene, at->place, full_demand);
        assert_collections(scene.stage->heap, !at->point, 0, 1);
        assert_in_range(scene_conclude(scene), POPULATION / 4, 2 * POPULATION);
    }
}

static void *trim_demand(void *heap) {
    riffle_trim(heap);
    return NULL;
}

static void a_trim_that_takes_over_a_cycle_leaves_no_stock_to_commit(void **state) {
    struct scene scene = scene_new(*state, 2);
    struct control *control = &scene.stage->heap->control;
    scene.stage->order.cause = CAUSE_NURSERY_FULL;
    scene_interrupt(scene, BEFORE(PHASE_FINAL_MARK), trim_demand);
    assert_collections(scene.stage->heap, 0, 0, 1);
    lock_acquire(&control->collecting);
    size_t stock = control->footprint.stock;
    lock_release(&control->collecting);
    assert_int_equal(stock, 0);
    scene_conclude(scene);
}

static void a_failed_allocation_outside_a_cycle_degenerates(void **state) {
    for (size_t i = 0; i < COUNT_OF(worker_counts); i++) {
        struct scene scene = scene_new(*state, worker_counts[i]);
        while (!riffle_stat(scene.stage->heap, RIFFLE_STAT_DEGENERATED_CYCLES)) {
            garbage_make(KB);
        }
        assert_string_equal(scene.stage->degenerated_at, "Outside of Cycle");
        assert_collections(scene.stage->heap, 0, 1, 0);
        assert_int_equal(riffle_stat(scene.stage->heap, RIFFLE_STAT_STALLS), 1);
        assert_in_range(scene_conclude(scene), POPULATION / 4, 2 * POPULATION);
    }
}

static void vain_search_count(void *count, enum breakpoint point, uintptr_t object) {
    (void)object;
    FETCH_ADD((size_t *)count, point == BREAK_NO_ROOM, RELAXED);
}

static void notice_ignore(void *argument, const struct notice *notice) {
    (void)argument;
    (void)notice;
}

/* Nothing is injected: what is allocated after the choice takes the room meant for the copies. */
static void evacuation_survives_a_heap_with_no_room(void **state) {
    for (size_t i = 0; i < COUNT_OF(worker_counts); i++) {
        struct scene scene = scene_new(*state, worker_counts[i]);
        struct free_set *free_set = &scene.stage->collector->free_set;
        size_t vain_searches = 0;
        listeners_add(&scene.stage->collector->listeners,
                      (struct listener){notice_ignore, vain_search_count, &vain_searches});
        stage_run_to(scene.stage, BEFORE(PHASE_EVACUATE));
        pacer_drop_reserve(&scene.stage->heap->control.pacer);
        while (free_set_room(free_set) > 256 * KB) {
            garbage_make(KB);
        }
        stage_finish(scene.stage);
        assert_collections(scene.stage->heap, 1, 0, 0);
        assert_in_range(riffle_stat(scene.stage->heap, RIFFLE_STAT_EVACUATED_BYTES), 1, 256 * KB);
        /* A few for each region, and not one for each object. */
        assert_in_range(LOAD(&vain_searches, RELAXED), 1, POPULATION / 10);
        enum scope scope = scene.stage->scope;
        assert_true(scene_conclude(scene) < (scope_is_young(scope) ? 1 : 2) * POPULATION);
    }
}

/* The young members that can move only if their headers are preserved: each has user bits, and is
 * the first object in its tile, dead or alive. */
static size_t firsts_list(struct scene scene, size_t firsts[POPULATION]) {
    const struct space *space = &scene.stage->collector->space;
    size_t count = 0;
    for (size_t i = 0; i < POPULATION; i++) {
        uintptr_t header = scene.young->addresses[i] - WORD;
        bool first = riffle_user_bits((void *)(header + WORD)) != 0;
        for (uintptr_t at = align_down(header, TILE_SIZE); first && at < header; at += WORD) {
            first = locate_object(space, at, ALL_RECORDS) != at + WORD;
        }
        if (first) {
            firsts[count++] = i;
        }
    }
    return count;
}

static void an_object_whose_header_cannot_be_preserved_stays(void **state) {
    for (size_t i = 0; i < COUNT_OF(worker_counts); i++) {
        struct scene scene = scene_new(*state, worker_counts[i]);
        uintptr_t before[POPULATION];
        memcpy(before, scene.young->addresses, sizeof before);
        size_t firsts[POPULATION];
        size_t count = firsts_list(scene, firsts);
        STORE(&scene.stage->heap->control.full.preserve_limit, 100, RELAXED);
        collect_detached(scene.stage->heap, RIFFLE_COLLECT_FULL);
        assert_collections(scene.stage->heap, 0, 0, 1);
        assert_in_range(population_check(scene.young), 100, POPULATION);
        size_t moved = 0;
        for (size_t j = 0; j < count; j++) {
            moved += scene.young->addresses[firsts[j]] != before[firsts[j]];
        }
        assert_in_range(count, POPULATION / 10, POPULATION);
        assert_in_range(moved, 0, 100 * worker_counts[i]); /* the limit is each slice's */
        scene_conclude(scene);
    }
}

static void a_full_collection_shows_which_regions_are_pinned(void **state) {
    struct stage *stage = stage_new(*state, "");
    struct node *pinned = node_new(7, list_new(100));
    const struct region *region = region_of(&stage->collector->space, (ref_t)pinned);
    riffle_pin(pinned);
    riffle_detach();
    halt_arm(&stage->collector_halt, AFTER(PHASE_FULL_PROLOGUE));
    pthread_t demander = thread_start(full_demand, stage->heap);
    halt_await(&stage->collector_halt);
    enum region_state during = region_state(region);
    halt_release(&stage->collector_halt);
    thread_join(demander);
    assert_int_equal(riffle_attach(stage->heap), 0);
    assert_int_equal(during, REGION_PINNED);
    assert_int_equal(region_state(region), REGION_REGULAR);
    assert_true(pinned->value == 7 && list_is_whole(riffle_load(&pinned->next), 100));
    assert_collections(stage->heap, 0, 0, 1);
    stage_free(stage);
}

static void poor_progress_twice_running_brings_a_full_collection(void **state) {
    struct stage *stage = stage_new(*state, "max_heap=4m");
    struct free_set *free_set = &stage->collector->free_set;
    long count = 0;
    while (free_set_room(free_set) > 64 * KB) {
        riffle_store(&stage->roots[0], node_new(count++, stage_node(stage, 0)));
    }
    for (uint64_t round = 1; round <= 2; round++) {
        while (riffle_stat(stage->heap, RIFFLE_STAT_DEGENERATED_CYCLES) < round) {
            garbage_make(KB);
        }
        assert_collections(stage->heap, 0, round, round - 1);
    }
    assert_true(list_is_whole(stage_node(stage, 0), count));
    stage_free(stage);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cycle_degenerates_from_each_point),
        cmocka_unit_test(a_full_collection_takes_over_from_each_point),
        cmocka_unit_test(a_trim_that_takes_over_a_cycle_leaves_no_stock_to_commit),
        cmocka_unit_test(a_failed_allocation_outside_a_cycle_degenerates),
        cmocka_unit_test(evacuation_survives_a_heap_with_no_room),
        cmocka_unit_test(an_object_whose_header_cannot_be_preserved_stays),
        cmocka_unit_test(a_full_collection_shows_which_regions_are_pinned),
        cmocka_unit_test(poor_progress_twice_running_brings_a_full_collection),
    };
    return variants_run(tests, COUNT_OF(tests));
}

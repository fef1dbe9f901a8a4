/* Regions, the free set, buffers and the sweep, with no collector around them. */
#include <signal.h>

#include "regions/anchors.h"
#include "regions/commit.h"
#include "regions/spans.h"
#include "regions/stripes.h"
#include "tests/support/fixture.h"

#define HEAP (4 * MB)
#define REGION (64 * KB)

static struct space space;
static struct free_set set;
static struct labs buffers;

static int set_up(void **state) {
    (void)state;
    buffers = (struct labs){0};
    return !(space_init(&space, HEAP, REGION) && free_set_init(&set, &space, HEAP));
}

static int tear_down(void **state) {
    (void)state;
    free_set_destroy(&set);
    space_destroy(&space);
    return 0;
}

static ref_t bytes_new(size_t length) {
    return tlab_allocate(&buffers, &set, RIFFLE_BYTES_HEADER_, length, align_up(length + 16, WORD));
}

static void object_mark(ref_t object) {
    bitmap_set(&space, BITMAP_MARK, object);
    region_count_marked(&space, region_of(&space, object),
                        (uint32_t)range_size(object_extent(object)));
}

static struct condemned marking_begin(void) {
    struct condemned condemned = {.epochs = space.epoch, .old = true};
    labs_retire(&buffers, &set);
    free_set_begin_marking(&set);
    free_set_end_marking(&set, (struct condemned){0});
    return condemned;
}

static void sweep_all(struct condemned condemned) {
    for (size_t i = 0; i < space.regions_touched; i++) {
        sweep_region(&set, &space.regions[i], condemned);
    }
}

static void a_forwarded_header_keeps_its_type(void **state) {
    (void)state;
    header_t header = RIFFLE_REFS_HEADER_ | HEADER_PAYLOAD_MASK;
    ref_t farthest = space.base + 8192 * GB - WORD;
    header_t forwarded = header_forwarded(header, space.base, farthest);
    assert_int_equal(header_tag(forwarded), TAG_FORWARDED);
    assert_int_equal(header_forwardee(forwarded, space.base), farthest);
    assert_ptr_equal(type_of(forwarded), type_of(RIFFLE_REFS_HEADER_));
    assert_true(header_needs_preserving(header));
    assert_false(header_needs_preserving(RIFFLE_REFS_HEADER_ | TAG_STAYS));
}

static void collect_an_uncommitted_region(void) {
    region_set_state(&space, &space.regions[3], REGION_COLLECTED);
}

static void a_region_refuses_a_change_that_its_life_does_not_allow(void **state) {
    (void)state;
    struct outcome outcome = in_child(collect_an_uncommitted_region);
    assert_int_equal(outcome.status, 128 + SIGABRT);
    assert_contains(outcome.errors, "region 3 is uncommitted and cannot become in the collection");
}

static void the_program_stops_short_of_the_reserve(void **state) {
    (void)state;
    set.reserve = 4 * REGION;
    size_t count = 0;
    while (bytes_new(48)) {
        count++;
    }
    assert_in_range(count * 64, (HEAP - set.reserve) / 100 * 98, HEAP - set.reserve);
    assert_int_equal(range_size(spans_take(&set, FOR_COLLECTOR, REGION, REGION, NULL)), REGION);
}

static void spans_follow_the_thread_s_rate(void **state) {
    (void)state;
    bytes_new(8);
    assert_in_range(free_set_used(&set), 1, KB);
    for (int i = 0; i < 10000; i++) {
        bytes_new(48);
    }
    assert_true(buffers.wanted >= REGION);
    for (int i = 0; i < 8; i++) {
        labs_retire(&buffers, &set);
        bytes_new(8);
    }
    assert_in_range(buffers.wanted, 0, 2 * KB);
}

static void object_count(void *count, ref_t object) {
    (void)object;
    ++*(size_t *)count;
}

static void every_byte_of_a_buffer_leads_to_its_object(void **state) {
    (void)state;
    enum { COUNT = 2000 };
    static ref_t objects[COUNT];
    uint64_t random = test_seed();
    for (size_t i = 0; i < COUNT; i++) {
        objects[i] = bytes_new(random_below(&random, random_below(&random, 20) ? 100 : 9000));
        memset((void *)objects[i], 0xFF, object_length(objects[i]));
        if (random_below(&random, 50) == 0) {
            labs_retire(&buffers, &set);
        }
    }
    labs_retire(&buffers, &set);
    size_t covered = 0;
    for (size_t i = 0; i < COUNT; i++) {
        struct range extent = object_extent(objects[i]);
        covered += range_size(extent);
        for (uintptr_t at = extent.start; at < extent.end; at += WORD) {
            assert_int_equal(locate_object(&space, at, ALL_RECORDS), objects[i]);
        }
    }
    size_t walked = 0;
    for (size_t i = 0; i < space.regions_touched; i++) {
        anchors_visit(&space, region_range(&space, &space.regions[i]), object_count, &walked);
    }
    assert_int_equal(walked, COUNT);
    for (size_t at = 0; at < space.regions_touched * REGION; at += WORD) {
        struct records records = ALL_RECORDS;
        covered -= locate_object(&space, space.base + at, records) ? WORD : 0;
    }
    assert_int_equal(covered, 0);
}

static void the_sweep_reuses_the_gaps_around_survivors(void **state) {
    (void)state;
    static ref_t kept[HEAP / 2048 + 1];
    size_t count = 0;
    size_t made = 0;
    for (ref_t object; (object = bytes_new(48)) != 0; made++) {
        memset((void *)object, 1, 48);
        if (made % 32 == 0) {
            kept[count++] = object;
        }
    }
    struct condemned condemned = marking_begin();
    for (size_t i = 0; i < count; i++) {
        object_mark(kept[i]);
    }
    sweep_all(condemned);
    assert_in_range(free_set_used(&set), count * 64, count * 256);
    assert_int_equal(locate_object(&space, kept[0] + 64, ALL_RECORDS), 0);
    size_t again = 0;
    for (ref_t object; (object = bytes_new(48)) != 0; again++) {
        assert_int_equal(((const char *)object)[47], 0);
        memset((void *)object, 2, 48);
    }
    assert_in_range(again, made / 100 * 85, made);
    for (size_t i = 0; i < count; i++) {
        assert_true(object_length(kept[i]) == 48 && ((const char *)kept[i])[47] == 1);
    }
}

static void copies_leave_a_nearly_empty_region_to_the_program(void **state) {
    (void)state;
    ref_t lonely = bytes_new(48);
    while (region_of(&space, bytes_new(48)) == &space.regions[0]) {
    }
    ref_t crowding[REGION / KB];
    size_t count = 0;
    while (region_of(&space, crowding[count] = bytes_new(KB)) == &space.regions[1]) {
        count++;
    }
    struct condemned condemned = marking_begin();
    object_mark(lonely);
    for (size_t i = 0; i < count; i += 2) {
        object_mark(crowding[i]);
    }
    sweep_all(condemned);
    free_set_end_sweeping(&set);
    assert_ptr_equal(region_at(&space, spans_take(&set, FOR_COLLECTOR, 64, KB, NULL).start),
                     &space.regions[1]);
}

static void a_full_heap_offers_copies_the_gaps_that_are_too_small_for_the_program(void **state) {
    (void)state;
    static ref_t objects[HEAP / 128 + 1];
    size_t count = 0;
    while ((objects[count] = bytes_new(112)) != 0) {
        count++;
    }
    struct condemned condemned = marking_begin();
    for (size_t i = 0; i < count; i += 2) {
        object_mark(objects[i]);
    }
    sweep_all(condemned);
    free_set_end_sweeping(&set);
    struct range span = spans_take(&set, FOR_COLLECTOR, 64, KB, NULL);
    assert_ptr_equal(region_at(&space, span.start), &space.regions[0]);
    assert_in_range(range_size(free_set_gap(&space, span, 64)), 64, 128);
}

static void the_program_takes_a_long_gap_before_new_memory(void **state) {
    (void)state;
    ref_t crowding[] = {bytes_new(REGION / 4), bytes_new(REGION / 4)};
    struct condemned condemned = marking_begin();
    object_mark(crowding[0]);
    object_mark(crowding[1]);
    sweep_all(condemned);
    free_set_end_sweeping(&set);
    assert_int_equal(free_set_count_gaps(&set).scattered, 0);
    assert_ptr_equal(region_of(&space, bytes_new(48)), region_of(&space, crowding[0]));
}

static void choice_undo(struct collection_set *chosen) {
    while (chosen->count) {
        struct region *region = collection_set_region(chosen, --chosen->count);
        space.in_collection_set[region_index(&space, region)] = 0;
        region_set_state(&space, region, REGION_REGULAR);
    }
}

static void the_collection_set_takes_the_emptiest_regions_within_its_budget(void **state) {
    (void)state;
    struct collection_set chosen;
    assert_true(collection_set_init(&chosen, &set));
    while (space.regions_touched < 62) {
        bytes_new(48);
    }
    struct condemned condemned = marking_begin();
    for (uint32_t i = 0; i < 62; i++) {
        space.regions[i].marked_bytes = (62 - i) * (uint32_t)KB;
    }
    collection_set_choose(&chosen, condemned, (struct selection){25, 100, 100, 0, SIZE_MAX, false});
    assert_int_equal(chosen.count, 15); /* 1 + ... + 15 KB fit the two free regions */
    assert_true(space.in_collection_set[47] && !space.in_collection_set[46]);
    choice_undo(&chosen);
    collection_set_choose(&chosen, condemned, (struct selection){25, 100, 100, 0, 7 * KB, false});
    assert_int_equal(chosen.count, 3);
    choice_undo(&chosen);
    for (size_t i = 0; i < 56; i++) {
        space.regions[i].marked_bytes = 0;
    }
    collection_set_choose(&chosen, condemned, (struct selection){25, 70, 100, 0, SIZE_MAX, false});
    assert_int_equal(chosen.count, 0);
    collection_set_choose(&chosen, condemned,
                          (struct selection){25, 100, 100, 2000, SIZE_MAX, false});
    assert_int_equal(chosen.count, 0);
    collection_set_destroy(&chosen);
}

static void a_young_cycle_finds_the_one_region_that_has_work_from_any_start(void **state) {
    (void)state;
    size_t end = space.region_count - 3;
    for (size_t busy = 0; busy < space.region_count; busy++) {
        uintptr_t start = region_range(&space, &space.regions[busy]).start;
        uint8_t *signs[] = {&space.epochs[busy], &space.unsettled[busy],
                            cards_summary(&space, space.cards[0], start),
                            cards_summary(&space, space.cards[1], start)};
        for (size_t i = 0; i < COUNT_OF(signs); i++) {
            *signs[i] = 1;
            for (size_t from = 0; from <= end; from++) {
                assert_int_equal(regions_skip_old(&space, from, end),
                                 from <= busy && busy < end ? busy : end);
            }
            *signs[i] = 0;
        }
    }
}

static void memory_passes_between_regions_and_large_objects_within_the_limit(void **state) {
    (void)state;
    while (bytes_new(48)) {
    }
    struct large_claim claim;
    assert_int_equal(large_take(&set, 3 * MB, &claim), LARGE_NO_ROOM);
    sweep_all(marking_begin());
    assert_int_equal(large_take(&set, 3 * MB, &claim), LARGE_OVER_COMMIT);
    while (uncommit_spare(&set)) {
    }
    assert_int_equal(free_set_committed(&set), 0);
    assert_int_equal(large_take(&set, 3 * MB, &claim), LARGE_TAKEN);
    large_prepare(&space, &claim, true);
    assert_int_equal(large_at(&space, large_page_address(&space, claim.pages.start) + MB), 0);
    ref_t large = large_publish(&space, &claim, RIFFLE_BYTES_HEADER_, 3 * MB - 16);
    assert_int_equal(large_at(&space, large_page_address(&space, claim.pages.end) - 1), large);
    large_free(&set, large);
    while (bytes_new(48)) {
    }
    assert_int_equal(free_set_committed(&set), HEAP);
    assert_in_range(free_set_used(&set), HEAP - KB, HEAP);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    types_register_arrays();
    const struct CMUnitTest tests[] = {
        TEST(a_forwarded_header_keeps_its_type),
        TEST(a_region_refuses_a_change_that_its_life_does_not_allow),
        TEST(the_program_stops_short_of_the_reserve),
        TEST(spans_follow_the_thread_s_rate),
        TEST(every_byte_of_a_buffer_leads_to_its_object),
        TEST(the_sweep_reuses_the_gaps_around_survivors),
        TEST(copies_leave_a_nearly_empty_region_to_the_program),
        TEST(a_full_heap_offers_copies_the_gaps_that_are_too_small_for_the_program),
        TEST(the_program_takes_a_long_gap_before_new_memory),
        TEST(the_collection_set_takes_the_emptiest_regions_within_its_budget),
        TEST(a_young_cycle_finds_the_one_region_that_has_work_from_any_start),
        TEST(memory_passes_between_regions_and_large_objects_within_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

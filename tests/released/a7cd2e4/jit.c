/* The sequences of docs/runtimes.md, through the RIFFLE_JIT_ offsets and the slow paths alone. */
#include "common.h"

#define AT(T, base, offset) ((T *)((char *)(base) + (offset))) /* NOLINT(bugprone-macro-*) */
#define WORD(offset) (*AT(uintptr_t, context, offset))
#define FLAG(offset) (*AT(uint8_t, context, offset))
#define LIMIT __atomic_load_n(&WORD(RIFFLE_JIT_LIMIT), __ATOMIC_RELAXED)

/* Stands for the register in which compiled code keeps the context. */
static _Thread_local riffle_context *context;

/* Compiled code holds the reference itself. A C compiler might keep only its ingredients. */
static void *reference_at(uintptr_t address) {
    __asm__("" : "+r"(address));
    return (void *)address;
}

static void *jit_new(riffle_type *type) {
    uintptr_t start = WORD(RIFFLE_JIT_TOP);
    uintptr_t end =
        start + __atomic_load_n(AT(uint64_t, type, RIFFLE_JIT_TYPE_BUMP), __ATOMIC_ACQUIRE);
    if (end > LIMIT) {
        return riffle_new_slow_(type);
    }
    *(uint64_t *)start = *AT(uint64_t, type, RIFFLE_JIT_TYPE_HEADER);
    WORD(RIFFLE_JIT_TOP) = end;
    return reference_at(start + 8);
}

/* As jit_new, with the type's two words compiled in. */
static void *jit_new_constant(riffle_type *type, uint64_t bump, uint64_t header) {
    uintptr_t start = WORD(RIFFLE_JIT_TOP);
    if (start + bump > LIMIT) {
        return riffle_new_slow_(type);
    }
    *(uint64_t *)start = header;
    WORD(RIFFLE_JIT_TOP) = start + bump;
    return reference_at(start + 8);
}

static void jit_poll(void) {
    if (LIMIT == 0) {
        riffle_poll_slow_();
    }
}

static void *jit_load_wide(void **slot) {
    void *value = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
    return FLAG(RIFFLE_JIT_FORWARDING) ? riffle_load_slow_(slot, RIFFLE_JIT_WIDE) : value;
}

static void *jit_load_narrow(uint32_t *slot) {
    uintptr_t code = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
    if (code == 0) {
        return NULL;
    }
    if (FLAG(RIFFLE_JIT_FORWARDING) || code * 8 > WORD(RIFFLE_JIT_NARROW_SIZE)) {
        return riffle_load_slow_(slot, RIFFLE_JIT_NARROW);
    }
    return reference_at(WORD(RIFFLE_JIT_BASE) + code * 8);
}

static void jit_before_store(void *slot, unsigned kind) {
    if ((uintptr_t)slot - WORD(RIFFLE_JIT_FRESH_START) < WORD(RIFFLE_JIT_FRESH_SIZE)) {
        return;
    }
    if (FLAG(RIFFLE_JIT_MARKING)) {
        riffle_store_slow_(slot, kind);
    }
    uintptr_t offset = (uintptr_t)slot - WORD(RIFFLE_JIT_BASE);
    if (offset < WORD(RIFFLE_JIT_CARDED_SIZE)) {
        uint8_t *cards = *AT(uint8_t *, context, RIFFLE_JIT_CARDS);
        __atomic_store_n(&cards[offset >> RIFFLE_JIT_CARD_SHIFT], 1, __ATOMIC_RELAXED);
    }
}

static void jit_store_wide(void **slot, void *value) {
    jit_before_store(slot, RIFFLE_JIT_WIDE);
    __atomic_store_n(slot, value, __ATOMIC_RELEASE);
}

static void jit_store_narrow(uint32_t *slot, void *value) {
    jit_before_store(slot, RIFFLE_JIT_NARROW);
    uint32_t code = 0;
    if (value) {
        uintptr_t offset = (uintptr_t)value - WORD(RIFFLE_JIT_BASE);
        code = offset <= WORD(RIFFLE_JIT_NARROW_SIZE) ? (uint32_t)(offset / 8)
                                                      : riffle_narrow_slow_(value);
    }
    __atomic_store_n(slot, code, __ATOMIC_RELEASE);
}

/* A ring that is linked both ways. Going forwards, the values count up modulo RING. */
enum { RING = 500, THREADS = 4, CYCLES = 4, LAPS = 200 };

struct link {
    void *next;
    uint32_t previous, value;
};
static riffle_type *link_type;

/* Puts `link` between `*at` and `after`, and moves `*at` on to it. */
static void ring_insert(void **at, struct link *link, struct link *after) {
    struct link *before = *at;
    jit_store_wide(&link->next, after);
    jit_store_narrow(&link->previous, before);
    jit_store_wide(&before->next, link);
    jit_store_narrow(&after->previous, link);
    *at = link;
}

static struct link *link_next(struct link *link) {
    return jit_load_wide(&link->next);
}

static void ring_build(void **at) {
    *at = jit_new(link_type);
    ring_insert(at, *at, *at);
    for (uint32_t i = 1; i < RING; i++) {
        struct link *link = jit_new(link_type);
        REQUIRE(link && !link->next && !link->previous && !link->value);
        link->value = i;
        ring_insert(at, link, link_next(*at));
    }
}

/* Replaces every other link by a copy, so that old links come to hold new ones. */
static void ring_renew(void **at) {
    for (int i = 0; i < RING / 2; i++) {
        struct link *copy = jit_new(link_type);
        REQUIRE(copy);
        struct link *old = link_next(*at);
        copy->value = old->value;
        ring_insert(at, copy, link_next(old));
        jit_store_wide(&old->next, NULL);
        jit_store_narrow(&old->previous, NULL);
        *at = link_next(*at);
    }
}

static void ring_check(void **at) {
    for (int i = 0; i < RING; i++) {
        struct link *link = *at;
        struct link *next = link_next(link);
        REQUIRE(riffle_type_of(next) == link_type && next->value == (link->value + 1) % RING);
        REQUIRE(jit_load_narrow(&next->previous) == link);
        *at = next;
        jit_poll();
    }
}

/* Works on a ring until the collector has finished some cycles beside it. The garbage is limited,
 * so that the heap never fills, however slow the collector is. */
static void ring_run(void **at) {
    ring_build(at);
    uint64_t goal = stat_of(RIFFLE_STAT_CONCURRENT_CYCLES) + CYCLES;
    for (long lap = 0; lap < LAPS / 10 || stat_of(RIFFLE_STAT_CONCURRENT_CYCLES) < goal; lap++) {
        if (lap < LAPS) {
            ring_renew(at);
        }
        ring_check(at);
    }
}

static void *precise_run(void *unused) {
    REQUIRE(riffle_attach_precise(heap) == 0);
    context = riffle_current_context();
    riffle_frame **frames = AT(riffle_frame *, context, RIFFLE_JIT_FRAMES);

    /* Some of a frame's members are private, so riffle_frame_push fills it in. The test then takes
     * it off the chain, and puts it back as compiled code would. */
    struct locals locals;
    locals_push(&locals);
    REQUIRE(*frames == &locals.frame);
    *frames = NULL;
    REQUIRE(!riffle_frame_top());
    *frames = &locals.frame;

    ring_run(&locals.slot[0]);
    locals_pop(&locals);
    REQUIRE(!*frames);
    riffle_detach();
    return unused;
}

static void *conservative_run(void *unused) {
    REQUIRE(riffle_attach(heap) == 0);
    context = riffle_current_context();
    void *at = NULL;
    ring_run(&at);
    riffle_detach();
    return unused;
}

static void threads_run(void *(*even)(void *), void *(*odd)(void *), size_t count) {
    static const char *const options[] = {MOVING, MOVING ",mode=satb", MOVING ",verify=on"};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        heap = heap_new(options[i]);
        pthread_t threads[THREADS];
        for (size_t t = 0; t < count; t++) {
            threads[t] = thread_start(t % 2 ? odd : even, NULL);
        }
        for (size_t t = 0; t < count; t++) {
            thread_join(threads[t]);
        }
        assert_true(stat_of(RIFFLE_STAT_CONCURRENT_CYCLES) >= CYCLES);
        assert_true(stat_of(RIFFLE_STAT_EVACUATED_BYTES) > 0);
        assert_int_equal(stat_of(RIFFLE_STAT_FULL_CYCLES), 0);
        riffle_heap_destroy(heap);
    }
}

static void the_sequences_work_on_a_precise_thread(void **state) {
    (void)state;
    threads_run(precise_run, NULL, 1);
}

static void the_sequences_work_on_a_conservative_thread(void **state) {
    (void)state;
    threads_run(conservative_run, NULL, 1);
}

static void the_sequences_work_on_several_threads_at_once(void **state) {
    (void)state;
    threads_run(precise_run, conservative_run, THREADS);
}

static void young_cycles_keep_what_the_sequences_store_in_old_objects(void **state) {
    (void)state;
    heap_open_precise("max_heap=32m,mode=generational");
    context = riffle_current_context();
    struct locals locals;
    locals_push(&locals);
    ring_build(&locals.slot[0]);
    collect_both_ways();
    uint64_t goal = stat_of(RIFFLE_STAT_YOUNG_CYCLES) + 3;
    while (stat_of(RIFFLE_STAT_YOUNG_CYCLES) < goal) {
        ring_renew(&locals.slot[0]);
        garbage_make(MB);
        ring_check(&locals.slot[0]);
    }
    locals_pop(&locals);
    heap_close();
}

static void a_small_bump_and_its_header_can_be_compiled_in(void **state) {
    (void)state;
    heap_open(MOVING);
    context = riffle_current_context();
    node_new(0);
    uint64_t bump = *AT(uint64_t, &node_type, RIFFLE_JIT_TYPE_BUMP);
    uint64_t header = *AT(uint64_t, &node_type, RIFFLE_JIT_TYPE_HEADER);
    assert_true(bump < KB);
    struct node *list = NULL;
    for (long i = 1; i <= 1000; i++) {
        struct node *node = jit_new_constant(&node_type, bump, header);
        node->value = i;
        riffle_store(&node->next, list);
        list = node;
        if (i % 400 == 0) {
            collect_both_ways();
        }
    }
    assert_true(list_is_whole(list, 1000));
    heap_close();
}

static void arrays_cas_and_exchange_go_through_their_functions(void **state) {
    (void)state;
    heap_open(MOVING);
    context = riffle_current_context();
    struct link *link = jit_new(link_type);
    char *large = riffle_new_flex(riffle_bytes_type(), MB);
    large[MB - 1] = 'x';
    assert_true(riffle_cas_(&link->next, RIFFLE_JIT_WIDE, NULL, list_new(1)));
    assert_true(riffle_cas_(&link->previous, RIFFLE_JIT_NARROW, NULL, list_new(2)));
    collect_both_ways();
    assert_false(riffle_cas_(&link->next, RIFFLE_JIT_WIDE, NULL, link));
    assert_false(riffle_cas_(&link->previous, RIFFLE_JIT_NARROW, NULL, link));
    assert_true(list_is_whole(riffle_exchange_(&link->next, RIFFLE_JIT_WIDE, large), 1));
    assert_true(list_is_whole(riffle_exchange_(&link->previous, RIFFLE_JIT_NARROW, NULL), 2));
    assert_null(jit_load_narrow(&link->previous));

    /* A small heap may never need the slow path that makes a code, so call it here. */
    jit_before_store(&link->previous, RIFFLE_JIT_NARROW);
    __atomic_store_n(&link->previous, riffle_narrow_slow_(large), __ATOMIC_RELEASE);
    collect_both_ways();
    assert_ptr_equal(jit_load_narrow(&link->previous), large);
    assert_ptr_equal(jit_load_wide(&link->next), large);
    assert_int_equal(large[MB - 1], 'x');
    heap_close();
}

int main(void) {
    riffle_map *map = riffle_map_new();
    REQUIRE(map && riffle_map_set(map, offsetof(struct link, next), RIFFLE_MAP_WIDE, 1, NULL));
    REQUIRE(riffle_map_set(map, offsetof(struct link, previous), RIFFLE_MAP_NARROW, 1, NULL));
    riffle_layout layout = {.name = "link", .size = sizeof(struct link), .map = map};
    link_type = riffle_type_create(&layout, NULL);
    REQUIRE(link_type);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_sequences_work_on_a_precise_thread),
        cmocka_unit_test(the_sequences_work_on_a_conservative_thread),
        cmocka_unit_test(the_sequences_work_on_several_threads_at_once),
        cmocka_unit_test(young_cycles_keep_what_the_sequences_store_in_old_objects),
        cmocka_unit_test(a_small_bump_and_its_header_can_be_compiled_in),
        cmocka_unit_test(arrays_cas_and_exchange_go_through_their_functions),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    riffle_map_free(map);
    return failures;
}

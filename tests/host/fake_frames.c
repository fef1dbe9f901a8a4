/* With detect_stack_use_after_return=1, AddressSanitizer keeps locals in fake frames, which it
 * hands out in turn and never clears. */
#include "os/sanitizers.h"
#include "tests/support/fixture.h"

/* More than the fake frames of any one size that a thread has. */
#define CALLS 20000

static riffle_heap *heap;
static riffle_handle *watch;

static NEVER_INLINE void object_make(any_slot *root) {
    struct node *node = node_new(7, NULL);
    riffle_store(root, node);
    watch = riffle_weak_handle_new(node);
}

/* Its frame takes 256 bytes, as that of collect_beside does. */
static NEVER_INLINE void frame_litter(any_slot *root) {
    void *words[20];
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        words[i] = riffle_load(root);
    }
    riffle_keep_alive(words);
}

static NEVER_INLINE void local_take(void **local, any_slot *root) {
    *local = riffle_exchange(root, NULL);
}

/* The frame has red zones, a word that is only partly a local, and room to spare at its end. */
static NEVER_INLINE bool collect_beside(any_slot *root, bool keeps) {
    char flag = 0;
    void *first = NULL;
    void *last[4] = {NULL};
    riffle_keep_alive(&flag);
    riffle_keep_alive(&first);
    local_take(&last[3], root);
    if (!keeps) {
        last[3] = NULL;
    }
    stack_scrub();
    riffle_collect(heap, RIFFLE_COLLECT_FULL);
    riffle_keep_alive(last);
    return !riffle_handle_is_cleared(watch) && (!keeps || ((struct node *)last[3])->value == 7);
}

static void a_fake_frame_keeps_what_its_locals_hold_and_no_more(void **state) {
    (void)state;
    static any_slot root;
    if (!__asan_get_current_fake_stack || !__asan_get_current_fake_stack()) {
        skip();
    }
    for (int keeps = 0; keeps < 2; keeps++) {
        heap = heap_new("max_heap=8m,mode=passive");
        assert_int_equal(riffle_root_add(heap, &root, 1), 0);
        object_make(&root);
        for (int i = 0; i < CALLS; i++) {
            frame_litter(&root);
        }
        stack_scrub();
        assert_int_equal(collect_beside(&root, keeps), keeps);
        assert_collections(heap, 0, 0, 1);
        riffle_heap_destroy(heap);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fake_frame_keeps_what_its_locals_hold_and_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* What this release added for C: containers, tagged and inner slots, arrays of structs, fixed
 * objects, value stacks, and more ways to finalize and to observe. */
#include "../a7cd2e4/common.h"

#include <riffle/containers.h>
#include <unistd.h>

static void a_vector_keeps_its_order_while_its_elements_move(void **state) {
    (void)state;
    heap_open(MOVING);
    riffle_vector *vector = riffle_vector_new();
    for (long i = 0; i < 1000; i++) {
        assert_true(riffle_vector_push(vector, node_new(i)));
    }
    assert_true(riffle_vector_insert(vector, 0, node_new(-1)));
    assert_true(riffle_vector_remove(vector, 1, 500));
    assert_true(riffle_vector_set(vector, 1, node_new(-2)));
    collect_both_ways();
    garbage_make(MB);
    assert_int_equal(riffle_vector_length(vector), 501);
    node_ref *slots = riffle_vector_slots(vector);
    assert_int_equal(riffle_load(&slots[0])->value, -1);
    assert_int_equal(((struct node *)riffle_vector_get(vector, 1))->value, -2);
    assert_int_equal(((struct node *)riffle_vector_pop(vector))->value, 999);
    assert_null(riffle_vector_get(vector, 500));
    assert_int_equal(errno, ERANGE);
    assert_true(riffle_vector_resize(vector, 600));
    assert_null(riffle_vector_get(vector, 599));
    heap_close();
}

static void a_table_finds_what_was_put_under_some_bytes(void **state) {
    (void)state;
    heap_open(MOVING);
    riffle_table *names = riffle_table_new(0);
    for (int id = 0; id < 1000; id++) {
        assert_true(riffle_table_put(names, &id, sizeof id, riffle_asprintf("user %d", id)));
    }
    collect_both_ways();
    int id = 7;
    char *seven = riffle_table_get(names, &id, sizeof id);
    char *other = riffle_strndup("otherwise", 5);
    assert_string_equal(seven, "user 7");
    assert_ptr_equal(riffle_table_put_if_absent(names, &id, sizeof id, other), seven);
    assert_int_equal(riffle_table_replace(names, &id, sizeof id, other, other), EAGAIN);
    assert_int_equal(riffle_table_replace(names, &id, sizeof id, seven, other), 0);
    assert_string_equal(riffle_table_get(names, &id, sizeof id), "other");
    assert_true(riffle_table_remove(names, &id, sizeof id));
    long sum = 0;
    for (riffle_table_entry entry = {0}; riffle_table_next(names, &entry);) {
        assert_int_equal(entry.key_size, sizeof id);
        memcpy(&id, entry.key, sizeof id);
        assert_string_equal(entry.value, riffle_asprintf("user %d", id));
        sum += id;
    }
    assert_int_equal(sum, 499500 - 7);
    assert_int_equal(riffle_table_count(names), 999);
    assert_true(riffle_table_resizes(names) > 0);
    assert_null(riffle_table_new(RIFFLE_TABLE_WEAK_KEYS));
    heap_close();
}

static void weak_tables_drop_what_has_died(void **state) {
    (void)state;
    heap_open_precise(MOVING);
    struct locals locals;
    locals_push(&locals);
    void **slot = locals.slot;
    slot[0] = riffle_identity_table_new(RIFFLE_TABLE_WEAK_KEYS);
    slot[1] = riffle_table_new(RIFFLE_TABLE_WEAK_VALUES);
    for (long i = 0; i < 100; i++) {
        slot[2] = node_new(i);
        slot[3] = node_new(-i);
        assert_true(riffle_identity_table_put(slot[0], slot[2], slot[3]));
        assert_true(riffle_table_put(slot[1], &i, sizeof i, slot[2]));
    }
    slot[3] = NULL;
    collect_both_ways();
    assert_int_equal(riffle_table_count(slot[1]), 1);
    assert_int_equal(riffle_identity_table_count(slot[0]), 1);
    slot[3] = riffle_identity_table_get(slot[0], slot[2]);
    assert_int_equal(((struct node *)slot[3])->value, -99);
    void *present = riffle_identity_table_put_if_absent(slot[0], slot[2], slot[1]);
    assert_ptr_equal(present, slot[3]);
    assert_int_equal(riffle_identity_table_replace(slot[0], slot[2], slot[3], slot[1]), 0);
    riffle_table_entry entry = {0};
    assert_true(riffle_identity_table_next(slot[0], &entry));
    assert_true(entry.key == slot[2] && entry.value == slot[1]);
    assert_true(riffle_identity_table_remove(slot[0], slot[2]));
    locals_pop(&locals);
    heap_close();
}

struct cell {
    riffle_value_slot content;
};
static RIFFLE_TYPE(cell_type, struct cell, content);

static void values_lie_in_arrays_of_structs(void **state) {
    (void)state;
    heap_open(MOVING);
    struct cell *cells = RIFFLE_NEW_STRUCTS(cell_type, 4);
    riffle_store_value(&cells[0].content, riffle_value_of_double(2.5));
    riffle_store_value(&cells[1].content, riffle_value_of_reference(riffle_strdup("text")));
    assert_true(riffle_copy_structs(&cell_type, cells + 2, cells, 2));
    assert_true(riffle_clear_structs(&cell_type, cells, 2));
    riffle_store_value(&cells[0].content, riffle_value_of_integer(RIFFLE_VALUE_MIN_INTEGER));
    collect_both_ways();
    garbage_make(MB);
    assert_int_equal(riffle_length(cells), 4);
    assert_true(riffle_value_integer(riffle_load_value(&cells[0].content)) ==
                RIFFLE_VALUE_MIN_INTEGER);
    assert_int_equal(riffle_value_kind_of(riffle_load_value(&cells[1].content)), RIFFLE_VALUE_NULL);
    assert_true(riffle_value_double(riffle_load_value(&cells[2].content)) == 2.5);
    assert_string_equal(riffle_value_reference(riffle_load_value(&cells[3].content)), "text");
    heap_close();
}

#define OBJECT UINT64_C(0xfffc000000000000)
#define TWO_AND_A_HALF UINT64_C(0x4004000000000000)

static void boxed_words_keep_their_tags_in_roots_and_value_stacks(void **state) {
    (void)state;
    static RIFFLE_TAGGED(OBJECT, OBJECT) globals[4];
    uint64_t words[4], *top = words;
    void *pointers[4], **last = pointers;
    riffle_value_stack tagged, plain;
    heap_open_precise(MOVING);
    assert_int_equal(riffle_root_add(heap, globals, 4), 0);
    assert_false(riffle_frame_push_tagged_stack(&tagged, words, &top, 8, 8));
    assert_true(riffle_frame_push_tagged_stack(&tagged, words, &top, OBJECT, OBJECT));
    riffle_frame_push_stack(&plain, pointers, &last);

    riffle_store_word(&globals[0], OBJECT | (uintptr_t)riffle_strdup("boxed"));
    assert_true(riffle_cas_word(&globals[1], 0, TWO_AND_A_HALF));
    riffle_copy_words(globals + 2, globals, 2);
    uint64_t word = OBJECT | (uintptr_t)riffle_strdup("pushed");
    *top++ = word;
    void *pointer = riffle_strdup("plain");
    *last++ = pointer;
    collect_both_ways();
    garbage_make(MB);
    assert_string_equal((char *)(riffle_load_word(&globals[2]) ^ OBJECT), "boxed");
    assert_true(riffle_load_word(&globals[3]) == TWO_AND_A_HALF);
    assert_string_equal((char *)(top[-1] ^ OBJECT), "pushed");
    assert_string_equal(last[-1], "plain");
    riffle_frame_pop(&tagged.frame);
    heap_close();
}

struct link {
    RIFFLE_INNER_REF(struct link) next;
};
static RIFFLE_TYPE(link_type, struct link, next);

struct job {
    int id;
    struct link queue;
};
static RIFFLE_TYPE(job_type, struct job, RIFFLE_EMBED(queue, link_type));

static void an_intrusive_list_keeps_its_fixed_nodes(void **state) {
    (void)state;
    static struct link head;
    heap_open(MOVING);
    assert_int_equal(riffle_root_add(heap, &head.next, 1), 0);
    riffle_store(&head.next, &head);
    for (int id = 1; id <= 100; id++) {
        struct job *job = riffle_fix(RIFFLE_NEW(job_type));
        job->id = id;
        riffle_store(&job->queue.next, riffle_load(&head.next));
        riffle_store(&head.next, &job->queue);
    }
    collect_both_ways();
    garbage_make(MB);
    int id = 100;
    for (struct link *at = riffle_load(&head.next); at != &head; at = riffle_load(&at->next)) {
        assert_int_equal(((struct job *)riffle_base(at))->id, id--);
    }
    assert_int_equal(id, 0);
    heap_close();
}

struct mixed {
    RIFFLE_TAGGED(1, 0) word;
    RIFFLE_WEAK_REF(struct node) weak, copy;
    RIFFLE_INNER_REF(long) inner;
};

static void a_layout_may_have_every_kind_of_slot(void **state) {
    (void)state;
    riffle_map *map = riffle_map_new();
    assert_true(riffle_map_set_tagged(map, offsetof(struct mixed, word), 1, 1, 0, NULL));
    assert_true(riffle_map_set_weak(map, offsetof(struct mixed, weak), 2, NULL));
    assert_true(riffle_map_set_inner(map, offsetof(struct mixed, inner), 1, NULL));
    assert_int_equal(riffle_map_entry(map, offsetof(struct mixed, copy)), RIFFLE_MAP_WEAK);
    riffle_layout layout = {.name = "mixed", .size = sizeof(struct mixed), .map = map};
    riffle_type *type = riffle_type_create(&layout, NULL);
    riffle_map_free(map);

    heap_open_precise(MOVING);
    struct locals locals;
    locals_push(&locals);
    locals.slot[0] = riffle_new(type);
    locals.slot[1] = node_new(1);
    locals.slot[2] = riffle_fix(node_new(2));
    locals.slot[3] = node_new(3);
    struct mixed *mixed = locals.slot[0];
    riffle_store_word(&mixed->word, (uintptr_t)locals.slot[1] | 2);
    riffle_store(&mixed->inner, &((struct node *)locals.slot[2])->value);
    riffle_store(&mixed->weak, locals.slot[3]);
    riffle_copy_weak(&mixed->copy, &mixed->weak);
    assert_false(riffle_is_cleared(&mixed->copy));
    riffle_handle *watch = riffle_weak_handle_new(locals.slot[3]);
    locals.slot[1] = riffle_ephemeron_new(locals.slot[3], locals.slot[2]);
    locals.slot[2] = locals.slot[3] = NULL;
    collect_both_ways();
    garbage_make(MB);
    mixed = locals.slot[0];
    assert_int_equal(((struct node *)(riffle_load_word(&mixed->word) ^ 2))->value, 1);
    assert_int_equal(*riffle_load(&mixed->inner), 2);
    assert_true(riffle_is_cleared(&mixed->copy) && riffle_handle_is_cleared(watch));
    assert_true(riffle_ephemeron_is_cleared(locals.slot[1]));
    riffle_handle_free(watch);
    locals_pop(&locals);
    heap_close();
}

struct file {
    long number;
};
static RIFFLE_TYPE(file_type, struct file);

static void file_close(void *file, void *sum) {
    *(long *)sum += ((struct file *)file)->number;
}

static void a_finalizer_of_a_type_runs_unless_it_is_taken_back(void **state) {
    (void)state;
    static long sum;
    assert_int_equal(riffle_set_type_finalizer(&file_type, file_close, &sum), 0);
    heap_open_precise(MOVING);
    for (long i = 1; i <= 10; i++) {
        struct file *file = RIFFLE_NEW(file_type);
        file->number = i;
        if (i % 2) {
            assert_int_equal(riffle_remove_finalizers(file), 0);
        }
    }
    collect_both_ways();
    assert_int_equal(riffle_run_finalizers(0), 5);
    assert_int_equal(sum, 30);
    heap_close();
}

static void *collection_await(void *done) {
    collect(RIFFLE_COLLECT_CONCURRENT);
    REQUIRE(write(*(int *)done, "x", 1) == 1);
    return NULL;
}

static void a_cycle_goes_on_beside_a_blocking_expression(void **state) {
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    heap_open("max_heap=64m");
    char *bytes = riffle_new_bytes(1);
    pthread_t thread = thread_start(collection_await, &ends[1]);
    assert_int_equal(RIFFLE_BLOCKING(read(ends[0], bytes, 1)), 1);
    thread_join(thread);
    assert_int_equal(bytes[0], 'x');
    assert_int_equal(stat_of(RIFFLE_STAT_PAUSES), 0);
    assert_int_equal(RIFFLE_BLOCKING(close(ends[0]) | close(ends[1])), 0);
    heap_close();
}

static void a_full_heap_says_why(void **state) {
    (void)state;
    static any_ref root;
    riffle_error error = {""};
    heap_open("max_heap=4m");
    assert_int_equal(riffle_root_add(heap, &root, 1), 0);
    heap_fill(&root);
    assert_true(riffle_explain_out_of_memory(&error));
    assert_true(strlen(error.message) > 0);
    assert_true(stat_of(RIFFLE_STAT_TABLE_BYTES) > 0 && stat_of(RIFFLE_STAT_RECORD_BYTES) > 0);
    heap_close();
}

static void named_heaps_take_the_new_options_and_share_their_metrics(void **state) {
    (void)state;
    static char text[256 * KB];
    riffle_heap *heaps[] = {
        heap_new("name=cache,max_heap=8m,affinity=off,interrupt=off,late_warning=0,check=on"),
        heap_new("name=work,max_heap=8m,interrupt_delay=5ms,interrupt_signal=auto")};
    assert_true(riffle_format_metrics_of(heaps, 2, text, sizeof text) < sizeof text);
    assert_non_null(strstr(text, "riffle_used_bytes{heap=\"cache\"}"));
    assert_non_null(strstr(text, "riffle_stragglers_total{heap=\"work\"}"));
    assert_non_null(strstr(text, "riffle_handshake_seconds_count{heap=\"work\"}"));
    assert_non_null(strstr(text, "riffle_table_bytes{heap=\"work\"}"));
    riffle_heap_destroy(heaps[0]);
    riffle_heap_destroy(heaps[1]);

    (void)snprintf(text, sizeof text, "%d.%d.%d", RIFFLE_VERSION_MAJOR, RIFFLE_VERSION_MINOR,
                   RIFFLE_VERSION_PATCH);
    assert_string_equal(text, RIFFLE_VERSION);
    assert_string_equal(text, riffle_version());
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_vector_keeps_its_order_while_its_elements_move),
        cmocka_unit_test(a_table_finds_what_was_put_under_some_bytes),
        cmocka_unit_test(weak_tables_drop_what_has_died),
        cmocka_unit_test(values_lie_in_arrays_of_structs),
        cmocka_unit_test(boxed_words_keep_their_tags_in_roots_and_value_stacks),
        cmocka_unit_test(an_intrusive_list_keeps_its_fixed_nodes),
        cmocka_unit_test(a_layout_may_have_every_kind_of_slot),
        cmocka_unit_test(a_finalizer_of_a_type_runs_unless_it_is_taken_back),
        cmocka_unit_test(a_cycle_goes_on_beside_a_blocking_expression),
        cmocka_unit_test(a_full_heap_says_why),
        cmocka_unit_test(named_heaps_take_the_new_options_and_share_their_metrics),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

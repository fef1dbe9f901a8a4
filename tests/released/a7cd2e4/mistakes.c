/* The checking build stops at a mistake, and names its file. Compile this with -DRIFFLE_CHECK. */
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

/* Makes the mistake in a child process, which must end there with a message that has `word`. */
static void mistake_expect(void (*mistake)(void), const char *word) {
    FILE *messages = tmpfile();
    REQUIRE(messages && fflush(NULL) == 0);
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        dup2(fileno(messages), STDERR_FILENO);
        heap_open("max_heap=16m");
        mistake();
        _exit(0);
    }
    int status = 0;
    REQUIRE(waitpid(child, &status, 0) == child);
    char text[4 * KB] = {0};
    assert_true(pread(fileno(messages), text, sizeof text - 1, 0) > 0);
    (void)fclose(messages);
    assert_int_not_equal(status, 0);
    assert_non_null(strstr(text, word));
}

static void interior_pointer_store(void) {
    any_ref *slots = riffle_new_refs(1);
    riffle_store(&slots[0], &node_new(1)->value);
}

static void a_store_of_an_interior_pointer_is_stopped(void **state) {
    (void)state;
    mistake_expect(interior_pointer_store, "mistakes.c");
}

struct careless {
    node_ref listed, forgotten;
};
static RIFFLE_TYPE(careless_type, struct careless, listed);

static void unlisted_field_store(void) {
    riffle_store(&RIFFLE_NEW(careless_type)->forgotten, node_new(1));
}

static void a_store_to_an_unlisted_field_is_stopped_with_its_type(void **state) {
    (void)state;
    mistake_expect(unlisted_field_store, "struct careless");
}

static void global_store(void) {
    static node_ref global;
    riffle_store(&global, node_new(1));
}

static void a_store_to_a_global_that_is_no_root_is_stopped(void **state) {
    (void)state;
    mistake_expect(global_store, "mistakes.c");
}

static void blocked_load(void) {
    struct node *node = node_new(1);
    riffle_blocking_begin();
    (void)riffle_load(&node->next);
}

static void a_load_inside_a_blocking_scope_is_stopped(void **state) {
    (void)state;
    mistake_expect(blocked_load, "mistakes.c");
}

static void unmatched_unpin(void) {
    riffle_unpin(node_new(1));
}

static void an_unpin_without_a_pin_is_stopped(void **state) {
    (void)state;
    mistake_expect(unmatched_unpin, "mistakes.c");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_store_of_an_interior_pointer_is_stopped),
        cmocka_unit_test(a_store_to_an_unlisted_field_is_stopped_with_its_type),
        cmocka_unit_test(a_store_to_a_global_that_is_no_root_is_stopped),
        cmocka_unit_test(a_load_inside_a_blocking_scope_is_stopped),
        cmocka_unit_test(an_unpin_without_a_pin_is_stopped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

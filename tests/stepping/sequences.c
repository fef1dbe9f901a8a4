#include "tests/stepping/sequences.h"

#ifndef BUILD
#define BUILD "as the tests are"
#endif

static void *load_wide(struct holder *holder, struct node *value) {
    (void)value;
    return riffle_load(&holder->wide);
}

static void *load_narrow(struct holder *holder, struct node *value) {
    (void)value;
    return riffle_load(&holder->narrow);
}

static void *load_weak(struct holder *holder, struct node *value) {
    (void)value;
    return riffle_load(&holder->weak);
}

static void *load_tagged(struct holder *holder, struct node *value) {
    (void)value;
    return node_of_word(riffle_load_word(&holder->tagged));
}

static void *load_inner(struct holder *holder, struct node *value) {
    (void)value;
    return riffle_load(&holder->inner) - INNER_OFFSET;
}

static void *store_wide(struct holder *holder, struct node *value) {
    riffle_store(&holder->wide, value);
    return NULL;
}

static void *store_narrow(struct holder *holder, struct node *value) {
    riffle_store(&holder->narrow, value);
    return NULL;
}

static void *store_tagged(struct holder *holder, struct node *value) {
    riffle_store_word(&holder->tagged, word_of_node(value));
    return NULL;
}

static void *store_conservative(struct holder *holder, struct node *value) {
    riffle_store_word(&holder->any, (uintptr_t)value);
    return NULL;
}

static void *store_inner(struct holder *holder, struct node *value) {
    riffle_store(&holder->inner, inside_node(value));
    return NULL;
}

static void *new_object(struct holder *holder, struct node *value) {
    holder = riffle_new(&holder_type);
    riffle_store(&holder->wide, value);
    return holder;
}

static void *new_array(struct holder *holder, struct node *value) {
    (void)holder;
    RIFFLE_REF(struct node) *array = riffle_new_refs(3);
    riffle_store(&array[0], value);
    return array;
}

static void *new_flex(struct holder *holder, struct node *value) {
    (void)holder;
    struct box *box = riffle_new_flex(&box_type, 2);
    riffle_store(&box->wide, value);
    return box;
}

static void *poll_once(struct holder *holder, struct node *value) {
    (void)holder;
    riffle_poll();
    return value;
}

__attribute__((constructor)) static void table_register(void) {
    static const struct sequence table[] = {
        {"load", GIVES_LOADED, load_wide},
        {"narrow load", GIVES_LOADED, load_narrow},
        {"weak load", GIVES_LOADED, load_weak},
        {"tagged load", GIVES_LOADED, load_tagged},
        {"inner load", GIVES_LOADED, load_inner},
        {"store", STORES_WIDE, store_wide},
        {"narrow store", STORES_NARROW, store_narrow},
        {"tagged store", STORES_TAGGED, store_tagged},
        {"conservative store", STORES_CONSERVATIVE, store_conservative},
        {"inner store", STORES_INNER, store_inner},
        {"new object", GIVES_BOXED, new_object},
        {"new array", GIVES_BOXED, new_array},
        {"new flexible object", GIVES_BOXED, new_flex},
        {"poll", GIVES_VALUE, poll_once},
        {0},
    };
    sequences_register(BUILD, table);
}

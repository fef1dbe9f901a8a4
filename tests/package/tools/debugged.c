/* A program for gdb to look at, as C and as C++. It stops in `stop`, with one slot of each kind
 * filled. With an argument it uses a stale pointer instead. */
#include <riffle.h>
#include <string.h>

#include "../require.h"

struct node {
    RIFFLE_REF(struct node) next;
    RIFFLE_REF(char) name;
    RIFFLE_WEAK_REF(struct node) weak;
    RIFFLE_REF(void) large;
    riffle_value_slot tagged[2];
    RIFFLE_REF32(struct node) narrow;
    long value;
};
static RIFFLE_TYPE(node_type, struct node, next, name, weak, large, tagged, narrow);

static RIFFLE_REF(struct node) root;
static struct node *volatile kept;

static __attribute__((noinline)) void stop(struct node *node) {
    riffle_keep_alive(node);
}

static __attribute__((noinline)) void root_fill(void) {
    struct node *first = RIFFLE_NEW(node_type);
    struct node *second = RIFFLE_NEW(node_type);
    second->value = 42;
    riffle_store(&first->next, second);
    riffle_store(&first->weak, second);
    riffle_store(&first->narrow, second);
    riffle_store(&first->large, riffle_new_refs(100000));
    riffle_store_value(&first->tagged[0], riffle_value_of_reference(second));
    riffle_store_value(&first->tagged[1], riffle_value_of_boolean(true));
    riffle_store(&root, first);
    kept = first;
}

int main(int argc, char **argv) {
    riffle_heap *heap = riffle_heap_create("max_heap=16m,name=main,heuristics=compact", NULL);
    REQUIRE(heap && riffle_attach(heap) == 0 && riffle_root_add(heap, &root, 1) == 0);
    root_fill();
    riffle_detach();
    riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
    REQUIRE(riffle_attach(heap) == 0);
    if (argc > 1) {
        static struct node *volatile poison;
        memset((void *)&poison, 0xd8, sizeof(void *)); /* as a stale pointer's fields read */
        return (int)(strcmp(argv[1], "page") == 0 ? kept : poison)->value;
    }
    struct node *node = riffle_load(&root);
    riffle_store(&node->name, riffle_strdup("first"));
    riffle_pin(node);
    stop(node);
    return 0;
}

/* What depends most on the C library: the bounds of stacks, thread-local storage in a signal
 * handler, and the unwinder. Threads keep lists in their locals while everything else moves, and
 * one of them waits outside a blocking scope. */
#include <pthread.h>
#include <riffle.h>

#include "../require.h"

struct node {
    RIFFLE_REF(struct node) next;
    long value;
};
static RIFFLE_TYPE(node_type, struct node, next);

static struct node *list_new(long count) {
    struct node *list = NULL;
    for (long i = 1; i <= count; i++) {
        struct node *node = RIFFLE_NEW(node_type);
        REQUIRE(node);
        node->value = i;
        riffle_store(&node->next, list);
        list = node;
    }
    return list;
}

static void list_check(struct node *list, long count) {
    for (; list; list = riffle_load(&list->next)) {
        REQUIRE(list->value == count--);
    }
    REQUIRE(count == 0);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void descend(riffle_heap *heap, int depth) {
    volatile char frame[16384];
    frame[0] = 1;
    struct node *list = list_new(10);
    if (depth) {
        descend(heap, depth - 1);
    } else {
        riffle_collect(heap, RIFFLE_COLLECT_FULL);
    }
    list_check(list, 10L * frame[0]);
}

static void *churn(void *heap) {
    REQUIRE(riffle_attach(heap) == 0);
    for (int i = 0; i < 1000; i++) {
        list_check(list_new(1000), 1000);
    }
    riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
    return NULL; /* still attached */
}

int main(void) {
    riffle_heap *heap =
        riffle_heap_create("max_heap=8m,heuristics=aggressive,profile=/dev/null", NULL);
    REQUIRE(heap && riffle_attach(heap) == 0);
    descend(heap, 200);
    struct node *list = list_new(1000);
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) {
        REQUIRE(pthread_create(&threads[i], NULL, churn, heap) == 0);
    }
    for (int i = 0; i < 3; i++) {
        REQUIRE(pthread_join(threads[i], NULL) == 0);
    }
    list_check(list, 1000);
    REQUIRE(riffle_stat(heap, RIFFLE_STAT_STRAGGLERS) > 0);
    riffle_heap_destroy(heap);
    return 0;
}

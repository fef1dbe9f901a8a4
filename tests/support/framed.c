#include "tests/support/framed.h"

#include "object/ref_map.h"

void framed_push(struct framed *framed) {
    static uint64_t entries = RIFFLE_MAP_WIDE << 4 | RIFFLE_MAP_WIDE;
    static const riffle_map map = {.words = &entries, .count = 1};
    framed->nodes[0] = framed->nodes[1] = NULL;
    riffle_frame_push(&framed->frame, framed->nodes, &map);
}

void framed_list(struct node **slot, long count) {
    *slot = NULL;
    for (long i = 0; i < count; i++) {
        struct node *node = node_new(i, NULL);
        riffle_store(&node->next, *slot);
        *slot = node;
    }
}

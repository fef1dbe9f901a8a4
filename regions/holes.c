#include "regions/holes.h"

#include "base/bits.h"

/* More makes the tree smaller, and each change read more of the bits. */
#define LEAF_PAGES ((size_t)256)

/* In pages. The tree holds how far each falls short of its subtree's length, so that a node which
 * has never been written is wholly free. */
struct hole_node {
    size_t head, tail, longest;
};

/* Turns a stored node into lengths, and lengths into a stored node. */
static struct hole_node node_flip(struct hole_node node, size_t length) {
    return (struct hole_node){length - node.head, length - node.tail, length - node.longest};
}

static size_t leaves_for(size_t pages) {
    return (size_t)2 << floor_log2(size_max(size_less(pages, 1) / LEAF_PAGES, 1));
}

size_t holes_table_size(size_t pages) {
    return leaves_for(pages) * (bits_bytes(LEAF_PAGES) + 2 * sizeof(struct hole_node));
}

void holes_init(struct holes *holes, size_t pages, void *table) {
    *holes = (struct holes){.pages = pages, .leaves = leaves_for(pages), .taken = table};
    holes->nodes = (struct hole_node *)(holes->taken + holes->leaves * LEAF_PAGES / 64);
}

static struct hole_node leaf_measure(const struct holes *holes, size_t leaf) {
    struct range pages = {leaf * LEAF_PAGES, (leaf + 1) * LEAF_PAGES};
    struct hole_node node = {0};
    for (size_t page = pages.start; page < pages.end;) {
        struct range hole = bits_run(holes->taken, page, pages.end, false);
        node.head = hole.start == pages.start ? range_size(hole) : node.head;
        node.tail = range_size(hole);
        node.longest = size_max(node.longest, range_size(hole));
        page = hole.end;
    }
    return node;
}

/* `half` is the length of each child. */
static struct hole_node children_measure(const struct holes *holes, size_t parent, size_t half) {
    struct hole_node left = node_flip(holes->nodes[2 * parent], half);
    struct hole_node right = node_flip(holes->nodes[2 * parent + 1], half);
    return (struct hole_node){
        .head = left.head + (left.head == half ? right.head : 0),
        .tail = right.tail + (right.tail == half ? left.tail : 0),
        .longest = size_max(size_max(left.longest, right.longest), left.tail + right.head)};
}

void holes_set(struct holes *holes, size_t first, size_t end, bool taken) {
    bits_fill(holes->taken, first, end, taken);
    size_t low = holes->leaves + first / LEAF_PAGES;
    size_t high = holes->leaves + (end - 1) / LEAF_PAGES;
    for (size_t length = LEAF_PAGES; low; low /= 2, high /= 2, length *= 2) {
        for (size_t i = low; i <= high; i++) {
            struct hole_node node = length == LEAF_PAGES ? leaf_measure(holes, i - holes->leaves)
                                                         : children_measure(holes, i, length / 2);
            holes->nodes[i] = node_flip(node, length);
        }
    }
}

/* The leaf that begins at `start` has such a hole. */
static size_t leaf_find(const struct holes *holes, size_t start, size_t count) {
    struct range hole = {start, start};
    while (range_size(hole) < count) {
        hole = bits_run(holes->taken, hole.end, start + LEAF_PAGES, false);
    }
    return hole.start;
}

/* The tree has such a hole. */
static size_t tree_find(const struct holes *holes, size_t count) {
    size_t start = 0;
    for (size_t i = 1, half = holes->leaves * LEAF_PAGES / 2; i < holes->leaves; half /= 2) {
        struct hole_node left = node_flip(holes->nodes[2 * i], half);
        if (left.longest >= count) {
            i = 2 * i;
        } else if (left.tail + node_flip(holes->nodes[2 * i + 1], half).head >= count) {
            return start + half - left.tail;
        } else {
            i = 2 * i + 1;
            start += half;
        }
    }
    return leaf_find(holes, start, count);
}

/* The tree covers more pages than there are, and takes those for free. */
size_t holes_find(const struct holes *holes, size_t count) {
    if (node_flip(holes->nodes[1], holes->leaves * LEAF_PAGES).longest < count) {
        return SIZE_MAX;
    }
    size_t start = tree_find(holes, count);
    return start + count <= holes->pages ? start : SIZE_MAX;
}

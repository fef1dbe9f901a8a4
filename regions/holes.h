/* Which pages of the large range are taken, and where the first hole of a given length is.
 *
 * A binary tree over the pages keeps, for each subtree, its longest hole and the holes at its two
 * ends. A search and a change each take one walk between the root and the leaves, however many
 * holes there are. It is for one thread at a time. */
#ifndef REGIONS_HOLES_H
#define REGIONS_HOLES_H

#include "os/util.h"

struct holes {
    size_t pages;
    size_t leaves;           /* a power of two */
    uint64_t *taken;         /* a bit for each page; change it through holes_set only */
    struct hole_node *nodes; /* the root is 1, and the children of n are 2n and 2n + 1 */
};

size_t holes_table_size(size_t pages);

/* `table` is zeroed, which stands for no page taken. Only the parts in use are ever touched. */
void holes_init(struct holes *holes, size_t pages, void *table);

void holes_set(struct holes *holes, size_t first, size_t end, bool taken);

/* The lowest page at which `count` free pages start, or SIZE_MAX. `count` is at least 1. */
size_t holes_find(const struct holes *holes, size_t count);

#endif

/* The regions whose live objects a cycle moves away. They are chosen once marking is over. */
#ifndef REGIONS_COLLECTION_SET_H
#define REGIONS_COLLECTION_SET_H

#include "regions/sweep.h"

struct selection {
    unsigned min_garbage_percent; /* of a region, for it to be worth emptying */
    unsigned skip_percent;   /* choose nothing if wholly dead regions hold more of the garbage */
    unsigned budget_percent; /* of the free memory, which copies may take */
    /* Choose nothing unless it frees this much for each 100 bytes marked, which updating reads. */
    unsigned min_gain_percent;
    size_t most_bytes;  /* to copy */
    bool spares_shared; /* leave alone what a forked process may share, unless it is nearly empty */
};

struct collection_set {
    struct free_set *free_set;
    uint32_t *regions;
    size_t count;
    bool cut_short;  /* more were worth emptying than the budget allowed */
    bool spares_old; /* some of them hold old objects that are not condemned */
};

bool collection_set_init(struct collection_set *set, struct free_set *free_set);
void collection_set_destroy(struct collection_set *set);

/* The emptiest regions first. */
void collection_set_choose(struct collection_set *set, struct condemned condemned,
                           struct selection selection);

/* A young cycle cannot move an old object, because nothing records the references to it. With
 * `spares_old`, call this for each region before any load barrier is on. It marks the old objects
 * and has them stay, so that they are like any pinned survivor from then on. */
void collection_set_spare_old(const struct space *space, struct region *region);

static inline struct region *collection_set_region(const struct collection_set *set, size_t i) {
    return &set->free_set->space->regions[set->regions[i]];
}

/* Takes one region out of the set, still withdrawn. Its live objects become the
 * marked ones that have not been copied, and it has no marks. Unless it is `emptied`, those are
 * not only the ones that stay. */
void collection_set_settle(const struct space *space, struct region *region, bool emptied);

#endif

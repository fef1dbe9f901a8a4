#include "regions/collection_set.h"

#include "os/pages.h"
#include "regions/ageing.h"
#include "regions/pins.h"
#include "regions/stripes.h"

/* Regions are ranked by live bytes into this many classes, which takes the place of a sort. */
#define CLASSES 64

/* The bytes of a region's objects that are looked at to see if they are fixed. More misjudges fewer
 * regions, and takes longer. */
#define FIXED_SAMPLE (2 * KB)

/* A young cycle empties a region around old objects that take at most this share of it. Each stack
 * leaves a few behind in every cycle, so with many threads few regions have none. A larger share
 * has young cycles read more old objects. */
#define FEW_OLD_DIVISOR 128

/* Each process that shares a region would make its own copies. With at most this share of it live,
 * that many processes take no more memory than before. */
#define SHARED_LIVE_DIVISOR 8

bool collection_set_init(struct collection_set *set, struct free_set *free_set) {
    *set = (struct collection_set){.free_set = free_set};
    set->regions = pages_reserve(free_set->space->region_count * sizeof *set->regions);
    return set->regions != NULL;
}

void collection_set_destroy(struct collection_set *set) {
    if (set->regions) {
        pages_unreserve(set->regions, set->free_set->space->region_count * sizeof *set->regions);
    }
}

static bool region_is_candidate(const struct space *space, const struct region *region,
                                struct condemned condemned) {
    uint8_t epoch = region_epoch(space, region);
    bool young = region->old_bytes - region->aged_bytes <= space->region_size / FEW_OLD_DIVISOR &&
                 ((epoch & condemned.epochs) || region->aged_bytes);
    return (condemned.old || young) && epoch != space->epoch &&
           region_state(region) == REGION_REGULAR;
}

/* Choosing such a region would cost a pass over the heap and free next to nothing. The sweep reuses
 * its gaps. */
static bool region_is_mostly_fixed(const struct space *space, const struct region *region) {
    if (!types_have_inner()) {
        return false;
    }
    struct bitmap_walk walk = bitmap_walk_begin(space, BITMAP_MARK, region_range(space, region));
    size_t fixed = 0;
    size_t seen = 0;
    for (ref_t object; seen < FIXED_SAMPLE && (object = bitmap_walk_next(&walk)) != 0;) {
        size_t size = range_size(object_extent(object));
        fixed += header_load(object) & HEADER_FIXED ? size : 0;
        seen += size;
    }
    return fixed * 4 > seen * 3;
}

/* One page stands for all. A region that was born after the last fork spares the system call. */
static bool region_is_shared(const struct free_set *set, const struct region *region) {
    const struct space *space = set->space;
    return region->born_in <= set->forked_in &&
           region->marked_bytes > space->region_size / SHARED_LIVE_DIVISOR &&
           pages_may_be_shared(bitmap_last(space, BITMAP_MARK, region_range(space, region)) - WORD);
}

static size_t region_class(const struct space *space, const struct region *region) {
    return (size_t)(region->marked_bytes - 1) * CLASSES >> space->region_shift;
}

/* Lists the regions that are worth emptying, sums their live bytes by class, and gives the bytes
 * in wholly dead regions. */
static size_t candidates_list(struct collection_set *set, struct condemned condemned,
                              struct selection selection, size_t live[CLASSES], size_t *marked) {
    const struct space *space = set->free_set->space;
    size_t most_live = space->region_size * (100 - selection.min_garbage_percent) / 100;
    size_t dead = 0;
    set->count = 0;
    const struct stripes stripes = stripes_begin(space, 0, !condemned.old);
    for (size_t i = 0; (i = stripes_find_region(&stripes, i)) < stripes.regions; i++) {
        const struct region *region = &space->regions[i];
        *marked += region->marked_bytes;
        if (!region_is_candidate(space, region, condemned)) {
            continue;
        }
        if (region->marked_bytes == 0) {
            dead += space->region_size;
        } else if (region->marked_bytes <= most_live &&
                   !(selection.spares_shared && region_is_shared(set->free_set, region)) &&
                   !region_is_mostly_fixed(space, region)) {
            live[region_class(space, region)] += region->marked_bytes;
            set->regions[set->count++] = (uint32_t)i;
        }
    }
    return dead;
}

void collection_set_choose(struct collection_set *set, struct condemned condemned,
                           struct selection selection) {
    struct free_set *free_set = set->free_set;
    struct space *space = free_set->space;
    size_t live[CLASSES] = {0};
    size_t marked = 0;
    size_t dead = candidates_list(set, condemned, selection, live, &marked);

    size_t garbage = dead + set->count * space->region_size;
    size_t budget = (size_less(free_set->max_heap, free_set_used(free_set)) + dead) / 100 *
                    selection.budget_percent;
    budget = size_min(budget, selection.most_bytes);
    size_t last = 0; /* the class that the budget runs out in */
    for (size_t class = 0; class < CLASSES; class ++) {
        garbage -= live[class];
        if (last == class && live[class] <= budget) {
            budget -= live[last++];
        }
    }
    bool worthwhile = dead * 100 <= garbage * selection.skip_percent &&
                      (garbage - dead) * 100 >= marked * selection.min_gain_percent;
    size_t candidates = worthwhile ? set->count : 0;

    set->count = 0;
    set->spares_old = false;
    set->cut_short = worthwhile && last < CLASSES;
    for (size_t i = 0; i < candidates; i++) {
        struct region *region = collection_set_region(set, i);
        size_t class = region_class(space, region);
        if ((class < last || (class == last && region->marked_bytes <= budget)) &&
            free_set_withdraw(free_set, region) == WITHDRAWN) {
            budget -= class == last ? region->marked_bytes : 0;
            region_set_state(space, region, REGION_COLLECTED);
            STORE(&space->in_collection_set[set->regions[i]], 1, RELAXED);
            set->regions[set->count++] = set->regions[i];
            set->spares_old |= !condemned.old && region->old_bytes > region->aged_bytes;
        }
    }
}

void collection_set_spare_old(const struct space *space, struct region *region) {
    if (region_state(region) != REGION_COLLECTED || region->old_bytes == region->aged_bytes) {
        return;
    }
    BITMAP_EACH_OBJECT (object, space, BITMAP_LIVE, region_range(space, region)) {
        if (!bitmap_test(space, BITMAP_AGED, object)) {
            bitmap_set(space, BITMAP_MARK, object);
            pins_make_stay(space, object);
        }
    }
}

/* Leaves a mark only on the objects that have not been copied, and counts their bytes. */
static void originals_unmark(const struct space *space, struct region *region, bool noted) {
    uint32_t bytes = 0;
    BITMAP_READ_EACH_OBJECT (object, space, BITMAP_MARK, region_range(space, region)) {
        header_t header = header_load(object);
        if (header_tag(header) == TAG_STAYS) {
            pins_let_go(object);
        }
        if (header_tag(header) != TAG_FORWARDED) {
            bytes += (uint32_t)object_size(object, type_of(header));
            continue;
        }
        bitmap_unset(space, BITMAP_MARK, object);
        if (noted) {
            bitmap_set(space, BITMAP_ORIGINALS, object);
        }
    }
    STORE(&region->marked_bytes, bytes, RELAXED);
}

void collection_set_settle(const struct space *space, struct region *region, bool emptied) {
    struct range range = region_range(space, region);
    STORE(&region->marked_bytes, 0, RELAXED);
    if (emptied && !region->kept) {
        bitmap_clear(space, BITMAP_MARK, range);
    } else {
        originals_unmark(space, region, !emptied);
    }
    ageing_promote(space, region, true);
    if (region->marked_bytes) {
        bitmap_clear(space, BITMAP_MARK, range);
    }
    STORE(&region->marked_bytes, 0, RELAXED);
    region->kept = false;
    sweep_forget_buffers(space, region);
    STORE(&space->in_collection_set[region_index(space, region)], 0, RELAXED);
    region_set_state(space, region, REGION_REGULAR);
}

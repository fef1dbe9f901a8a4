/* The heap's addresses, and the side tables that describe them.
 *
 *     base             base + movable_size                                    base + size
 *     | regions ...    | large objects, in whole pages ...                              |
 *
 * One page below the base holds a word for decoding narrow slots (object/slot.h).
 *
 * Large objects have three times max_heap of addresses to themselves, so they never need to move.
 * The limit is enforced on bytes, by the free set.
 *
 * Each half is opened (os/pages.h) from its start as it comes into use, and closed again from its
 * end. Its side tables open with it, and read as zero beyond that.
 *
 * An object belongs to the region, card or bitmap word of its header: an empty array's own address
 * may be the first of the next region. */
#ifndef REGIONS_SPACE_H
#define REGIONS_SPACE_H

#include "object/object.h"

/* Free space is found in lines. Smaller ones reuse more of it, and take a larger table. */
#define LINE_SIZE ((size_t)64)
/* The program leaves smaller gaps alone: moving on to the next would cost more than they hold. */
#define MIN_GAP ((size_t)256)
/* The bytes under one word of a bitmap. */
#define TILE_SIZE ((size_t)512)
/* The bytes under one card. Fewer leave a young cycle less to read for each store, and take larger
 * tables. */
#define CARD_SIZE ((size_t)1 << RIFFLE_CARD_SHIFT_)
/* The bytes under one anchor. At most MIN_GAP, so that each buffer's start has its own. */
#define ANCHOR_SIZE MIN_GAP

/* Large objects are rounded up to pages of this size, whatever the system's own are. */
#define LARGE_PAGE_SIZE (4 * KB)

/* They have this many times the regions' addresses. First fit over sizes that differ a hundredfold
 * wastes well under that. */
#define LARGE_RANGE_FACTOR 3

enum region_state {
    REGION_UNCOMMITTED,
    REGION_EMPTY,
    REGION_REGULAR,
    REGION_COLLECTED, /* in the collection set */
    REGION_PINNED,    /* in a full collection: holds an object that does not move */
    REGION_STATES
};

struct region {
    uint8_t state; /* atomic; changes under the free set's lock or in a pause */

    /* Under the free set's lock. */
    bool releasing;       /* a thread is giving its pages back */
    bool hollow;          /* the whole pages of all its gaps have been given back */
    uint32_t released;    /* how many bytes of it have been */
    uint32_t cursor;      /* gaps below this offset have been handed out */
    uint32_t free_bytes;  /* in the gaps that have not */
    uint32_t largest_gap; /* no gap is larger */
    uint32_t born_in;     /* the cycle in which it stopped being empty */

    /* The collector's, and atomic where workers share them. */
    uint32_t old_bytes;        /* of the objects in the live bitmap */
    uint32_t aged_bytes;       /* of those among them that are aged, and so not old yet */
    uint32_t marked_bytes;     /* of the objects in the mark bitmap */
    uint32_t old_marked_bytes; /* of those that old marking has traced */
    uint32_t walk_limit;       /* buffers below this offset were filled during marking */
    bool has_old_copies;       /* made in this cycle */
    bool has_word_pins;        /* see word_pins.h */
    bool kept;                 /* in the collection set, and something in it stays */

    uint8_t quarantine;   /* under poison: the collections until its gaps may be used */
    uint32_t poisoned_at; /* its old bytes when it was last poisoned */
};

/* LIVE: survived a collection and is not known to be dead; under generations, "old". It outlasts
 * the next mark, even a cancelled one. MARK: reached in this collection. OLD_MARK: reached by old
 * marking, before the next whole-heap cycle. AGED: live, and yet condemned by the next young
 * cycle (ageing.h).
 *
 * The words of the first two alternate, because a marker asks both about the same object. The
 * others are empty in most of the heap, and take memory only where a bit is set. */
enum bitmap { BITMAP_LIVE, BITMAP_MARK, BITMAP_OLD_MARK, BITMAP_AGED, BITMAPS };

/* While a full collection marks: the originals that an abandoned evacuation had forwarded. */
#define BITMAP_ORIGINALS BITMAP_OLD_MARK

/* In words, from one tile's bits to the next tile's. */
static inline size_t bitmap_stride(enum bitmap which) {
    return which <= BITMAP_MARK ? 2 : 1;
}

/* All atomic. An object exists for the collector once `pages` is set in its first page. */
struct large_page {
    uint32_t back;  /* 1 + the distance to the object's first page; 0 for a free page */
    uint32_t pages; /* first page only, as is the rest */
    uint8_t epoch;
    bool marked, old_marked;
    bool aged; /* it has survived one cycle, and has taken that cycle's epoch (ageing.h) */
    bool has_refs;
    bool has_frames; /* of coroutines */
};

/* Each cycle switches between two epochs. Memory that threads allocate in carries the current one
 * until it is swept, so the other means "young, and condemned by this cycle", and the current one
 * means "allocated during this cycle: live, and still young". They are bits, to form sets. */
#define EPOCH_OLD 0
#define EPOCH_ANY 3

/* What a collection decides over. */
struct condemned {
    uint8_t epochs; /* the young objects of these epochs */
    bool aged;      /* and every aged object */
    bool old;       /* and every old object */
};

/* Whether some object of a region that has a live bit may be condemned. */
ALWAYS_INLINE bool condemned_include_live(struct condemned condemned, const struct region *region) {
    return condemned.old || (condemned.aged && LOAD(&region->aged_bytes, RELAXED));
}

/* The addresses of the regions, or those of the large objects. Under the free set's lock. */
struct half {
    struct range range;
    uintptr_t open_end;   /* of the part that may be written */
    uintptr_t tables_end; /* of the part whose side tables may be; it never falls */
    uintptr_t first_huge; /* there are no huge pages below this */
};
enum half_name { HALF_REGIONS, HALF_LARGE, HALVES };

struct free_set;
struct space;

/* What the option `poison` does to memory that objects have left (check/poison.h). */
struct poisoner {
    void (*fill)(struct range range);

    /* For a withdrawn region, as it is recycled. Poisons all but its live objects, and gives
     * whether it must stay withdrawn. */
    bool (*quarantine)(const struct free_set *set, struct region *region);

    /* Makes a region usable again, before objects slide into it. */
    void (*lift)(const struct space *space, struct region *region);
};

#define CARD_TABLES 3

/* See starts.h. More entries cover more of the heap at once, and take longer to empty. */
#define STARTS_ENTRIES 2048
struct starts {
    bool used;                                             /* atomic */
    _Alignas(CACHE_LINE) uint64_t entries[STARTS_ENTRIES]; /* atomic */
};

struct space {
    uintptr_t base;
    size_t movable_size, size;
    size_t region_size, region_count;
    size_t large_threshold; /* larger objects get pages of their own */
    size_t large_page_count;
    unsigned region_shift, page_shift;
    const struct poisoner *poisoner; /* NULL without the option `poison` */
    bool checks;                     /* the option `check` */
    bool counts_allocations;         /* atomic: none is made inline, so that each can be counted */
    bool narrow;                     /* every object can be named in 32 bits; changes in a pause */

    uint8_t *cards[CARD_TABLES]; /* the three tables below, in an order that never changes */
    bool stores_race; /* in a full collection: an absent thread may yet store to a slot */

    /* These change only in the handshakes that begin a cycle. `epoch` is atomic. */
    uint8_t epoch;
    bool ageing;          /* objects that survive for the first time become aged, and not old */
    uint8_t *write_cards; /* dirtied by the program */
    uint8_t *read_cards;  /* dirtied before this cycle; between cycles, clean or kept */

    uint8_t *owed_cards; /* what the cycle that inherits old marking must read again */

    struct region *regions;
    uint8_t *epochs;            /* by region; atomic */
    uint8_t *in_collection_set; /* by region; the load barrier reads it */
    uint8_t *unsettled;         /* by region: it may have aged bytes, or young marks; atomic */
    size_t *old_bytes;          /* the sum of the regions'; atomic */
    uint64_t *bitmaps[BITMAPS];
    uint64_t *free_lines; /* a bit for each line that is part of a gap */
    struct starts *starts;
    uint8_t *anchors; /* 0, or 1 + the word in this cell at which a buffer can be walked */
    struct large_page *large_pages;
    uint8_t *large_stripes; /* for each region's worth of those: what it holds (large.h); atomic */
    uint64_t *weak_slots;   /* a bit for each word: a weak slot that marking has met; atomic */
    uint8_t *weak_stripes;  /* for each region's worth of those: it has a bit; atomic */
    uint64_t *word_pins;    /* a bit for each word of the regions (word_pins.h); atomic */
    bool *any_word_pins;    /* atomic */
    /* By word: the objects that a cycle's marking, and old marking, must yet trace. */
    uint64_t *overflow_bits[2], *overflow_summaries[2];
    uint64_t *small_pages; /* a bit for each huge page that is advised not to be one */

    struct half halves[HALVES];

    /* Atomic: nothing beyond these is in use or committed. */
    size_t regions_touched, large_pages_touched;

    bool had_word_pins; /* atomic: ever */
    bool bare; /* atomic: no collection has begun since space_release_scratch released all */
    void *tables;
    size_t tables_size;
};

bool space_init(struct space *space, size_t max_heap, size_t region_size);
void space_destroy(struct space *space);

/* Opens the half that holds the range, up to the range's end at least. Gives false if the system
 * refuses. */
bool space_open(struct space *space, struct range range);

/* Closes all but about the first `bytes` of a half. Nothing beyond them may be committed. */
void space_close(struct space *space, enum half_name name, size_t bytes);

/* The most that the side tables of `committed` bytes of the heap take. */
size_t space_table_bytes(const struct space *space, size_t committed);

/* Gives back the pages of a range that holds no object, and those of its side tables. */
void space_release(const struct space *space, struct range range);

/* Gives back the pages of the tables that only some collections write. They must be empty, and so
 * must the aged bitmap be if `aged_too`. */
void space_release_scratch(struct space *space, bool aged_too);

/* Takes their page faults now. A table's page that is read before it is written would fault twice,
 * and interrupt every CPU the second time. */
void space_populate(const struct space *space, struct range range);

/* Aborts on a change that the region's life does not allow. */
void region_set_state(const struct space *space, struct region *region, enum region_state state);
const char *region_state_name(enum region_state state);

static inline enum region_state region_state(const struct region *region) {
    return (enum region_state)LOAD(&region->state, RELAXED);
}

static inline bool region_has_objects(const struct region *region) {
    return region_state(region) >= REGION_REGULAR;
}

/* Where a reference's header lies, from the base; at least `size` if the collector ignores it. */
static inline size_t space_offset(const struct space *space, ref_t ref) {
    return ref % WORD == 0 ? ref - WORD - space->base : SIZE_MAX;
}

static inline bool space_holds(const struct space *space, ref_t ref) {
    return space_offset(space, ref) < space->size;
}

static inline bool space_is_movable(const struct space *space, ref_t ref) {
    return space_offset(space, ref) < space->movable_size;
}

static inline bool space_is_collected(const struct space *space, ref_t ref) {
    size_t offset = space_offset(space, ref);
    return offset < space->movable_size && space->in_collection_set[offset >> space->region_shift];
}

static inline struct half *space_half(struct space *space, uintptr_t address) {
    return &space->halves[address - space->base < space->movable_size ? HALF_REGIONS : HALF_LARGE];
}

static inline uintptr_t large_base(const struct space *space) {
    return space->base + space->movable_size;
}

static inline size_t large_page_index(const struct space *space, uintptr_t address) {
    return (address - large_base(space)) >> space->page_shift;
}

static inline size_t space_line(const struct space *space, uintptr_t address) {
    return (address - space->base) / LINE_SIZE;
}

static inline size_t region_index(const struct space *space, const struct region *region) {
    return (size_t)(region - space->regions);
}

static inline struct region *region_at(const struct space *space, uintptr_t address) {
    return &space->regions[(address - space->base) >> space->region_shift];
}

static inline struct region *region_of(const struct space *space, ref_t object) {
    return region_at(space, object - WORD);
}

static inline struct range region_range(const struct space *space, const struct region *region) {
    uintptr_t start = space->base + (region_index(space, region) << space->region_shift);
    return (struct range){start, start + space->region_size};
}

static inline uint8_t region_epoch(const struct space *space, const struct region *region) {
    return LOAD(&space->epochs[region_index(space, region)], RELAXED);
}

/* `change` may be negative. Sliding bypasses this, and the sum is taken anew afterwards. */
static inline void region_count_old(const struct space *space, struct region *region,
                                    int64_t change) {
    FETCH_ADD(&region->old_bytes, (uint32_t)change, RELAXED);
    FETCH_ADD(space->old_bytes, (size_t)change, RELAXED);
}

static inline void region_count_marked(const struct space *space, struct region *region,
                                       uint32_t bytes) {
    if (!FETCH_ADD(&region->marked_bytes, bytes, RELAXED)) {
        STORE(&space->unsettled[region_index(space, region)], 1, RELAXED);
    }
}

static inline size_t space_regions_touched(const struct space *space) {
    return LOAD(&space->regions_touched, RELAXED);
}

static inline size_t space_sum_old(const struct space *space) {
    size_t bytes = 0;
    for (size_t i = 0, end = space_regions_touched(space); i < end; i++) {
        bytes += space->regions[i].old_bytes;
    }
    return bytes;
}

#endif

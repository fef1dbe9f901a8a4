/* What a collection makes of an object: whether it is condemned, and whether it has its mark yet.
 * Workers and barriers ask in the same way. */
#ifndef COLLECT_JUDGE_H
#define COLLECT_JUDGE_H

#include "regions/bitmap.h"
#include "regions/large.h"
#include "regions/locate.h"

/* A copy of all that a verdict reads, so that it can stay in registers. */
struct judge {
    const struct space *space;
    uintptr_t base;
    size_t movable_size;
    unsigned region_shift;
    const uint8_t *epochs;
    uint64_t *pairs;    /* each tile's live word, and then its mark word */
    enum bitmap bitmap; /* where the marks go */
    struct condemned condemned;
};

ALWAYS_INLINE struct judge judge_for(const struct space *space, enum bitmap bitmap,
                                     struct condemned condemned) {
    return (struct judge){.space = space,
                          .base = space->base,
                          .movable_size = space->movable_size,
                          .region_shift = space->region_shift,
                          .epochs = space->epochs,
                          .pairs = space->bitmaps[BITMAP_LIVE],
                          .bitmap = bitmap,
                          .condemned = condemned};
}

enum verdict {
    VERDICT_DONE,     /* not condemned, or marked already */
    VERDICT_UNMARKED, /* and now marked, if the caller asked for that */
    VERDICT_UNLISTED  /* neither old nor condemned: allocated since, or a forwarded original */
};

enum verdict judge_large(const struct space *space, enum bitmap bitmap, struct condemned condemned,
                         ref_t ref, bool mark);

/* Gives whether this call set the bit. The compiler makes it one instruction, and not a loop, only
 * if it cannot share the mask with other code. */
ALWAYS_INLINE bool bit_claim(uint64_t *word, size_t index) {
    __asm__("" : "+r"(index));
    uint64_t bit = UINT64_C(1) << index % 64;
    return (FETCH_OR(word, bit, RELAXED) & bit) == 0;
}

/* Whether anything is condemned in the region that lies `offset` bytes above the base. */
ALWAYS_INLINE bool judge_may_condemn(const struct judge *judge, size_t offset) {
    size_t region = offset >> judge->region_shift;
    return condemned_include_live(judge->condemned, &judge->space->regions[region]) ||
           (LOAD(&judge->epochs[region], RELAXED) & judge->condemned.epochs);
}

ALWAYS_INLINE enum verdict judge_ref(const struct judge *judge, ref_t ref, bool mark) {
    size_t offset = ref - WORD - judge->base;
    if (offset >= judge->movable_size || ref % WORD != 0) {
        return ref && UNLIKELY(space_holds(judge->space, ref))
                   ? judge_large(judge->space, judge->bitmap, judge->condemned, ref, mark)
                   : VERDICT_DONE;
    }
    size_t region = offset >> judge->region_shift;
    bool young = LOAD(&judge->epochs[region], RELAXED) & judge->condemned.epochs;
    if (!young && !condemned_include_live(judge->condemned, &judge->space->regions[region])) {
        return VERDICT_DONE;
    }
    uint64_t *pair = &judge->pairs[offset / TILE_SIZE * 2];
    uint64_t bit = UINT64_C(1) << offset / WORD % 64;
    if (LOAD(&pair[BITMAP_LIVE], RELAXED) & bit) {
        bool aged = judge->condemned.aged != judge->condemned.old &&
                    LOAD(&judge->space->regions[region].aged_bytes, RELAXED) &&
                    bitmap_test(judge->space, BITMAP_AGED, ref);
        if (!(aged ? judge->condemned.aged : judge->condemned.old)) {
            return VERDICT_DONE;
        }
    } else if (!young) {
        return VERDICT_UNLISTED;
    }
    uint64_t *marks = LIKELY(judge->bitmap == BITMAP_MARK)
                          ? &pair[BITMAP_MARK]
                          : bitmap_place(judge->space, BITMAP_OLD_MARK, ref - WORD);
    if ((LOAD(marks, RELAXED) & bit) || (mark && !bit_claim(marks, offset / WORD))) {
        return VERDICT_DONE;
    }
    return VERDICT_UNMARKED;
}

/* The object that the word of an inexact slot stands for. It may be 0 if that is not condemned. */
ref_t judge_locate(const struct space *space, struct condemned condemned, uintptr_t word,
                   slot_kind_t kind);

/* Where a condemned object may be found. */
static inline struct records condemned_records(struct condemned condemned) {
    return (struct records){.bitmap = BITMAP_LIVE, .epochs = condemned.epochs};
}

#endif

#include "collect/judge.h"

#include "regions/starts.h"

enum verdict judge_large(const struct space *space, enum bitmap bitmap, struct condemned condemned,
                         ref_t ref, bool mark) {
    struct large_page *page = large_page_of(space, ref);
    bool *marked = bitmap == BITMAP_OLD_MARK ? &page->old_marked : &page->marked;
    uint8_t epoch = LOAD(&page->epoch, RELAXED);
    bool judged = epoch == EPOCH_OLD ? condemned.old : (epoch & condemned.epochs) != 0;
    bool unmarked = judged && !LOAD(marked, RELAXED) && !(mark && EXCHANGE(marked, true, RELAXED));
    return unmarked ? VERDICT_UNMARKED : VERDICT_DONE;
}

ref_t judge_locate(const struct space *space, struct condemned condemned, uintptr_t word,
                   slot_kind_t kind) {
    ref_t address = word_address(word, kind);
    if (space_is_movable(space, address)) {
        const struct region *region = region_of(space, address);
        bool young = region_epoch(space, region) & condemned.epochs;
        if (!young && !condemned_include_live(condemned, region)) {
            return 0;
        }
        /* Nearly every word leads to an object's start. */
        if (address % WORD == 0 && (bitmap_test(space, BITMAP_LIVE, address) ||
                                    (young && starts_include(space, address)))) {
            return address;
        }
    }
    ref_t object = locate_inexact(space, word, kind, condemned_records(condemned));
    return object || condemned.epochs != EPOCH_ANY
               ? object
               : locate_inexact(space, word, kind,
                                (struct records){.bitmap = BITMAP_ORIGINALS, .epochs = EPOCH_OLD});
}

#include "check/verifier.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/report.h"
#include "collect/keeping.h"
#include "regions/assertions.h"
#include "regions/cards.h"
#include "threads/frames.h"
#include "threads/handshake.h"

#define AS_EXPECTED(phase, name, expected) (expected),

static unsigned expectations(const struct notice *notice) {
    static const unsigned at_end[] = {PHASES(AS_EXPECTED)};
    if (notice->kind == NOTICE_TRIGGER) {
        return EXPECT_CARDS | EXPECT_TIDY;
    }
    if (notice->kind != NOTICE_END) {
        return 0;
    }
    if (notice->abandoned && notice->phase != PHASE_CYCLE) {
        return EXPECT_FORWARDING;
    }
    return at_end[notice->phase];
}

/* `slot` is NULL for a word of a stack. */
static _Noreturn void verifier_fail(const struct verifier *verifier, const void *slot, ref_t ref,
                                    const char *problem) {
    const struct space *space = &verifier->collector->space;
    const struct notice *boundary = verifier->boundary;
    ref_t holder = verifier->holder;
    char who[384] = "a stack";
    if (holder) {
        const struct type *type = type_of(header_load(holder));
        size_t offset = (uintptr_t)slot - holder;
        const char *field = type_field_name(type, offset);
        (void)snprintf(who, sizeof who,
                       "the field %.60s%sat offset %zu of the \"%.100s\" at %#zx (%s)",
                       field ? field : "", field ? " " : "", offset, type->detail->name,
                       (size_t)holder, place_text(space, holder).text);
    } else if (slot) {
        (void)snprintf(who, sizeof who, "the root or frame slot at %p", (const void *)slot);
    }
    bool after = boundary && boundary->kind != NOTICE_TRIGGER;
    const char *next = boundary ? "a collection" : "the heap's end";
    report_fatal("verifier, %s %s: %s holds %#zx (%s), which %s. Was a slot written without a "
                 "barrier (by assignment, memcpy or qsort), or a pointer kept outside a root?",
                 after ? "after" : "before", after ? phase_name(boundary->phase) : next, who, ref,
                 place_text(space, ref).text, problem);
}

/* What object_epoch gives for an aged object. It is no member of EPOCH_ANY. */
#define EPOCH_AGED 4

static uint8_t object_epoch(const struct space *space, ref_t object) {
    if (!space_is_movable(space, object)) {
        const struct large_page *page = large_page_of(space, object);
        return LOAD(&page->aged, RELAXED) ? EPOCH_AGED : LOAD(&page->epoch, RELAXED);
    }
    if (bitmap_test(space, BITMAP_AGED, object)) {
        return EPOCH_AGED;
    }
    return bitmap_test(space, BITMAP_LIVE, object) ? EPOCH_OLD
                                                   : region_epoch(space, region_of(space, object));
}

static bool object_is_marked(const struct space *space, ref_t object) {
    return space_is_movable(space, object) ? bitmap_test(space, BITMAP_MARK, object)
                                           : LOAD(&large_page_of(space, object)->marked, RELAXED);
}

/* Whether the finished mark has found an object dead that the sweep has not yet taken away. */
static bool object_is_doomed(const struct verifier *verifier, ref_t object) {
    const struct collector *collector = verifier->collector;
    const struct space *space = &collector->space;
    struct condemned condemned = collector->marker.condemned;
    uint8_t epoch = object_epoch(space, object);
    unsigned young = condemned.epochs | (condemned.aged ? EPOCH_AGED : 0);
    bool judged = (verifier->expected & EXPECT_MARKED)
                      ? (epoch == EPOCH_OLD ? condemned.old : (epoch & young) != 0)
                      : space_is_collected(space, object);
    return judged && !object_is_marked(space, object);
}

static bool card_is_missing(const struct verifier *verifier, const void *slot, ref_t object) {
    const struct space *space = &verifier->collector->space;
    uint8_t epoch = object_epoch(space, object);
    if (!(verifier->expected & EXPECT_CARDS) || !verifier->collector->carded || !verifier->holder ||
        object_epoch(space, verifier->holder) != EPOCH_OLD || epoch == EPOCH_OLD) {
        return false;
    }
    size_t card = card_index(space, (uintptr_t)slot);
    uint8_t written = LOAD(&space->write_cards[card], RELAXED);
    uint8_t read = LOAD(&space->read_cards[card], RELAXED);
    if (written == CARD_DIRTY || epoch == space->epoch) {
        return written != CARD_DIRTY;
    }
    if (verifier->expected & EXPECT_TIDY) {
        return read != CARD_KEPT;
    }
    /* A condemned target needs no card in this cycle once it has been marked. */
    return written != CARD_KEPT && read != CARD_DIRTY && !object_is_marked(space, object);
}

static const char *object_problem(const struct verifier *verifier, ref_t object) {
    const struct space *space = &verifier->collector->space;
    enum tag tag = header_tag(header_load(object));
    if (object_is_doomed(verifier, object)) {
        return "is reachable and was not marked";
    }
    if (tag == TAG_FORWARDED) {
        return "has moved";
    }
    if ((verifier->expected & EXPECT_EVACUATED) && space_is_collected(space, object) &&
        tag != TAG_STAYS) {
        return "was neither evacuated nor kept";
    }
    if ((verifier->expected & EXPECT_TIDY) &&
        (tag == TAG_STAYS || object_is_marked(space, object))) {
        return "still carries the last collection's marks";
    }
    return NULL;
}

static void slot_review(void *argument, void *slot, slot_kind_t kind) {
    struct verifier *verifier = argument;
    struct collector *collector = verifier->collector;
    if (!slot_is_weak(kind) && !ledger_agrees(&verifier->ledger, slot, kind)) {
        verifier_fail(verifier, slot, slot_read(collector->space.base, slot, kind),
                      "no barrier stored there");
    }
}

/* A slip is one even if its object has died since. A doomed object's entries must lapse before its
 * memory is used again, and the slots of an original are no longer kept up. */
static void unreached_review(void *argument, ref_t object) {
    struct verifier *verifier = argument;
    header_t header = header_load(object);
    if (header_tag(header) != TAG_FORWARDED && !object_is_doomed(verifier, object)) {
        verifier->holder = object;
        object_visit(object, type_of(header), slot_review, verifier);
    }
}

/* A stack word may be left over from long ago, and a conservative word may be a number. So neither
 * proves anything about what it points to. */
static void captured_reach(void *argument, ref_t object) {
    struct verifier *verifier = argument;
    if (!object_is_doomed(verifier, object) && header_tag(header_load(object)) != TAG_FORWARDED) {
        census_reach(&verifier->census, object);
    }
}

static void slot_check(void *argument, void *slot, slot_kind_t kind) {
    struct verifier *verifier = argument;
    const struct space *space = &verifier->collector->space;
    uintptr_t word = slot_read(space->base, slot, kind);
    ref_t ref = locate_target(space, word, kind, ALL_RECORDS);
    if (slot_is_conservative(kind)) {
        if (ref) {
            captured_reach(verifier, ref);
        }
        return;
    }
    if (!ref && !slot_is_tagged(kind)) { /* a tagged word that leads to no object is a number */
        ref = slot_is_inner(kind) && !slot_is_loose(kind) ? word_address(word, kind) : word;
    }
    if (!space_holds(space, ref)) {
        return;
    }
    if (slot_is_weak(kind) && verifier->boundary->phase == PHASE_FINAL_MARK &&
        census_lists(&verifier->census, ref) && object_is_doomed(verifier, ref)) {
        return;
    }
    if (census_lists(&verifier->census, ref) && (verifier->expected & EXPECT_FORWARDING) &&
        space_is_collected(space, ref)) {
        ref = object_resolve(ref, space->base);
    }
    const char *problem = space_holds(space, ref) && census_lists(&verifier->census, ref)
                              ? object_problem(verifier, ref)
                              : "is not the start of a live object";
    if (!problem && card_is_missing(verifier, slot, ref) &&
        !keeping_expects_store(verifier->collector, slot)) {
        problem = "is young, and no dirty card remembers it";
    }
    if (problem) {
        verifier_fail(verifier, slot, ref, problem);
    }
    census_reach(&verifier->census, ref);
}

/* Not for the slots of frames, which are written with no barrier. */
static void barrier_slot_check(void *argument, void *slot, slot_kind_t kind) {
    struct verifier *verifier = argument;
    if (verifier->collector->space.checks) {
        slot_review(verifier, slot, kind);
    }
    slot_check(verifier, slot, kind);
}

/* Weak slots are followed too: until the mark ends a load may revive their objects, and after that
 * they are cleared. */
static void weak_handle_check(void *verifier, void *slot, slot_kind_t kind) {
    (void)kind;
    slot_check(verifier, slot, SLOT_WEAK);
}

static void slot_list(void *slots, void *slot, slot_kind_t kind) {
    (void)kind;
    capture_add(slots, (uintptr_t)slot);
}

static int address_compare(const void *left, const void *right) {
    return (*(const uintptr_t *)left > *(const uintptr_t *)right) -
           (*(const uintptr_t *)left < *(const uintptr_t *)right);
}

/* A full collection would adjust such a slot twice. */
static void frames_check_overlap(const struct collector *collector) {
    struct capture slots;
    const struct stack *stack = NULL;
    capture_init(&slots);
    TAILQ_FOREACH (stack, &collector->world.stacks.list, link) {
        frames_visit(stack->frames, slot_list, &slots);
    }
    qsort(slots.words, slots.count, WORD, address_compare);
    for (size_t i = 1; i < slots.count; i++) {
        CHECK(slots.words[i] != slots.words[i - 1],
              "verifier: the slot at %#zx is in two frames or maps at once",
              (size_t)slots.words[i]);
    }
    capture_destroy(&slots);
}

static void stacks_reach(struct verifier *verifier) {
    const struct collector *collector = verifier->collector;
    const struct stack *stack = NULL;
    TAILQ_FOREACH (stack, &collector->world.stacks.list, link) {
        frames_visit(stack->frames, slot_check, verifier);
        capture_visit(&stack->capture, &collector->space, ALL_RECORDS, captured_reach, verifier);
    }
}

static void review_begin(struct verifier *verifier) {
    const struct notice *boundary = verifier->boundary;
    bool slid = boundary->kind == NOTICE_END && boundary->phase == PHASE_FULL_EPILOGUE;
    verifier->ledger.out_of_date |= slid;
    if (slid || (boundary->kind == NOTICE_END && boundary->phase == PHASE_CLEANUP)) {
        ledger_trim(&verifier->ledger);
    }
    ledger_begin_review(&verifier->ledger);
}

static void verifier_run(struct verifier *verifier) {
    struct collector *collector = verifier->collector;
    const struct roots *roots = collector->roots;
    if (!census_init(&verifier->census, &verifier->collector->space)) {
        report_warning("verifier: a check is skipped, since there is no memory for it");
        verifier->ledger.out_of_date = true;
        return;
    }
    coroutines_capture(&collector->coroutines, false);
    if (collector->space.checks) {
        review_begin(verifier);
    }
    if (collector->space.checks && verifier->boundary->kind == NOTICE_TRIGGER) {
        frames_check_overlap(collector);
    }
    census_begin(&verifier->census);
    verifier->holder = 0;
    stacks_reach(verifier);
    for (size_t set = 0; set < ROOT_SETS; set++) {
        roots_visit_all(&roots[set], set == ROOTS_STRONG ? barrier_slot_check : weak_handle_check,
                        verifier);
    }
    while ((verifier->holder = census_next(&verifier->census)) != 0) {
        object_visit(verifier->holder, type_of(header_load(verifier->holder)), barrier_slot_check,
                     verifier);
    }
    if (collector->space.checks) {
        if (!verifier->boundary->abandoned) {
            census_visit_unreached(&verifier->census, unreached_review, verifier);
        }
        ledger_end_review(&verifier->ledger);
        /* A full collection rewrites slots to copies that the ledger can no longer follow. */
        verifier->ledger.out_of_date = verifier->boundary->abandoned;
    }
    census_destroy(&verifier->census);
    FETCH_ADD(&verifier->runs, 1, RELAXED);
}

static void verifier_notice(void *argument, const struct notice *notice) {
    struct verifier *verifier = argument;
    struct collector *collector = verifier->collector;
    unsigned expected = expectations(notice);
    if (!expected) {
        return;
    }
    verifier->expected = expected;
    verifier->boundary = notice;
    if (collector->stopped) {
        verifier_run(verifier);
    } else {
        world_stop(&collector->world);
        verifier_run(verifier);
        world_release(&collector->world);
    }
}

void verifier_finish(struct verifier *verifier) {
    if (census_init(&verifier->census, &verifier->collector->space)) {
        verifier->boundary = NULL;
        verifier->expected = EXPECT_TIDY;
        census_begin(&verifier->census);
        census_visit_unreached(&verifier->census, unreached_review, verifier);
        census_destroy(&verifier->census);
    }
}

bool verifier_init(struct verifier *verifier, struct collector *collector, bool checks) {
    verifier->collector = collector;
    if (checks) {
        collector->space.checks = true;
        collector->auditor = ledger_auditor(&verifier->ledger);
    }
    return !checks || ledger_init(&verifier->ledger, &collector->space);
}

void verifier_destroy(struct verifier *verifier) {
    ledger_destroy(&verifier->ledger);
}

struct listener verifier_listener(struct verifier *verifier) {
    return (struct listener){.notice = verifier_notice, .argument = verifier};
}

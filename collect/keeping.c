#include "collect/keeping.h"

#include "regions/ageing.h"
#include "regions/anchors.h"

static struct absences *absences_of(struct collector *collector) {
    return &collector->world.absences;
}

static void object_list(void *set, ref_t object) {
    address_set_add(set, object);
}

/* The program is allocating meanwhile. An absent thread logs whatever it loads of that. */
static void objects_list(const struct space *space, struct address_set *set) {
    struct stripes stripes = stripes_begin(space, LARGE_ANY, false);
    for (struct stripe stripe; stripes_take(&stripes, &stripe);) {
        if (!stripe.region) {
            struct range part;
            for (ref_t object; (object = large_next(space, &stripe.range, &part)) != 0;) {
                address_set_add(set, object);
            }
            continue;
        }
        BITMAP_EACH_OBJECT (object, space, BITMAP_LIVE, stripe.range) {
            address_set_add(set, object);
        }
        if (region_epoch(space, stripe.region) != EPOCH_OLD) {
            anchors_visit(space, stripe.range, object_list, set);
        }
    }
}

/* No request is under way, so no absence begins, and nobody else uses the set. */
static void everything_list(struct collector *collector) {
    struct everything *everything = LOAD(&absences_of(collector)->unlisted, RELAXED);
    if (everything) {
        objects_list(&collector->space, &everything->kept.set);
        STORE(&absences_of(collector)->unlisted, NULL, RELAXED);
    }
}

static void absence_adopt(struct absence *absence, const struct let_go *let_go) {
    for (size_t age = 0; age < LET_GO_AGES; age++) {
        if (let_go->sets[age].count && let_go->round >= absence->renewed_in &&
            let_go->since[age] <= absence->ran_in) {
            address_set_add_all(&absence->held.set, &let_go->sets[age]);
            absence->held.rested = 0;
        }
    }
}

/* Under the lock. A thread may take an object just after it has answered, and go absent only in a
 * later round than the one that hands in the letting go. So each record is offered twice. */
static void let_go_offer(struct collector *collector) {
    struct absences *absences = absences_of(collector);
    if (!let_go_has_any(&absences->let_go) && !let_go_has_any(&absences->let_go_before)) {
        return;
    }
    bool precise_clock = task_cpu_is_precise();
    struct absence *absence = NULL;
    TAILQ_FOREACH (absence, &absences->list, link) {
        uint64_t cpu_ns = absence->thread && precise_clock ? task_cpu_ns(absence->task) : 0;
        if (!cpu_ns || cpu_ns != absence->cpu_ns) {
            absence->cpu_ns = cpu_ns;
            absence->ran_in = stacks_cycle(&collector->world.stacks);
        }
        absence_adopt(absence, &absences->let_go_before);
        absence_adopt(absence, &absences->let_go);
    }
    let_go_clear(&absences->let_go_before);
    absences->let_go_before = absences->let_go;
    absences->let_go = (struct let_go){0};
}

static void word_keep(struct marker *marker, uintptr_t word) {
    word_visit(word & RIFFLE_ADDRESS_BITS_, marker->space, condemned_records(marker->condemned),
               satb_keep_unbuffered, marker);
}

/* Nobody knows the kind of the slot, so it is read as each. */
static void store_guard(struct collector *collector, const void *slot) {
    const struct space *space = &collector->space;
    uintptr_t address = (uintptr_t)slot;
    if (address - space->base >= space->size) {
        word_keep(&collector->marker, roots_peek(&collector->roots[ROOTS_STRONG], address));
        return;
    }
    word_keep(&collector->marker, slot_read(0, (void *)align_down(address, WORD), SLOT_WIDE));
    word_keep(&collector->marker, slot_read(space->base, slot, SLOT_NARROW));
    if (collector->carded) {
        cards_dirty(space, space->write_cards, slot);
    }
}

void keeping_guard_stores(struct collector *collector) {
    struct absences *absences = absences_of(collector);
    const struct absence *absence = NULL;
    lock_acquire(&absences->lock);
    TAILQ_FOREACH (absence, &absences->list, link) {
        if (absence->storing) {
            store_guard(collector, absence->storing);
        }
    }
    lock_release(&absences->lock);
}

static bool absence_stores(const struct absence *absence, const void *slot) {
    return absence->storing && (!slot || absence->storing == slot);
}

bool keeping_expects_store(struct collector *collector, const void *slot) {
    return absences_any(absences_of(collector), absence_stores, slot);
}

/* As a stack does, a set that has not grown for some cycles holds only old objects. */
static bool kept_is_dormant(const struct collector *collector, const struct kept *kept) {
    return collector->young && kept->rested > CYCLES_UNTIL_OLD;
}

static void kept_queue(struct collector *collector, struct kept *kept) {
    if (!kept_is_dormant(collector, kept)) {
        absences_queue(absences_of(collector), kept, LOAD(&collector->world.stacks.pass, RELAXED));
    }
}

static void kept_age(struct kept *kept, uint64_t pass) {
    kept->rested += kept->aged_in != pass && kept->rested <= CYCLES_UNTIL_OLD;
    kept->aged_in = pass;
}

/* The sets of an absence. Gives their number. */
static size_t absence_sets(struct absence *absence, struct kept *sets[4]) {
    sets[0] = &absence->seen;
    sets[1] = &absence->held;
    sets[2] = &absence->released;
    sets[3] = absence->everything ? &absence->everything->kept : NULL;
    return absence->everything ? 4 : 3;
}

void keeping_begin_marking(struct collector *collector) {
    struct absences *absences = absences_of(collector);
    everything_list(collector);
    lock_acquire(&absences->lock);
    let_go_offer(collector);
    struct absence *absence = NULL;
    TAILQ_FOREACH (absence, &absences->list, link) {
        struct kept *sets[4];
        for (size_t i = absence_sets(absence, sets); i-- > 0;) {
            kept_age(sets[i], LOAD(&collector->world.stacks.pass, RELAXED));
        }
        kept_queue(collector, &absence->seen);
    }
    collector->keeping = (struct keeping){.next = TAILQ_FIRST(&absences->list)};
    lock_release(&absences->lock);
}

/* A young cycle cannot tell what an absence costs, so it takes them all at once. */
bool keeping_trace_next(struct collector *collector) {
    struct absences *absences = absences_of(collector);
    struct keeping *keeping = &collector->keeping;
    if (!keeping->next && !keeping->traced) {
        return false;
    }
    if (!collector->young && !keeping->flushed) { /* or live objects might count as garbage */
        keeping->flushed = true;
        collector_handshake(collector, &(struct round){0});
        return true;
    }
    size_t marked = LOAD(&collector->marker.marked_bytes, RELAXED);
    lock_acquire(&absences->lock);
    if (keeping->traced) {
        keeping->traced->garbage = marked - keeping->marked_before;
        keeping->traced = NULL;
    }
    while (keeping->next && (collector->young || !absences->queue)) {
        struct absence *absence = keeping->next;
        keeping->next = TAILQ_NEXT(absence, link);
        kept_queue(collector, &absence->held);
        if (absence->keeps_everything) {
            kept_queue(collector, &absence->everything->kept);
        }
        if (!collector->young) { /* an allocation may be waiting on the last figure */
            absence->garbage = absences->queue ? absence->garbage : 0;
            keeping->traced = absence;
        }
    }
    keeping->marked_before = marked;
    bool any = absences->queue != NULL;
    keeping->traced = any ? keeping->traced : NULL;
    lock_release(&absences->lock);
    return any;
}

static bool object_survives(void *marker, uintptr_t object) {
    return !marker_wants(marker, object);
}

static bool word_survives(void *argument, uintptr_t word) {
    const struct marker *marker = argument;
    ref_t found[2];
    bool survives = false;
    for (size_t n = locate_word(marker->space, word, ALL_RECORDS, found); n-- > 0;) {
        survives |= !marker_wants(marker, found[n]);
    }
    return survives;
}

static void kept_sift(struct collector *collector, struct kept *kept) {
    if (!kept_is_dormant(collector, kept)) {
        address_set_sift(&kept->set, kept->exact ? object_survives : word_survives,
                         &collector->marker);
    }
}

/* Only the control thread changes these sets, and the list does not change meanwhile. */
void keeping_end_marking(struct collector *collector) {
    const struct everything *sifted = NULL;
    struct absence *absence = NULL;
    TAILQ_FOREACH (absence, &absences_of(collector)->list, link) {
        kept_sift(collector, &absence->released);
        kept_sift(collector, &absence->seen); /* or a word would keep what is put there later */
        struct everything *everything = absence->everything;
        if (everything && !everything->keepers && everything != sifted) {
            kept_sift(collector, &everything->kept);
            sifted = everything;
        }
    }
}

void keeping_begin_pinning(struct collector *collector, bool full) {
    struct absences *absences = absences_of(collector);
    if (full) {
        everything_list(collector);
    }
    lock_acquire(&absences->lock);
    STORE(&absences->queue, NULL, RELAXED); /* an abandoned mark may have left some */
    let_go_offer(collector);
    struct absence *absence = NULL;
    TAILQ_FOREACH (absence, &absences->list, link) {
        struct kept *sets[4];
        for (size_t i = absence_sets(absence, sets); i-- > 0;) {
            kept_queue(collector, sets[i]);
        }
    }
    lock_release(&absences->lock);
}

void keeping_end_collection(struct collector *collector) {
    everything_list(collector);
}

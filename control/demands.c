#include "control/demands.h"

#include "control/absentees.h"
#include "os/clock.h"
#include "regions/commit.h"

bool allocation_try(struct allocation *allocation, struct free_set *free_set) {
    if (allocation->size <= free_set->space->large_threshold) {
        allocation->object = tlab_allocate(&allocation->thread->tlab, free_set, allocation->header,
                                           allocation->length, allocation->size);
        /* Pins may have left much room and no gap this large. Pages can still be had for it. */
        if (allocation->object || allocation->size < LARGE_PAGE_SIZE / 2) {
            return allocation->object != 0;
        }
    }
    size_t size = LARGE_LEAD - type_lead(type_of(allocation->header)) + allocation->size;
    enum large_status status = large_take(free_set, size, &allocation->claim);
    /* One more try after the last release: another thread may have had the last piece out. */
    for (bool more = true; status == LARGE_OVER_COMMIT && more;) {
        more = uncommit_any(free_set) != 0;
        status = large_take(free_set, size, &allocation->claim);
    }
    allocation->large_status = status;
    return status == LARGE_TAKEN;
}

void demands_init(struct demands *demands) {
    *demands = (struct demands){0};
    lock_init(&demands->lock, LOCK_DEMANDS);
}

/* Unlocks. Gives a bit for each kind that is waiting. */
static unsigned demands_changed(struct demands *demands) {
    unsigned kinds = 0;
    for (const struct demand *demand = demands->list; demand; demand = demand->next) {
        kinds |= demand->state == DEMAND_WAITING ? 1U << demand->kind : 0;
    }
    enum interrupt interrupt = demands->forking ? INTERRUPT_SUSPEND : INTERRUPT_NONE;
    interrupt = (kinds & 1U << DEMAND_ROOM) ? INTERRUPT_DEGENERATE : interrupt;
    STORE(&demands->interrupt, kinds >> DEMAND_FULL ? INTERRUPT_ABANDON : interrupt, RELAXED);
    lock_release(&demands->lock);
    return kinds;
}

void demands_submit(struct demands *demands, struct demand *demand, struct event *wake) {
    lock_acquire(&demands->lock);
    demand->next = demands->list;
    demands->list = demand;
    demands_changed(demands);
    event_signal(wake);
    for (;;) {
        uint32_t seen = event_value(&demands->answered);
        if (LOAD(&demand->answered, ACQUIRE)) {
            return;
        }
        (void)event_wait(&demands->answered, seen, NEVER);
    }
}

void demands_set_forking(struct demands *demands, bool forking) {
    lock_acquire(&demands->lock);
    demands->forking = forking;
    demands_changed(demands);
}

unsigned demands_waiting(struct demands *demands) {
    bool any = false;
    lock_acquire(&demands->lock);
    for (struct demand **link = &demands->list, *demand; (demand = *link) != NULL;) {
        if (demand->kind == DEMAND_ROOM && demand->state == DEMAND_WAITING &&
            demand->collections != demands->collections) {
            demand->state = DEMAND_STALE;
        }
        if (demand->state == DEMAND_WAITING) {
            link = &demand->next;
        } else {
            *link = demand->next;
            STORE(&demand->answered, true, RELEASE); /* from here on it may be gone */
            any = true;
        }
    }
    unsigned kinds = demands_changed(demands);
    if (any) {
        event_signal(&demands->answered);
    }
    return kinds;
}

bool demands_take(struct demands *demands, enum demand_kind kind) {
    bool trims = false;
    lock_acquire(&demands->lock);
    for (struct demand *demand = demands->list; demand; demand = demand->next) {
        if (demand->kind != DEMAND_ROOM && demand->kind <= kind) {
            demand->state = DEMAND_TAKEN;
            trims |= demand->kind == DEMAND_TRIM;
        }
    }
    demands_changed(demands);
    return trims;
}

/* The object goes into the thread's capture, since more collections may pass before it wakes. */
bool demands_serve(struct demands *demands, struct free_set *free_set) {
    bool all = true;
    lock_acquire(&demands->lock);
    for (struct demand *demand = demands->list; demand; demand = demand->next) {
        if (demand->kind != DEMAND_ROOM || demand->state != DEMAND_WAITING) {
            continue;
        }
        struct allocation *allocation = demand->allocation;
        if (allocation_try(allocation, free_set)) {
            demand->state = DEMAND_MET;
            capture_add(&allocation->thread->stack->capture, allocation->object);
            stack_refresh(allocation->thread->stack);
        } else {
            all = false;
        }
        labs_retire(&allocation->thread->tlab, free_set);
    }
    demands->served = demands->list;
    demands_changed(demands);
    return all;
}

void demands_refuse(struct demands *demands, bool untried_too) {
    size_t given = 0;
    lock_acquire(&demands->lock);
    for (const struct demand *demand = demands->list; demand; demand = demand->next) {
        given += demand->kind == DEMAND_ROOM && demand->state == DEMAND_MET
                     ? demand->allocation->size
                     : 0;
    }
    for (struct demand *demand = untried_too ? demands->list : demands->served; demand;
         demand = demand->next) {
        if (demand->kind == DEMAND_ROOM && demand->state == DEMAND_WAITING) {
            demand->state = DEMAND_REFUSED;
            struct allocation *allocation = demand->allocation;
            allocation->given_to_others = given;
            allocation->blame = absentees_blame(collector_of(allocation->thread), allocation->size);
        }
    }
    demands_changed(demands);
}

void demands_answer(struct demands *demands) {
    FETCH_ADD(&demands->collections, 1, RELEASE);
    demands_waiting(demands);
}

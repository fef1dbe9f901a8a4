/* A thread that treats the model as foreign code may: between two safepoints it keeps its only
 * pointers scrambled in malloc memory, while it sleeps, computes, loads and stores. It takes a lock
 * only if that is free, since waiting for one in a blocking scope would be a safepoint. */
#include <stdlib.h>

#include "tests/support/framed.h"
#include "tests/support/model_parts.h"

#define MAX_HIDDEN 64
#define OWN_VERTICES 4
#define SCRAMBLE UINT64_C(0xa5a5a5a5a5a5a5a5)

struct hider {
    struct mutator self;
    size_t count;
    uintptr_t scrambled[MAX_HIDDEN];
    struct shadow *shadows[MAX_HIDDEN];
    riffle_handle *witnesses[MAX_HIDDEN]; /* weak */
};

static void hide(struct hider *hider, struct vertex *vertex) {
    if (vertex && hider->count < MAX_HIDDEN) {
        hider->scrambled[hider->count] = (uintptr_t)vertex ^ SCRAMBLE;
        hider->shadows[hider->count] = vertex->shadow;
        hider->witnesses[hider->count++] = riffle_weak_handle_new(vertex);
    }
}

static struct vertex *unhide(const struct hider *hider, size_t index) {
    struct vertex *vertex = (struct vertex *)(hider->scrambled[index] ^ SCRAMBLE);
    REQUIRE(vertex->shadow == hider->shadows[index]);
    return vertex;
}

static void take_by_load(struct hider *hider) {
    struct mutator *self = &hider->self;
    struct vertex *vertex =
        riffle_load(&row_slots(self->model, draw(self, 2))[draw(self, self->model->top_count)]);
    struct vertex *child = riffle_load(&vertex->edges[draw(self, EDGES)]);
    hide(hider, draw(self, 3)   ? child
                : draw(self, 2) ? vertex
                                : riffle_load(&vertex->acquaintance));
}

static void take_the_offer(struct hider *hider) {
    struct model *model = hider->self.model;
    if (pthread_mutex_trylock(&model->offer_lock) == 0) {
        hide(hider, model->offer);
        pthread_mutex_unlock(&model->offer_lock);
    }
}

/* Writes to a hidden vertex, which is lost if that has moved. Then it swaps one of its edges for
 * another hidden vertex or for nothing, and hides what the edge led to. */
static void take_by_swap(struct hider *hider) {
    struct mutator *self = &hider->self;
    struct vertex *from = unhide(hider, draw(self, hider->count));
    struct vertex *to = unhide(hider, draw(self, hider->count));
    struct shadow *shadow = from->shadow;
    if (pthread_mutex_trylock(shadow_lock(self->model, shadow)) != 0) {
        return;
    }
    vertex_check(from);
    from->writes = ++shadow->writes;
    size_t edge = draw(self, EDGES);
    to = to->shadow->level == shadow->level + 1 ? to : NULL;
    if (shadow->level > 0 || to) { /* so that the graph does not wither */
        if (draw(self, 2)) {
            hide(hider, riffle_exchange(&from->edges[edge], to));
        } else {
            hide(hider, riffle_load(&from->edges[edge]));
            riffle_store(&from->edges[edge], to);
        }
        shadow->edges[edge] = to ? to->shadow : NULL;
    }
    pthread_mutex_unlock(shadow_lock(self->model, shadow));
}

static NEVER_INLINE void take_some(struct hider *hider) {
    static void (*const ways[])(struct hider *) = {take_by_load, take_the_offer, take_by_swap};
    for (size_t count = draw(&hider->self, 6); count > 0; count--) {
        ways[draw(&hider->self, COUNT_OF(ways))](hider);
    }
}

/* Only the last allocation is the thread's last safepoint, so the hiding starts after it. */
static NEVER_INLINE void take_new_ones(struct hider *hider) {
    struct vertex *made[OWN_VERTICES];
    for (size_t i = 0; i < OWN_VERTICES; i++) {
        made[i] = vertex_new(&hider->self, 1 + (unsigned)draw(&hider->self, LEVELS - 1));
    }
    for (size_t i = 0; i < OWN_VERTICES; i++) {
        hide(hider, made[i]);
    }
}

static void time_pass(struct hider *hider, uint64_t duration) {
    if (draw(&hider->self, 4)) {
        nanosleep(&(struct timespec){.tv_nsec = (long)duration}, NULL);
        return;
    }
    bool busy = draw(&hider->self, 2);
    for (uint64_t end = clock_now() + size_min(duration, 20 * MILLISECOND); clock_now() < end;) {
        if (busy) {
            take_some(hider);
        }
    }
}

/* The vertices are all on the stack again before the first safepoint. */
static NEVER_INLINE void hidden_check(struct hider *hider) {
    struct vertex *volatile found[MAX_HIDDEN] = {0};
    for (size_t i = 0; i < hider->count; i++) {
        found[i] = unhide(hider, i);
        REQUIRE(riffle_handle_get(hider->witnesses[i]) == found[i]);
        riffle_handle_free(hider->witnesses[i]);
    }
    for (size_t i = 0; i < hider->count; i++) {
        vertex_visit(&hider->self, found[i]);
    }
    hider->count = 0;
}

void model_hide(struct model *model, uint64_t seed, uint64_t longest) {
    struct hider *hider = calloc(1, sizeof *hider);
    struct framed *framed = malloc(sizeof *framed);
    REQUIRE(hider && framed && riffle_attach(model->heap) == 0);
    struct mutator *self = &hider->self;
    *self = (struct mutator){.model = model, .random = seed};
    for (uint64_t times = 1 + draw(self, 3); times > 0; times--) {
        bool has_frame = draw(self, 4) == 0;
        if (has_frame) {
            framed_push(framed);
            framed_list(&framed->nodes[0], 20);
        }
        if (draw(self, 3) == 0) {
            watch_outlast();
        }
        take_new_ones(hider);
        uint64_t parts = 1 + draw(self, 4);
        for (uint64_t part = draw(self, longest) / parts; parts > 0; parts--) {
            take_some(hider);
            stack_scrub();
            time_pass(hider, part);
        }
        hidden_check(hider);
        if (has_frame) {
            REQUIRE(list_is_whole(framed->nodes[0], 20));
            riffle_frame_pop(&framed->frame);
        }
    }
    riffle_detach();
    free(framed);
    free(hider);
}

#include "tests/support/model.h"

#include <sched.h>
#include <stdlib.h>

#include "tests/support/framed.h"
#include "tests/support/model_parts.h"

static RIFFLE_TYPE(vertex_type, struct vertex, edges, payload, acquaintance, note,
                   RIFFLE_EMBED(keepsakes, keepsake_type));

static pthread_mutex_t *vertex_lock(struct model *model, const struct vertex *vertex) {
    pthread_mutex_t *lock = shadow_lock(model, vertex->shadow);
    REQUIRE(riffle_mutex_lock(lock) == 0);
    return lock;
}

static unsigned char payload_byte(const struct shadow *shadow) {
    return (unsigned char)bits_mix((uintptr_t)shadow);
}

static void payload_renew(struct mutator *self, struct vertex *vertex) {
    struct shadow *shadow = vertex->shadow;
    size_t most = draw(self, 300) == 0 ? 200000 : draw(self, 30) == 0 ? 6000 : 100;
    bool refs = draw(self, 2);
    size_t length = draw(self, refs ? most / 8 : most) + 1;
    void *payload = refs ? riffle_new_refs(length) : riffle_new_bytes(length);
    REQUIRE(payload);
    if (refs) {
        riffle_fill_refs(payload, vertex, length);
    } else {
        REQUIRE(((unsigned char *)payload)[length - 1] == 0);
        memset(payload, payload_byte(shadow), length);
    }
    riffle_store(&vertex->payload, draw(self, 8) ? payload : riffle_clone(payload));
    shadow->payload_length = length;
    shadow->payload_is_refs = refs;
}

void vertex_check(struct vertex *vertex) {
    const struct shadow *shadow = vertex->shadow;
    REQUIRE(riffle_type_of(vertex) == &vertex_type);
    REQUIRE(vertex->writes == shadow->writes);
    REQUIRE(riffle_user_bits(vertex) == shadow->bits);
    REQUIRE(!shadow->hash || riffle_hash(vertex) == shadow->hash);
    for (size_t i = 0; i < EDGES; i++) {
        const struct vertex *child = riffle_load(&vertex->edges[i]);
        REQUIRE((child ? child->shadow : NULL) == shadow->edges[i]);
    }
    for (size_t i = 0; i < KEEPSAKES; i++) {
        REQUIRE(keepsake_is_whole(&vertex->keepsakes[i], shadow->keepsakes[i]));
    }
    /* Either may have died. An ephemeron's key that is held has kept its value. */
    const struct vertex *acquaintance = riffle_load(&vertex->acquaintance);
    REQUIRE(!acquaintance || acquaintance->shadow == shadow->acquaintance);
    const riffle_ephemeron *note = riffle_load(&vertex->note);
    const struct vertex *key = note ? riffle_ephemeron_key(note) : NULL;
    REQUIRE(!key || riffle_load(&((struct node *)riffle_ephemeron_value(note))->other) == key);
    REQUIRE(!key || key->shadow == shadow->acquaintance);
    riffle_keep_alive(key);
    void *payload = riffle_load(&vertex->payload);
    size_t length = shadow->payload_length;
    REQUIRE(riffle_length(payload) == length);
    for (size_t i = length; i > 0; i /= 2) {
        REQUIRE(shadow->payload_is_refs
                    ? riffle_load((vertex_slot *)payload + i - 1) == vertex
                    : ((unsigned char *)payload)[i - 1] == payload_byte(shadow));
    }
}

struct vertex *vertex_new(struct mutator *self, unsigned level) {
    struct shadow *shadow = calloc(1, sizeof *shadow);
    struct vertex *vertex = RIFFLE_NEW(vertex_type);
    REQUIRE(shadow && vertex && !vertex->shadow && !vertex->writes);
    shadow->level = level;
    shadow->next = EXCHANGE(&self->model->shadows, shadow, RELAXED);
    vertex->shadow = shadow;
    payload_renew(self, vertex);
    for (size_t i = 0; level + 1 < LEVELS && i < EDGES; i++) {
        struct vertex *child = draw(self, 2) ? vertex_new(self, level + 1) : NULL;
        riffle_store(&vertex->edges[i], child);
        shadow->edges[i] = child ? child->shadow : NULL;
    }
    return vertex;
}

/* A vertex of at most that level, checked on the way. */
static struct vertex *vertex_find(struct mutator *self, unsigned level) {
    struct model *model = self->model;
    size_t row = draw(self, 2);
    size_t top = draw(self, self->model->top_count);
    riffle_mutex_lock(&model->rows[row].lock);
    struct vertex *vertex = riffle_load(&row_slots(model, row)[top]);
    REQUIRE(vertex->shadow == model->rows[row].shadows[top]);
    pthread_mutex_unlock(&model->rows[row].lock);
    while (vertex->shadow->level < level) {
        struct vertex *child = riffle_load(&vertex->edges[draw(self, EDGES)]);
        if (!child) {
            break;
        }
        REQUIRE(child->shadow->level == vertex->shadow->level + 1);
        vertex = child;
    }
    return vertex;
}

/* Gives back the vertex that the edge led to, which from here on only a local may hold. */
static struct vertex *edge_set(struct mutator *self, struct vertex *from, struct vertex *to) {
    size_t edge = draw(self, EDGES);
    pthread_mutex_t *lock = vertex_lock(self->model, from);
    struct vertex *before = NULL;
    if (draw(self, 3) == 0) {
        before = riffle_exchange(&from->edges[edge], to);
    } else if (draw(self, 2) == 0) {
        before = riffle_load(&from->edges[edge]);
        REQUIRE(riffle_cas(&from->edges[edge], before, to));
    } else {
        before = riffle_load(&from->edges[edge]);
        riffle_store(&from->edges[edge], to);
    }
    REQUIRE((before ? before->shadow : NULL) == from->shadow->edges[edge]);
    from->shadow->edges[edge] = to ? to->shadow : NULL;
    pthread_mutex_unlock(lock);
    return before;
}

static void step_rewire(struct mutator *self) {
    struct vertex *from = vertex_find(self, (unsigned)draw(self, LEVELS - 1));
    unsigned level = from->shadow->level;
    struct vertex *to = draw(self, 2) ? vertex_new(self, level + 1) : vertex_find(self, level + 1);
    struct vertex *moved = edge_set(self, from, to->shadow->level == level + 1 ? to : NULL);
    struct vertex *adopter = vertex_find(self, level);
    if (moved && adopter->shadow->level == level) {
        edge_set(self, adopter, moved);
    }
}

void vertex_visit(struct mutator *self, struct vertex *vertex) {
    pthread_mutex_t *lock = vertex_lock(self->model, vertex);
    struct shadow *shadow = vertex->shadow;
    vertex_check(vertex);
    vertex->writes = ++shadow->writes;
    if (draw(self, 4) == 0) {
        shadow->hash = riffle_hash(vertex);
        shadow->bits = (unsigned)draw(self, 16);
        riffle_set_user_bits(vertex, RIFFLE_USER_BITS, shadow->bits);
        payload_renew(self, vertex);
    }
    pthread_mutex_unlock(lock);
}

static void step_visit(struct mutator *self) {
    vertex_visit(self, vertex_find(self, (unsigned)draw(self, LEVELS)));
}

static void step_replace_top(struct mutator *self) {
    struct vertex *vertex = vertex_new(self, 0);
    size_t row = draw(self, 2);
    size_t top = draw(self, self->model->top_count);
    riffle_mutex_lock(&self->model->rows[row].lock);
    riffle_store(&row_slots(self->model, row)[top], vertex);
    self->model->rows[row].shadows[top] = vertex->shadow;
    pthread_mutex_unlock(&self->model->rows[row].lock);
}

static void step_copy_tops(struct mutator *self) {
    struct model *model = self->model;
    size_t rows[2] = {draw(self, 2), draw(self, 2)};
    size_t count = draw(self, 6);
    size_t to = draw(self, model->top_count - count);
    size_t from = draw(self, 2) ? draw(self, model->top_count - count) : size_less(to, 1);
    riffle_mutex_lock(&model->rows[0].lock);
    riffle_mutex_lock(&model->rows[1].lock);
    riffle_copy_refs(row_slots(model, rows[0]) + to, row_slots(model, rows[1]) + from, count);
    memmove(model->rows[rows[0]].shadows + to, model->rows[rows[1]].shadows + from,
            count * sizeof(struct shadow *));
    if (count == 0) {
        riffle_store(&model->array, riffle_resize(row_slots(model, 1), TOPS + draw(self, 3000)));
    }
    pthread_mutex_unlock(&model->rows[1].lock);
    pthread_mutex_unlock(&model->rows[0].lock);
}

static void step_count(struct mutator *self) {
    node_slot *counter = &self->model->counters[draw(self, COUNTERS)];
    struct node *seen = NULL;
    do {
        seen = riffle_load(counter);
    } while (!riffle_cas(counter, seen, node_new(seen->value + 1, NULL)));
    FETCH_ADD(&self->model->increments, 1, RELAXED);
}

static void pin_drop(struct mutator *self, size_t index) {
    struct vertex *vertex = self->pinned[index];
    if (vertex) {
        REQUIRE(vertex->shadow == self->pinned_shadows[index]);
        riffle_unpin(vertex);
        vertex_visit(self, vertex);
    }
}

static void step_pin(struct mutator *self) {
    size_t index = draw(self, KEPT);
    pin_drop(self, index);
    self->pinned[index] = vertex_find(self, (unsigned)draw(self, LEVELS));
    self->pinned_shadows[index] = self->pinned[index]->shadow;
    riffle_pin(self->pinned[index]);
}

static void step_offer(struct mutator *self) {
    struct vertex *vertex = vertex_new(self, 2);
    riffle_pin(vertex);
    riffle_mutex_lock(&self->model->offer_lock);
    struct vertex *withdrawn = self->model->offer;
    self->model->offer = vertex;
    pthread_mutex_unlock(&self->model->offer_lock);
    riffle_unpin(withdrawn);
}

static void step_mail(struct mutator *self) {
    riffle_handle *sent = riffle_handle_new(vertex_new(self, 2));
    riffle_handle *received = EXCHANGE(&self->model->mailbox, sent, ACQ_REL);
    struct vertex *vertex = riffle_handle_get(received);
    riffle_handle_free(received);
    vertex_visit(self, vertex);
}

static void step_root(struct mutator *self) {
    vertex_slot *root = calloc(1, sizeof *root);
    REQUIRE(root && riffle_root_add(self->model->heap, root, 1) == 0);
    riffle_store(root, vertex_new(self, 2));
    garbage_make(draw(self, 8 * KB));
    struct vertex *vertex = riffle_load(root);
    riffle_root_remove(self->model->heap, root);
    free(root);
    vertex_visit(self, vertex);
}

static void step_block(struct mutator *self) {
    struct vertex *vertex = vertex_new(self, 2);
    riffle_blocking_begin();
    sched_yield();
    if (draw(self, 2)) {
        REQUIRE(riffle_attach(self->model->heap) == 0);
        step_visit(self);
        riffle_detach();
    }
    riffle_blocking_end();
    vertex_visit(self, vertex);
}

static void step_meet(struct mutator *self) {
    struct vertex *vertex = vertex_find(self, (unsigned)draw(self, LEVELS));
    struct vertex *met = draw(self, 2) ? vertex_new(self, 2) : vertex_find(self, LEVELS);
    struct node *remark = node_new(0, NULL);
    riffle_store(&remark->other, met);
    riffle_ephemeron *note = riffle_ephemeron_new(met, remark);
    pthread_mutex_t *lock = vertex_lock(self->model, vertex);
    struct vertex *before = riffle_exchange(&vertex->acquaintance, met);
    riffle_store(&vertex->note, note);
    vertex->shadow->acquaintance = met->shadow;
    garbage_make(KB);
    REQUIRE(riffle_load(&vertex->acquaintance) == met);
    pthread_mutex_unlock(lock);
    if (before) {
        vertex_visit(self, before);
    }
}

static void vertex_finalize(void *object, void *model) {
    struct vertex *vertex = object;
    pthread_mutex_t *lock = vertex_lock(model, vertex);
    vertex_check(vertex);
    REQUIRE(!vertex->shadow->finalized);
    vertex->shadow->finalized = true;
    pthread_mutex_unlock(lock);
}

static void step_finalize(struct mutator *self) {
    REQUIRE(riffle_add_finalizer(vertex_new(self, 2), vertex_finalize, self->model) == 0);
    struct vertex *spared = vertex_new(self, LEVELS - 1);
    spared->shadow->finalized = true; /* so that running its finalizer fails */
    REQUIRE(riffle_add_finalizer(spared, vertex_finalize, self->model) == 0);
    garbage_make(draw(self, 4 * KB));
    REQUIRE(riffle_remove_finalizers(spared) == 0);
    if (draw(self, 8) == 0) { /* so that some stay ready through a few cycles */
        riffle_run_finalizers(0);
    }
}

/* A frame in malloc memory, so that only its map keeps what it holds. */
static NEVER_INLINE void frame_fill(struct mutator *self, struct framed *framed, void *storage) {
    framed->nodes[0] = riffle_local_new(&framed->frame, &node_type, storage, 64);
    struct vertex *vertex = vertex_new(self, 2);
    riffle_store(&framed->nodes[0]->other, vertex); /* the local may have escaped meanwhile */
}

static void step_frame(struct mutator *self) {
    struct framed *framed = malloc(sizeof *framed);
    void *storage = malloc(64);
    REQUIRE(framed && storage);
    framed_push(framed);
    frame_fill(self, framed, storage);
    step_visit(self);
    if (draw(self, 2)) {
        REQUIRE(riffle_escape(framed->nodes[0]) != (char *)storage + sizeof(riffle_local_));
    }
    garbage_make(draw(self, 8 * KB));
    vertex_visit(self, riffle_load(&framed->nodes[0]->other));
    riffle_frame_pop(&framed->frame);
    free(storage);
    free(framed);
}

static void step_keepsake(struct mutator *self) {
    struct vertex *vertex = vertex_find(self, (unsigned)draw(self, LEVELS));
    uint64_t seed = draw(self, UINT32_MAX);
    struct keepsake *made = RIFFLE_NEW_STRUCTS(keepsake_type, 2);
    REQUIRE(made);
    keepsake_fill(&made[1], seed);
    pthread_mutex_t *lock = vertex_lock(self->model, vertex);
    uint64_t *seeds = vertex->shadow->keepsakes;
    REQUIRE(riffle_copy_structs(&keepsake_type, made, &vertex->keepsakes[1], 1));
    uint64_t dropped = seeds[1];
    if (draw(self, 2)) {
        REQUIRE(riffle_copy_structs(&keepsake_type, &vertex->keepsakes[1], vertex->keepsakes, 1));
        seeds[1] = seeds[0];
    } else {
        REQUIRE(riffle_clear_structs(&keepsake_type, &vertex->keepsakes[1], 1));
        seeds[1] = 0;
    }
    if (draw(self, 2)) {
        REQUIRE(riffle_copy_structs(&keepsake_type, vertex->keepsakes, &made[1], 1));
    } else {
        keepsake_fill(vertex->keepsakes, seed);
    }
    seeds[0] = seed;
    pthread_mutex_unlock(lock);
    garbage_make(draw(self, 4 * KB));
    REQUIRE(keepsake_is_whole(made, dropped));
}

/* In malloc memory, so that only the frame and the root keep what they hold. */
static void step_value_stack(struct mutator *self) {
    uint64_t *bottom = malloc(KEPT * sizeof *bottom);
    uint64_t *top = bottom;
    boxed_slot *root = calloc(1, sizeof *root);
    riffle_value_stack stack;
    REQUIRE(bottom && root && riffle_root_add(self->model->heap, root, 1) == 0);
    REQUIRE(riffle_frame_push_tagged_stack(&stack, bottom, &top, BOXED, BOXED));
    riffle_store_word(root, boxed_new(KEPT));
    for (uint64_t i = 0; i < KEPT; i++) {
        uint64_t word = boxed_new(i);
        *top++ = word;
        garbage_make(draw(self, KB));
    }
    while (top > bottom) {
        top--;
        REQUIRE(boxed_node(*top)->value == top - bottom);
        *top = bits_mix(*top); /* above the top, anything may lie */
        riffle_poll();
    }
    riffle_frame_pop(&stack.frame);
    REQUIRE(boxed_node(riffle_load_word(root))->value == KEPT);
    riffle_root_remove(self->model->heap, root);
    free(root);
    free(bottom);
}

static void step_name(struct mutator *self) {
    struct model *model = self->model;
    riffle_table *named = riffle_load(&model->named);
    riffle_table *remembered = riffle_load(&model->remembered);
    size_t name = draw(self, model->name_count);
    struct vertex *vertex = draw(self, 3) ? vertex_new(self, LEVELS - 1) : NULL;
    riffle_mutex_lock(&model->name_locks[name % LOCKS]);
    struct vertex *before = riffle_table_get(named, &name, sizeof name);
    REQUIRE((before ? before->shadow : NULL) == model->names[name]);
    struct vertex *recalled = riffle_table_get(remembered, &name, sizeof name);
    REQUIRE(!before || recalled == before);
    REQUIRE(riffle_table_put(named, &name, sizeof name, vertex));
    REQUIRE(!vertex || riffle_table_put(remembered, &name, sizeof name, vertex));
    model->names[name] = vertex ? vertex->shadow : NULL;
    pthread_mutex_unlock(&model->name_locks[name % LOCKS]);
    if (recalled) {
        vertex_visit(self, recalled);
    }
}

static void step_remark(struct mutator *self) {
    riffle_identity_table *remarks = riffle_load(&self->model->remarks);
    riffle_vector *met = riffle_vector_new();
    for (size_t count = draw(self, 12); count > 0; count--) {
        struct vertex *vertex = vertex_find(self, (unsigned)draw(self, LEVELS));
        struct node *remark = node_new(0, NULL);
        riffle_store(&remark->other, vertex);
        REQUIRE(riffle_identity_table_put_if_absent(remarks, vertex, remark));
        REQUIRE(met && riffle_vector_insert(met, 0, vertex));
    }
    for (struct vertex *vertex; met && (vertex = riffle_vector_pop(met)) != NULL;) {
        struct node *remark = riffle_identity_table_get(remarks, vertex);
        REQUIRE(riffle_load(&remark->other) == vertex);
    }
}

static void step_litter(struct mutator *self) {
    garbage_make(draw(self, 16 * KB));
}

void model_mutate(struct model *model, uint64_t seed, unsigned steps) {
    static void (*const kinds[])(struct mutator *) = {
        step_visit,    step_visit,     step_visit,       step_rewire, step_rewire,   step_rewire,
        step_count,    step_copy_tops, step_count,       step_pin,    step_mail,     step_root,
        step_block,    step_litter,    step_replace_top, step_meet,   step_finalize, step_frame,
        step_keepsake, step_keepsake,  step_value_stack, step_name,   step_remark,   step_offer};
    struct mutator self = {model, seed, calloc(KEPT, sizeof(struct vertex *)), {NULL}};
    REQUIRE(self.pinned && riffle_attach(model->heap) == 0);
    for (unsigned i = 0; i < steps; i++) {
        kinds[draw(&self, COUNT_OF(kinds))](&self);
        if (model->top_count < TOPS) {
            sched_yield();
        }
        riffle_poll();
    }
    for (size_t i = 0; i < KEPT; i++) {
        pin_drop(&self, i);
    }
    riffle_detach();
    free(self.pinned);
}

struct model *model_new_shrunk(riffle_heap *heap, uint64_t seed, size_t divisor) {
    struct model *model = calloc(1, sizeof *model);
    REQUIRE(model);
    struct mutator self = {.model = model, .random = seed};
    model->heap = heap;
    model->top_count = TOPS / divisor;
    model->name_count = NAMES / divisor;
    REQUIRE(riffle_root_add(heap, model->tops, TOPS) == 0);
    REQUIRE(riffle_root_add(heap, &model->array, 1) == 0);
    REQUIRE(riffle_root_add(heap, model->counters, COUNTERS) == 0);
    REQUIRE(riffle_root_add(heap, &model->named, 3) == 0);
    riffle_store(&model->named, riffle_table_new(0));
    riffle_store(&model->remembered, riffle_table_new(RIFFLE_TABLE_WEAK_VALUES));
    riffle_store(&model->remarks, riffle_identity_table_new(RIFFLE_TABLE_WEAK_KEYS));
    riffle_store(&model->array, riffle_new_refs(TOPS));
    for (size_t i = 0; i < 2 * model->top_count; i++) {
        struct vertex *vertex = vertex_new(&self, 0);
        riffle_store(&row_slots(model, i % 2)[i / 2], vertex);
        model->rows[i % 2].shadows[i / 2] = vertex->shadow;
    }
    riffle_fill_refs(model->counters, node_new(0, NULL), COUNTERS);
    model->mailbox = riffle_handle_new(vertex_new(&self, 2));
    return model;
}

static size_t subgraph_check(struct vertex *vertex) {
    size_t count = 1;
    vertex_check(vertex);
    for (size_t i = 0; i < EDGES; i++) {
        struct vertex *child = riffle_load(&vertex->edges[i]);
        count += child ? subgraph_check(child) : 0;
    }
    return count;
}

size_t model_check(struct model *model) {
    size_t count = 0;
    for (size_t i = 0; i < 2 * model->top_count; i++) {
        struct vertex *vertex = riffle_load(&row_slots(model, i % 2)[i / 2]);
        REQUIRE(vertex->shadow == model->rows[i % 2].shadows[i / 2]);
        count += subgraph_check(vertex);
        riffle_poll();
    }
    size_t names = 0;
    for (size_t name = 0; name < NAMES; name++) {
        struct vertex *vertex = riffle_table_get(riffle_load(&model->named), &name, sizeof name);
        REQUIRE((vertex ? vertex->shadow : NULL) == model->names[name]);
        names += vertex ? subgraph_check(vertex) : 0;
    }
    REQUIRE(names == riffle_table_count(riffle_load(&model->named)));
    uint64_t counted = 0;
    for (size_t i = 0; i < COUNTERS; i++) {
        counted += (uint64_t)riffle_load(&model->counters[i])->value;
    }
    REQUIRE(counted == model->increments);
    return count;
}

void model_free(struct model *model) {
    riffle_root_remove(model->heap, model->tops);
    riffle_root_remove(model->heap, &model->array);
    riffle_root_remove(model->heap, model->counters);
    riffle_root_remove(model->heap, &model->named);
    riffle_handle_free(model->mailbox);
    riffle_unpin(model->offer);
    while (model->shadows) {
        struct shadow *shadow = model->shadows;
        model->shadows = shadow->next;
        free(shadow);
    }
    free(model);
}

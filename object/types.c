#include "object/types.h"

#include <errno.h>
#include <riffle/glue.h>
#include <stdio.h>
#include <string.h>

#include "base/native.h"
#include "base/report.h"
#include "os/sanitizers.h"

struct type type_table[MAX_TYPES];
bool inner_expected;
bool weak_members_exist, weak_words_exist;
struct lock types_lock = LOCK_INITIALIZER(LOCK_TYPES);

/* Atomic; grows under types_lock. Index 0 is no type. */
static size_t type_count = FIRST_USER_TYPE;

/* Atomic. */
static int wide_heaps;
static bool narrow_is_inline;

/* The types of arrays of slots. The list grows at its front, under types_lock. */
static struct slot_array {
    slot_kind_t kind;
    riffle_type *type;
    struct slot_array *next;
} * slot_arrays;

#define BUILT_IN(header_, name_, ...)                                                              \
    { .bump = RIFFLE_NO_BUMP_, .header = (header_), .name = (name_), __VA_ARGS__ }
static riffle_type built_in[RIFFLE_FIRST_SHORT_ - 1] = {
    BUILT_IN(RIFFLE_BYTES_HEADER_, "bytes", .tail.element_size = 1),
    BUILT_IN(RIFFLE_REFS_HEADER_, "refs", .tail.element_size = WORD),
    BUILT_IN(REFS32_HEADER, "refs32", .tail.element_size = NARROW_SIZE),
    BUILT_IN(EPHEMERON_HEADER, "ephemeron", .size = sizeof(struct riffle_ephemeron)),
};

/* A type on its way into the table. */
struct draft {
    riffle_type *descriptor;
    struct runs fields, element;
    header_t born_with; /* more bits for the header of each object */
    riffle_error *error;
};

static bool draft_refuse(const struct draft *draft, int cause, const char *why) {
    report_error(draft->error, "type \"%.100s\" %s", draft->descriptor->name, why);
    errno = cause;
    return false;
}

static bool draft_add_offsets(struct draft *draft, struct runs *runs, const size_t *offsets,
                              size_t count, slot_kind_t kind) {
    if (count && !offsets) {
        return draft_refuse(draft, EINVAL, "counts references but gives no offsets");
    }
    for (size_t i = 0; i < count; i++) {
        runs_add(runs, offsets[i], 1, kind, NULL);
    }
    return true;
}

static header_t descriptor_register(riffle_type *descriptor, const riffle_field_ *fields,
                                    header_t born_with, riffle_error *error);

/* Adds the slots of `count` adjacent structs, whose type it registers. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as structs are nested */
static bool draft_add_structs(struct draft *draft, struct runs *runs, riffle_field_ field) {
    riffle_type *part = (riffle_type *)(uintptr_t)field.embedded;
    if (part->tail.element_size) {
        return draft_refuse(draft, EINVAL, "names an element type that ends in a flexible array");
    }
    header_t header = descriptor_register(part, part->fields, 0, draft->error);
    const struct type_detail *detail = type_of(header)->detail;
    for (size_t i = 0; header && detail->run_count && i < field.count; i++) {
        runs_add_runs(runs, field.offset + i * part->size, detail->runs, detail->run_count,
                      field.name);
    }
    return header != 0;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool draft_add_fields(struct draft *draft, const riffle_field_ *field) {
    for (; field->count; field++) {
        if (!field->embedded) {
            runs_add(&draft->fields, field->offset, field->count, field->kind, field->name);
        } else if (!draft_add_structs(draft, &draft->fields, *field)) {
            return false;
        }
    }
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool draft_add_tail(struct draft *draft) {
    const riffle_type *type = draft->descriptor;
    const riffle_type *element = type->tail.element;
    if (type->tail.slots) {
        runs_add(&draft->element, 0, type->tail.slots, type->tail.kind, NULL);
    } else if (element) {
        if (element->size != type->tail.element_size || element->tail.element_size) {
            return draft_refuse(draft, EINVAL, "names an element type that is not its array's");
        }
        return draft_add_structs(draft, &draft->element,
                                 (riffle_field_){.count = 1, .embedded = element});
    }
    return true;
}

static bool draft_check_runs(struct draft *draft, struct runs *runs, size_t size) {
    size_t offset = 0;
    const char *problem = NULL;
    int status = runs_finish(runs, size, &offset, &problem);
    if (status == EINVAL) {
        report_error(draft->error, "type \"%.100s\": the reference at offset %zu of its %s %s",
                     draft->descriptor->name, offset, runs == &draft->fields ? "struct" : "element",
                     problem);
        errno = EINVAL;
        return false;
    }
    return status == 0 || draft_refuse(draft, ENOMEM, "cannot be registered: out of memory");
}

static bool draft_check(struct draft *draft) {
    const riffle_type *type = draft->descriptor;
    if (type->alignment > 16 || (type->alignment & (type->alignment - 1)) != 0) {
        return draft_refuse(draft, EINVAL, "has an alignment other than 1, 2, 4, 8 or 16");
    }
    if (type->size > RIFFLE_MAX_STRUCT_ || type->tail.element_size > RIFFLE_MAX_STRUCT_) {
        return draft_refuse(draft, EINVAL, "has a struct or an element of more than 2 GB");
    }
    for (size_t i = 0; i < draft->element.count; i++) {
        if ((type->tail.offset | type->tail.element_size) %
            slot_size(draft->element.list[i].kind)) {
            return draft_refuse(draft, EINVAL, "has references in elements that are misaligned");
        }
    }
    return draft_check_runs(draft, &draft->fields, type->size) &&
           draft_check_runs(draft, &draft->element, type->tail.element_size) &&
           (type_count < MAX_TYPES ||
            draft_refuse(draft, ENOMEM, "is one too many: a process may have 262,139 types"));
}

/* See red_zone.h. As much as the tools leave after a block from malloc. */
#define RED_ZONE 16

static struct type type_compile(const struct type_detail *detail) {
    const riffle_type *descriptor = detail->descriptor;
    size_t element_size = descriptor->tail.element_size;
    size_t fields = align_up(descriptor->size, WORD);
    size_t red_zone = sanitizers.bounds ? RED_ZONE : 0;
    struct type type = {
        /* Two words at least, which bounds the number of objects in a heap. */
        .fixed_size =
            (uint32_t)((element_size ? 2 * WORD + fields : WORD + size_max(fields, WORD)) +
                       red_zone),
        .element_size = (uint32_t)element_size,
        .detail = detail,
        .shape = detail->element_run_count ? SHAPE_RUNS : SHAPE_LEAF,
        .aligned_16 = descriptor->alignment == 16,
    };
    for (size_t i = 0; i < detail->run_count && type.shape != SHAPE_RUNS; i++) {
        struct ref_run run = detail->runs[i];
        bool fits = (run.kind == SLOT_WIDE || run.kind == SLOT_LOOSE) &&
                    run.kind == detail->runs[0].kind && run.offset / WORD + run.count <= 64;
        type.shape = !fits ? SHAPE_RUNS : run.kind == SLOT_WIDE ? SHAPE_MASK : SHAPE_LOOSE;
        type.ref_mask |= fits ? UINT64_MAX >> (64 - run.count) << run.offset / WORD : 0;
    }
    for (size_t i = 0; i < detail->run_count + detail->element_run_count; i++) {
        const struct ref_run *run =
            i < detail->run_count ? &detail->runs[i] : &detail->element_runs[i - detail->run_count];
        type.has_narrow |= slot_is_narrow(run->kind);
        type.has_conservative |= slot_is_conservative(run->kind);
        if (slot_is_weak(run->kind) && !slot_is_exact(run->kind)) {
            STORE(&weak_words_exist, true, RELAXED);
        }
    }
    return type;
}

static size_t runs_size(const struct runs *runs) {
    size_t size = runs->count * sizeof *runs->list;
    for (size_t i = 0; i < runs->count; i++) {
        size += runs->list[i].name ? strlen(runs->list[i].name) + 1 : 0;
    }
    return size;
}

static const char *text_keep(char **text_end, const char *text) {
    if (!text) {
        return NULL;
    }
    *text_end -= strlen(text) + 1;
    return memcpy(*text_end, text, strlen(text) + 1);
}

static const struct ref_run *runs_keep(struct ref_run *to, char **text_end,
                                       const struct runs *runs) {
    for (size_t i = 0; i < runs->count; i++) {
        to[i] = runs->list[i];
        to[i].name = text_keep(text_end, to[i].name);
    }
    return to;
}

/* The detail, its runs and their names are one block, which is never freed. */
static bool draft_enter(struct draft *draft) {
    riffle_type *descriptor = draft->descriptor;
    size_t size = sizeof(struct type_detail) + runs_size(&draft->fields) +
                  runs_size(&draft->element) + strlen(descriptor->name) + 1;
    struct type_detail *detail = native_alloc(size);
    if (!detail) {
        return draft_refuse(draft, ENOMEM, "cannot be registered: out of memory");
    }
    struct ref_run *runs = (struct ref_run *)(detail + 1);
    char *text_end = (char *)detail + size;
    *detail = (struct type_detail){.descriptor = descriptor,
                                   .run_count = draft->fields.count,
                                   .element_run_count = draft->element.count,
                                   .tail_offset = descriptor->tail.offset,
                                   .element_size = descriptor->tail.element_size};
    detail->name = text_keep(&text_end, descriptor->name);
    detail->runs = runs_keep(runs, &text_end, &draft->fields);
    detail->element_runs = runs_keep(runs + detail->run_count, &text_end, &draft->element);
    struct type *type = &type_table[type_count];
    *type = type_compile(detail);
    STORE(&type_count, type_count + 1, RELEASE); /* before an object can have this type */
    STORE(&descriptor->header,
          (header_t)(type - type_table) << RIFFLE_TYPE_SHIFT_ | draft->born_with, RELEASE);
    return true;
}

static void draft_end(struct draft *draft) {
    int saved_errno = errno;
    runs_destroy(&draft->fields);
    runs_destroy(&draft->element);
    errno = saved_errno;
}

/* Under types_lock. A C++ class's fields are not in its descriptor. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static header_t descriptor_register(riffle_type *descriptor, const riffle_field_ *fields,
                                    header_t born_with, riffle_error *error) {
    if (!descriptor->header) {
        struct draft draft = {.descriptor = descriptor, .born_with = born_with, .error = error};
        (void)(draft_add_fields(&draft, fields) && draft_add_tail(&draft) && draft_check(&draft) &&
               draft_enter(&draft));
        draft_end(&draft);
    }
    return descriptor->header;
}

header_t types_register(riffle_type *descriptor, riffle_error *error) {
    header_t header = LOAD(&descriptor->header, ACQUIRE);
    if (UNLIKELY(!header)) {
        lock_acquire(&types_lock);
        header = descriptor_register(descriptor, descriptor->fields, 0, error);
        lock_release(&types_lock);
    }
    return header;
}

bool riffle_describe_(riffle_type *type, const riffle_class_ *from, riffle_error *error) {
    if (from->fixed || from->has_inner_bases) {
        types_expect_inner();
    }
    for (const riffle_field_ *field = from->fields; field->count; field++) {
        if (field->kind == SLOT_WEAK) {
            STORE(&weak_members_exist, true, RELAXED);
        }
    }
    lock_acquire(&types_lock);
    if (!type->header) {
        type->name = from->name;
        type->size = from->size;
        type->alignment = from->alignment;
        if (descriptor_register(type, from->fields, from->fixed ? HEADER_FIXED : 0, error)) {
            type->name = type_of(type->header)->detail->name;
        }
    }
    bool entered = type->header != 0;
    lock_release(&types_lock);
    return entered;
}

/* Under types_lock. Enters a type whose descriptor is ours, and ends the draft. */
static riffle_type *draft_adopt(struct draft *draft, bool complete) {
    complete = complete && draft_check(draft);
    riffle_type *descriptor = complete ? native_alloc(sizeof *descriptor) : NULL;
    if (descriptor) {
        *descriptor = *draft->descriptor;
        descriptor->bump = RIFFLE_NO_BUMP_;
        draft->descriptor = descriptor;
    } else if (complete) {
        draft_refuse(draft, ENOMEM, "cannot be registered: out of memory");
    }
    bool entered = descriptor && draft_enter(draft);
    draft_end(draft);
    if (!entered) {
        native_free(descriptor);
        return NULL;
    }
    descriptor->name = type_of(descriptor->header)->detail->name;
    return descriptor;
}

riffle_type *types_array_of(header_t element, riffle_error *error) {
    struct type_detail *detail = (struct type_detail *)(uintptr_t)type_of(element)->detail;
    riffle_type *array = LOAD(&detail->array, ACQUIRE);
    if (UNLIKELY(!array)) {
        char name[256];
        (void)snprintf(name, sizeof name, "%.250s[]", detail->name);
        riffle_type model = {.name = name, .alignment = detail->descriptor->alignment};
        model.tail.element_size = size_max(detail->descriptor->size, 1);
        struct draft draft = {.descriptor = &model, .error = error};
        lock_acquire(&types_lock);
        if (!detail->array) {
            runs_add_runs(&draft.element, 0, detail->runs, detail->run_count, NULL);
            STORE(&detail->array, draft_adopt(&draft, true), RELEASE);
        }
        array = detail->array;
        lock_release(&types_lock);
    }
    return array;
}

static riffle_type *slot_array_find(slot_kind_t kind) {
    const struct slot_array *array = LOAD(&slot_arrays, ACQUIRE);
    while (array && array->kind != kind) {
        array = array->next;
    }
    return array ? array->type : NULL;
}

riffle_type *types_array_of_slots(slot_kind_t kind, riffle_error *error) {
    riffle_type *type = slot_array_find(kind);
    if (LIKELY(type)) {
        return type;
    }
    char name[32];
    (void)snprintf(name, sizeof name, "%s words", slot_kind_name(kind));
    riffle_type model = {.name = name, .tail.element_size = WORD};
    struct draft draft = {.descriptor = &model, .error = error};
    lock_acquire(&types_lock);
    type = slot_array_find(kind);
    if (!type) {
        struct slot_array *array = native_alloc(sizeof *array);
        runs_add(&draft.element, 0, 1, kind, NULL);
        draft.element.failed |= !array;
        type = draft_adopt(&draft, true);
        if (type && array) {
            *array = (struct slot_array){kind, type, slot_arrays};
            STORE(&slot_arrays, array, RELEASE);
        } else {
            native_free(array);
        }
    }
    lock_release(&types_lock);
    return type;
}

int types_set_finalizer(header_t header, riffle_finalizer_fn *finalizer, void *argument) {
    struct type *type = &type_table[header_type(header)];
    struct type_detail *detail = (struct type_detail *)(uintptr_t)type->detail;
    int status = EBUSY;
    lock_acquire(&types_lock);
    if (type->finalized) {
        status =
            detail->finalizer == finalizer && detail->finalizer_argument == argument ? 0 : EBUSY;
    } else if (!LOAD(&type->used, RELAXED) && header_type(header) >= FIRST_USER_TYPE) {
        detail->finalizer = finalizer;
        detail->finalizer_argument = argument;
        STORE(&type->finalized, true, RELEASE);
        status = 0;
    }
    lock_release(&types_lock);
    return status;
}

static void short_types_enter(header_t header) {
    const struct type *array = type_of(header);
    for (size_t n = 1; riffle_short_header_(header, n); n++) {
        bool refs = array->shape != SHAPE_LEAF;
        type_table[header_type(riffle_short_header_(header, n))] =
            (struct type){.fixed_size = (uint32_t)(array->fixed_size - WORD +
                                                   align_up(n * array->element_size, WORD)),
                          .ref_mask = refs ? (UINT64_C(1) << n) - 1 : 0,
                          .detail = array->detail,
                          .shape = refs ? SHAPE_MASK : SHAPE_LEAF,
                          .used = true,
                          .plain = true};
    }
}

void types_register_arrays(void) {
    static const struct ref_run wide = {0, 1, SLOT_WIDE, NULL};
    static const struct ref_run narrow = {0, 1, SLOT_NARROW, NULL};
    static const struct ref_run pair[] = {{0, 1, SLOT_KEY, "key"}, {WORD, 1, SLOT_VALUE, "value"}};
    static struct type_detail details[COUNT_OF(built_in)] = {
        [1] = {.element_runs = &wide, .element_run_count = 1},
        [2] = {.element_runs = &narrow, .element_run_count = 1},
        [3] = {.runs = pair, .run_count = COUNT_OF(pair)},
    };
    for (size_t i = 0; i < COUNT_OF(built_in); i++) {
        details[i].descriptor = &built_in[i];
        details[i].name = built_in[i].name;
        details[i].element_size = built_in[i].tail.element_size;
        type_table[header_type(built_in[i].header)] = type_compile(&details[i]);
    }
    short_types_enter(RIFFLE_BYTES_HEADER_);
    short_types_enter(RIFFLE_REFS_HEADER_);
}

void *types_forbid_cloning(void *object) {
    struct type *type = object ? &type_table[header_type(header_load((ref_t)object))] : NULL;
    if (type && !LOAD(&type->shares_parts, RELAXED)) {
        STORE(&type->shares_parts, true, RELAXED);
    }
    return object;
}

void types_note_use(header_t header) {
    struct type *type = &type_table[header_type(header)];
    if (!LOAD(&type->used, RELAXED)) {
        STORE(&type->used, true, RELAXED);
        STORE(&type->plain, !type->aligned_16 && !type_is_finalized(type), RELAXED);
    }
}

void types_allow_inline(riffle_type *descriptor) {
    const struct type *type = type_of(descriptor->header);
    if (LOAD(&descriptor->bump, RELAXED) != RIFFLE_NO_BUMP_ || type->detail->element_size ||
        !LOAD(&type->plain, RELAXED)) {
        return;
    }
    /* Of this and a heap that is being created, at least one sees the other. */
    if (type->has_narrow && !LOAD(&wide_heaps, SEQ_CST)) {
        STORE(&narrow_is_inline, true, SEQ_CST);
    }
    if (!type->has_narrow || (types_narrow_is_inline() && !LOAD(&wide_heaps, SEQ_CST))) {
        STORE(&descriptor->bump, type->fixed_size, RELEASE);
    }
}

void types_count_wide_heap(int change) {
    FETCH_ADD(&wide_heaps, change, SEQ_CST);
}

bool types_narrow_is_inline(void) {
    return LOAD(&narrow_is_inline, SEQ_CST);
}

const struct ref_run *type_run_at(const struct type *type, size_t offset) {
    const struct type_detail *detail = type->detail;
    bool in_tail = detail->element_size && offset >= detail->tail_offset;
    const struct ref_run *run = in_tail ? detail->element_runs : detail->runs;
    offset = in_tail ? (offset - detail->tail_offset) % detail->element_size : offset;
    for (size_t left = in_tail ? detail->element_run_count : detail->run_count; left;
         left--, run++) {
        if (offset - run->offset < run->count * slot_size(run->kind)) {
            return run;
        }
    }
    return NULL;
}

bool types_know(header_t header) {
    return header_type(header) < LOAD(&type_count, ACQUIRE) && type_of(header)->detail;
}

riffle_type *riffle_type_create(const riffle_layout *layout, riffle_error *error) {
    if (!layout || !layout->name) {
        report_error(error, "a type needs a layout with a name");
        errno = EINVAL;
        return NULL;
    }
    riffle_type model = {
        .name = layout->name,
        .size = layout->size,
        .alignment = layout->alignment,
        .tail = {.offset = layout->size, .element_size = layout->element_size},
    };
    struct draft draft = {.descriptor = &model, .error = error};
    lock_acquire(&types_lock);
    runs_add_map(&draft.fields, layout->map);
    runs_add_map(&draft.element, layout->element_map);
    bool complete =
        draft_add_offsets(&draft, &draft.fields, layout->refs, layout->ref_count, SLOT_WIDE) &&
        draft_add_offsets(&draft, &draft.fields, layout->weak_refs, layout->weak_ref_count,
                          SLOT_WEAK) &&
        draft_add_offsets(&draft, &draft.element, layout->element_refs, layout->element_ref_count,
                          SLOT_WIDE);
    riffle_type *descriptor = draft_adopt(&draft, complete);
    lock_release(&types_lock);
    return descriptor;
}

riffle_type *riffle_type_of(const void *object) {
    return type_of(header_load((ref_t)object))->detail->descriptor;
}

const char *riffle_type_name(const riffle_type *type) {
    return type->name;
}

riffle_type *riffle_bytes_type(void) {
    return &built_in[0];
}

riffle_type *riffle_refs_type(void) {
    return &built_in[1];
}

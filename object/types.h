/* The process's table of types, which every heap shares. A layout never changes once a header
 * carries its index. It holds copies, so that a plugin that described a type may be unloaded. */
#ifndef OBJECT_TYPES_H
#define OBJECT_TYPES_H

#include "base/lock.h"
#include "object/runs.h"
#include "object/slot.h"

/* Each length of a short array of bytes or references is a type. To the collector it is one of a
 * fixed size. To the program it is the array's type, whose detail it shares. */
#define SHORT_TYPES (RIFFLE_SHORT_BYTES_ + RIFFLE_SHORT_REFS_)

/* The header has room for 2^22. The table costs 32 bytes of address space for each. */
#define MAX_TYPES (((size_t)1 << 18) + SHORT_TYPES)

/* After the two kinds of array that inline code allocates. */
#define REFS32_HEADER (UINT64_C(3) << RIFFLE_TYPE_SHIFT_)
#define EPHEMERON_HEADER (UINT64_C(4) << RIFFLE_TYPE_SHIFT_)
#define FIRST_USER_TYPE (RIFFLE_FIRST_SHORT_ + SHORT_TYPES)

/* Its two slots are weak to everybody but the marker, which alone uses the links. */
struct riffle_ephemeron {
    slot_t key, value;
    struct riffle_ephemeron *next, *next_in_bucket;
};

enum shape {
    SHAPE_LEAF,  /* no references */
    SHAPE_MASK,  /* only the wide ones in `ref_mask` */
    SHAPE_LOOSE, /* the same, but loose */
    SHAPE_RUNS   /* those in the detail's runs */
};

struct type_detail {
    riffle_type *descriptor;
    const char *name;
    const struct ref_run *runs, *element_runs; /* by rising offset */
    size_t run_count, element_run_count;
    size_t tail_offset, element_size; /* the second is 0 unless objects end in an array */

    /* These are set later, once, under types_lock. */
    riffle_type *array; /* atomic: the type of an array of these */
    riffle_finalizer_fn *finalizer;
    void *finalizer_argument;
};

struct type {
    uint32_t fixed_size;   /* header, length word, struct and red zone; a multiple of 8 */
    uint32_t element_size; /* 0 unless objects have a length word */
    uint64_t ref_mask;     /* a bit for each of the first 64 words */
    const struct type_detail *detail;
    uint8_t shape;
    bool aligned_16, has_narrow, has_conservative;

    /* Atomic, and set later. */
    bool used;         /* it has had objects */
    bool plain;        /* and another needs only a bump and a header */
    bool finalized;    /* each gets the detail's finalizer */
    bool shares_parts; /* it is a container's, and a shallow copy would be no container */
};

extern struct type type_table[MAX_TYPES];

/* Whether the process has had an object that a loose slot may point into. Relaxed will do, since
 * it is set before any pointer into such an object is stored, and that store is a release. */
extern bool inner_expected;

static inline bool types_have_inner(void) {
    return LOAD(&inner_expected, RELAXED);
}

static inline void types_expect_inner(void) {
    if (UNLIKELY(!types_have_inner())) {
        STORE(&inner_expected, true, RELAXED);
    }
}

/* Atomic. Whether a C++ class has a weak field, which a destructor might then read. */
extern bool weak_members_exist;

/* Atomic. Whether some type has a weak slot that is not a plain address. */
extern bool weak_words_exist;

/* Guards registration. Fork holds it. */
extern struct lock types_lock;

/* The header of a new object of this type, which is registered at the first call. Gives 0 with
 * errno set, and the cause in `error`, if it cannot be. */
header_t types_register(riffle_type *descriptor, riffle_error *error);

/* The type of an array of a registered type that has no flexible array. Gives NULL as above. */
riffle_type *types_array_of(header_t element, riffle_error *error);

/* The type of an array of slots of one kind. Gives NULL as above. */
riffle_type *types_array_of_slots(slot_kind_t kind, riffle_error *error);

/* Gives 0, or EBUSY if the type has had objects, or has another finalizer. */
int types_set_finalizer(header_t header, riffle_finalizer_fn *finalizer, void *argument);

/* Enters the built-in types. Call it before any heap has objects. */
void types_register_arrays(void);

/* Makes riffle_clone refuse the objects of this one's type. Gives its argument, which may be NULL.
 */
void *types_forbid_cloning(void *object);

/* An object of this type has been allocated. */
void types_note_use(header_t header);

/* Lets inline code allocate this type from now on, if it can. Call it once an allocation has
 * succeeded: a type may be registered before there is any heap that could refuse it. */
void types_allow_inline(riffle_type *descriptor);

/* Counts a heap that is too large for narrow references, or with -1 one that no longer is. While
 * there is any, no more types that have them are allowed inline, so that the slow path sees their
 * objects. Those allowed already stay so, because a JIT may have compiled their size in, and their
 * descriptors may have been unloaded. */
void types_count_wide_heap(int change);

/* Whether any such type has been allowed inline. */
bool types_narrow_is_inline(void);

/* Whether a header carries the index of a registered type. */
bool types_know(header_t header);

static inline const struct type *type_of(header_t header) {
    return &type_table[header_type(header)];
}

/* The header, with no flags, of an array of this type and any length. */
static inline header_t header_unshortened(header_t header) {
    size_t index = header_type(header) - RIFFLE_FIRST_SHORT_;
    return index >= SHORT_TYPES          ? header & HEADER_TYPE_MASK
           : index < RIFFLE_SHORT_BYTES_ ? RIFFLE_BYTES_HEADER_
                                         : RIFFLE_REFS_HEADER_;
}

/* The opposite: that of a short array if there is one of this type and length. */
static inline header_t header_shortened(header_t header, size_t length) {
    bool may = header == RIFFLE_BYTES_HEADER_ || header == RIFFLE_REFS_HEADER_;
    header_t shortened = may ? riffle_short_header_(header, length) : 0;
    return shortened ? shortened : header;
}

static inline bool type_is_finalized(const struct type *type) {
    return LOAD(&type->finalized, ACQUIRE);
}

/* The run that holds the slot at `offset` of an object, or NULL. Beyond the struct, the offset is
 * taken within its element. */
const struct ref_run *type_run_at(const struct type *type, size_t offset);

/* The field as RIFFLE_TYPE listed it, or NULL where the slot has no name. */
static inline const char *type_field_name(const struct type *type, size_t offset) {
    const struct ref_run *run = type_run_at(type, offset);
    return run ? run->name : NULL;
}

#endif

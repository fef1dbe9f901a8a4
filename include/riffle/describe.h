/* Private to riffle.h: the type descriptor, and how RIFFLE_TYPE fills it in at compile time. */
#ifndef RIFFLE_DESCRIBE_H
#define RIFFLE_DESCRIBE_H

#include <stddef.h>
#include <stdint.h>

#include "each_field.h"
#include "slots.h"

/* `count` adjacent slots of a kind, or structs of the type `embedded`, from `offset`. */
typedef struct riffle_field_ {
    uint32_t offset, count;
    uint64_t kind;
    const char *name;
    const struct riffle_type *embedded;
} riffle_field_;

typedef struct riffle_type {
    /* The bytes that an allocation takes, and the header word that it writes. The library sets both
     * at the type's first allocation. Until then `bump` is larger than any limit, which sends the
     * allocation to the slow path. It stays so for a type that always needs that path. */
    size_t bump;
    uint64_t header;

    const char *name;
    size_t size, alignment;
    struct {
        size_t offset, element_size; /* element_size is 0 without a flexible array */
        size_t kind, slots;          /* set if an element holds nothing but slots */
        const struct riffle_type *element;
    } tail;
    riffle_field_ fields[65]; /* ends at the first entry whose count is 0 */
} riffle_type;

#define RIFFLE_NO_BUMP_ ((size_t)1 << 62)
#define RIFFLE_MAX_STRUCT_ ((size_t)1 << 31)

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and member names. */
#ifdef __cplusplus
#define RIFFLE_MEMBER_(T, f) (static_cast<T *>(nullptr)->f)
#define RIFFLE_AS_(name, object) (static_cast<riffle_object_of_##name *>(object))
#else
#define RIFFLE_MEMBER_(T, f) (((T *)0)->f)
#define RIFFLE_AS_(name, object) ((riffle_object_of_##name *)(object))
#endif

/* `f` is a member's name, or what RIFFLE_EMBED gives: a name and a type in parentheses. */
#define RIFFLE_FIELD_(T, f) RIFFLE_SECOND_(RIFFLE_PROBE_ f, RIFFLE_SLOT_FIELD_, ~)(T, f)
#define RIFFLE_PROBE_(...) ~, RIFFLE_STRUCT_FIELD_
#define RIFFLE_SECOND_(...) RIFFLE_SECOND_OF_(__VA_ARGS__)
#define RIFFLE_SECOND_OF_(first, second, ...) second
#define RIFFLE_UNWRAP_(...) __VA_ARGS__

#define RIFFLE_SLOT_FIELD_(T, f)                                                                   \
    {offsetof(T, f), RIFFLE_SLOTS_IN_(RIFFLE_MEMBER_(T, f)),                                       \
     RIFFLE_KIND_IN_(RIFFLE_MEMBER_(T, f)), #f, NULL},
#define RIFFLE_STRUCT_FIELD_(T, pair) RIFFLE_STRUCT_FIELD_OF_(T, RIFFLE_UNWRAP_ pair)
#define RIFFLE_STRUCT_FIELD_OF_(...) RIFFLE_STRUCT_FIELD_AS_(__VA_ARGS__)
#define RIFFLE_STRUCT_FIELD_AS_(T, f, type)                                                        \
    {offsetof(T, f), RIFFLE_SLOTS_IN_(RIFFLE_MEMBER_(T, f)),                                       \
     RIFFLE_REQUIRE_(RIFFLE_IS_OF_(RIFFLE_MEMBER_(T, f), riffle_object_of_##type), EMBED), #f,     \
     &(type)},

#define RIFFLE_TAIL_(T, f, kind, slots, element)                                                   \
    { offsetof(T, f), sizeof(RIFFLE_MEMBER_(T, f)[0]), kind, slots, element }
#define RIFFLE_NO_TAIL_                                                                            \
    { 0, 0, 0, 0, NULL }
#define RIFFLE_BYTES_TAIL_(T, f) RIFFLE_TAIL_(T, f, 0, 0, NULL)
#define RIFFLE_REFS_TAIL_(T, f)                                                                    \
    RIFFLE_TAIL_(T, f, RIFFLE_KIND_IN_(RIFFLE_MEMBER_(T, f)[0]),                                   \
                 RIFFLE_SLOTS_IN_(RIFFLE_MEMBER_(T, f)[0]), NULL)
#define RIFFLE_STRUCTS_TAIL_(T, f, element) RIFFLE_TAIL_(T, f, 0, 0, &(element))

#define RIFFLE_QUOTE_(T) RIFFLE_QUOTE_NOW_(T)
#define RIFFLE_QUOTE_NOW_(T) #T
#define RIFFLE_REMEMBER_(name, T) typedef T riffle_object_of_##name __attribute__((unused))

#define RIFFLE_DESCRIBE_(name, tail, ...)                                                          \
    riffle_type name = {RIFFLE_NO_BUMP_,                                                           \
                        0,                                                                         \
                        RIFFLE_QUOTE_(RIFFLE_FIRST_(__VA_ARGS__)),                                 \
                        sizeof(RIFFLE_FIRST_(__VA_ARGS__)),                                        \
                        __alignof__(RIFFLE_FIRST_(__VA_ARGS__)),                                   \
                        tail,                                                                      \
                        {RIFFLE_EACH_(RIFFLE_FIELD_, __VA_ARGS__){0, 0, 0, NULL, NULL}}};          \
    RIFFLE_ASSERT_(__alignof__(RIFFLE_FIRST_(__VA_ARGS__)) <= 16,                                  \
                   "RIFFLE_TYPE: an object may be aligned to at most 16");                         \
    RIFFLE_ASSERT_(sizeof(RIFFLE_FIRST_(__VA_ARGS__)) <= RIFFLE_MAX_STRUCT_,                       \
                   "RIFFLE_TYPE: a struct may take at most 2 GB; use an array");                   \
    RIFFLE_REMEMBER_(name, RIFFLE_FIRST_(__VA_ARGS__))
/* NOLINTEND(bugprone-macro-parentheses) */

#endif

/* Scheme's values. Each is a tagged word, whose low three bits say what it is:
 *
 *     ...1   an integer of 63 bits
 *     .010   a pair
 *     .100   a symbol
 *     .000   any other object; a string is a byte array with a terminator
 *     .110   a constant, or the address of a struct builtin: both lie outside the heap
 *
 * NONE is no value at all. */
#ifndef SCHEME_VALUE_H
#define SCHEME_VALUE_H

#include <riffle.h>

typedef uint64_t value;
typedef RIFFLE_TAGGED(1, 0) value_slot; /* an even word may be a reference */

enum { TAG_PAIR = 2, TAG_SYMBOL = 4, TAG_STATIC = 6, TAG_MASK = 7 };
enum { NONE = 0, NIL = 0x06, FALSE = 0x0e, TRUE = 0x16, UNSPECIFIED = 0x1e };

struct pair {
    value_slot car, cdr;
};
RIFFLE_DECLARE_TYPE(pair_type, struct pair);

struct closure {
    value_slot name, parameters, body, scope;
};
RIFFLE_DECLARE_TYPE(closure_type, struct closure);

struct vector {
    __extension__ value_slot items[0];
};
RIFFLE_DECLARE_TYPE(vector_type, struct vector);

/* A primitive or a special form. Both get the addresses of slots on the value stack, which stay
 * current. */
struct builtin {
    const char *name;
    int min, max; /* how many operands */
    /* An omitted operand is NONE. If `max` is MANY, all of them come as a list in arg[0]. */
    value (*primitive)(value *arg);
    /* Gives the result; or NONE, having left in the two slots what to evaluate as a tail call. */
    value (*form)(value *operands, value *scope);
};
enum { MANY = -1 };

static inline void *value_address(value x) {
    return (void *)(x & ~(value)TAG_MASK);
}

static inline bool value_is_pair(value x) {
    return (x & TAG_MASK) == TAG_PAIR;
}

static inline bool value_is_symbol(value x) {
    return (x & TAG_MASK) == TAG_SYMBOL;
}

static inline bool value_is(value x, const riffle_type *type) {
    return (x & TAG_MASK) == 0 && riffle_type_of(value_address(x)) == type;
}

static inline bool value_is_integer(value x) {
    return x & 1;
}

static inline const struct builtin *value_as_builtin(value x) {
    return (x & TAG_MASK) == TAG_STATIC && x > UNSPECIFIED ? value_address(x) : NULL;
}

static inline value boolean_new(bool truth) {
    return truth ? TRUE : FALSE;
}

/* These check what they are given, and raise an error. None is a safepoint unless it does. */
void *value_expect(value x, bool fits, const char *noun);
value integer_new(long n);
long integer_get(value x);
char *string_get(value x);
struct pair *pair_get(value x);
value pair_car(value pair);
value pair_cdr(value pair);
void pair_set_cdr(value pair, value cdr);

/* Passes on what an allocation gave, or raises an error if that is NULL. */
void *allocation_check(void *object);

/* The rest are safepoints. `text` must lie outside the heap. */
value pair_new(value car, value cdr);
value string_new(const char *text);
value vector_from_list(value list);

/* Adds `item` to the list whose first and last pairs are in two slots of a frame, NIL at first. */
void list_append(value *first, value *last, value item);

enum { LIST_DOTTED = -1, LIST_CIRCULAR = -2 };
long list_measure(value list); /* the length, or one of the above */
long list_length(value list);  /* the length, or an error */

#endif

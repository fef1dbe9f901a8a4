/* The part of riffle.h that is a ready-made tagged word, for data like JSON's. A value is null, a
 * boolean, an integer, a double or a reference, and takes 8 bytes. Zeroed memory is null. */
#ifndef RIFFLE_VALUE_H
#define RIFFLE_VALUE_H

/* A value in a local or an argument. Equal bits are the same value. */
typedef struct riffle_value {
    uint64_t bits;
} riffle_value;

/* The scheme of these values, for the calls that take a mask and a match. */
#define RIFFLE_VALUE_MASK UINT64_C(0xffff800000000007)
#define RIFFLE_VALUE_MATCH UINT64_C(0)

/* A value in an object or a root. List it in RIFFLE_TYPE like any other slot. */
typedef RIFFLE_TAGGED(RIFFLE_VALUE_MASK, RIFFLE_VALUE_MATCH) riffle_value_slot;

#define riffle_load_value(slot) riffle_value_of_bits(riffle_load_word(slot))
#define riffle_store_value(slot, value) riffle_store_word(slot, (value).bits)
#define riffle_cas_value(slot, expected, desired)                                                  \
    riffle_cas_word(slot, (expected).bits, (desired).bits)

typedef enum riffle_value_kind {
    RIFFLE_VALUE_NULL,
    RIFFLE_VALUE_BOOLEAN,
    RIFFLE_VALUE_INTEGER,
    RIFFLE_VALUE_DOUBLE,
    RIFFLE_VALUE_REFERENCE
} riffle_value_kind;

/* An integer outside these limits becomes the nearest double. */
#define RIFFLE_VALUE_MAX_INTEGER ((INT64_C(1) << 50) - 1)
#define RIFFLE_VALUE_MIN_INTEGER (-RIFFLE_VALUE_MAX_INTEGER - 1)

/* A reference is its address, and the booleans are 2 and 6. A double is its bits plus an offset
 * that lifts it above every address. The integers are above every double. */
#define RIFFLE_DOUBLE_OFFSET_ (UINT64_C(1) << 49)
#define RIFFLE_INTEGER_TAG_ UINT64_C(0xfff8000000000000)
#define RIFFLE_ONLY_NAN_ UINT64_C(0x7ff8000000000000)

static inline riffle_value riffle_value_of_bits(uint64_t bits) {
    riffle_value value = {bits};
    return value;
}

static inline riffle_value riffle_value_null(void) {
    return riffle_value_of_bits(0);
}

static inline riffle_value riffle_value_of_boolean(bool truth) {
    return riffle_value_of_bits(truth ? 6 : 2);
}

/* Every NaN becomes the same NaN. */
static inline riffle_value riffle_value_of_double(double number) {
    uint64_t bits = 0;
    __builtin_memcpy(&bits, &number, sizeof bits);
    bool is_nan = bits << 1 > UINT64_C(0xffe0000000000000);
    return riffle_value_of_bits((is_nan ? RIFFLE_ONLY_NAN_ : bits) + RIFFLE_DOUBLE_OFFSET_);
}

static inline riffle_value riffle_value_of_integer(int64_t number) {
    return number < RIFFLE_VALUE_MIN_INTEGER || number > RIFFLE_VALUE_MAX_INTEGER
               ? riffle_value_of_double(RIFFLE_CONVERT_(double, number))
               : riffle_value_of_bits(RIFFLE_CONVERT_(uint64_t, number) | RIFFLE_INTEGER_TAG_);
}

/* `object` is an object of the heap, or NULL, which gives null. */
static inline riffle_value riffle_value_of_reference(const void *object) {
    return riffle_value_of_bits(RIFFLE_CAST_(uintptr_t, object));
}

static inline riffle_value_kind riffle_value_kind_of(riffle_value value) {
    if (value.bits >= RIFFLE_DOUBLE_OFFSET_) {
        return value.bits >= RIFFLE_INTEGER_TAG_ ? RIFFLE_VALUE_INTEGER : RIFFLE_VALUE_DOUBLE;
    }
    if (value.bits & 7) {
        return RIFFLE_VALUE_BOOLEAN;
    }
    return value.bits ? RIFFLE_VALUE_REFERENCE : RIFFLE_VALUE_NULL;
}

/* Each of these gives false, 0 or NULL for a value of another kind, except that an integer is given
 * as a double too. */
static inline bool riffle_value_boolean(riffle_value value) {
    return value.bits == 6;
}

static inline int64_t riffle_value_integer(riffle_value value) {
    return value.bits >= RIFFLE_INTEGER_TAG_ ? RIFFLE_CONVERT_(int64_t, value.bits << 13) >> 13 : 0;
}

static inline double riffle_value_double(riffle_value value) {
    double number = RIFFLE_CONVERT_(double, riffle_value_integer(value));
    if (riffle_value_kind_of(value) == RIFFLE_VALUE_DOUBLE) {
        uint64_t bits = value.bits - RIFFLE_DOUBLE_OFFSET_;
        __builtin_memcpy(&number, &bits, sizeof number);
    }
    return number;
}

static inline void *riffle_value_reference(riffle_value value) {
    return RIFFLE_CAST_(void *, value.bits &RIFFLE_VALUE_MASK ? 0 : value.bits);
}

#endif

/* An interpreter whose values are a union beside a tag, as Lua's are. It has strings, tables, weak
 * references and coroutines, whose stacks are arrays in the heap. It runs random instructions, and
 * folds what it reads into a digest that no address affects. */
#include <riffle/containers.h>
#include <string.h>

#include "tests/support/fixture.h"

enum tag_of_value { NIL, INTEGER, NUMBER, ADDRESS, STRING, TABLE, WEAK, COROUTINE };

union payload {
    int64_t integer;
    double number;
    void *pointer;
    RIFFLE_CONSERVATIVE_WORD word;
};

/* An ADDRESS is an integer that equals some object's address, and `proof` is its hash. */
struct value {
    union payload as;
    char tag;
    uint32_t proof;
};
static RIFFLE_TYPE(value_type, struct value, as.word);

static struct value value_load(const struct value *slot) {
    return (struct value){
        {.integer = (int64_t)riffle_load_word(&slot->as.word)}, slot->tag, slot->proof};
}

static void value_store(struct value *slot, struct value value) {
    riffle_store_word(&slot->as.word, (uint64_t)value.as.integer);
    slot->tag = value.tag;
    slot->proof = value.proof;
}

/* A table, or a coroutine's stack. */
struct vector {
    RIFFLE_REF(struct value) values;
    uint64_t state; /* of a coroutine: where its instructions come from */
};
static RIFFLE_TYPE(vector_type, struct vector, values);

struct weak {
    RIFFLE_WEAK_REF(char) target;
    RIFFLE_REF(char) keeper; /* NULL, or the same */
};
static RIFFLE_TYPE(weak_type, struct weak, target, keeper);

enum { GLOBALS = 16, MAX_VALUES = 40, MAX_NESTING = 4 };
static struct value globals[GLOBALS];
static uint64_t digest;

static struct value object_value(enum tag_of_value tag, void *object) {
    REQUIRE(object);
    return (struct value){.as.pointer = object, .tag = (char)tag};
}

static struct value vector_new(enum tag_of_value tag, uint64_t state) {
    struct vector *vector = RIFFLE_NEW(vector_type);
    riffle_store(&vector->values, RIFFLE_NEW_STRUCTS(value_type, 0));
    vector->state = state;
    return object_value(tag, vector);
}

static size_t vector_length(const struct vector *vector) {
    return riffle_length(riffle_load(&vector->values));
}

static struct value *vector_resize(struct vector *vector, size_t length) {
    struct value *values = riffle_grow(riffle_load(&vector->values), length);
    REQUIRE(values);
    riffle_store(&vector->values, values);
    return values;
}

static void push(struct vector *vector, struct value value) {
    size_t length = vector_length(vector) % MAX_VALUES;
    value_store(&vector_resize(vector, length + 1)[length], value);
}

static struct value pop(struct vector *vector) {
    size_t length = vector_length(vector);
    if (!length) {
        return (struct value){.tag = NIL};
    }
    struct value value = value_load(&riffle_load(&vector->values)[length - 1]);
    (void)vector_resize(vector, length - 1);
    return value;
}

static uint64_t string_digest(const char *text) {
    REQUIRE(text[0] == 's' && strlen(text) + 1 == riffle_length(text));
    uint64_t sum = 0;
    for (; *text; text++) {
        sum = bits_mix(sum + (unsigned char)*text);
    }
    return sum;
}

static uint64_t weak_digest(const struct weak *weak) {
    const char *target = riffle_load(&weak->target);
    uint64_t sum = target ? string_digest(target) : 0;
    REQUIRE(!riffle_load(&weak->keeper) || riffle_load(&weak->keeper) == target);
    return riffle_load(&weak->keeper) ? sum : 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): to the depth given */
static uint64_t value_digest(struct value value, unsigned depth) {
    switch (value.tag) {
    case ADDRESS:
        REQUIRE(value.proof == (uint32_t)bits_mix((uint64_t)value.as.integer));
        return ADDRESS;
    case STRING:
        return string_digest(value.as.pointer);
    case WEAK:
        return weak_digest(value.as.pointer);
    case TABLE:
    case COROUTINE: {
        uint64_t sum = vector_length(value.as.pointer);
        const struct value *values = riffle_load(&((struct vector *)value.as.pointer)->values);
        for (size_t i = 0; depth && i < riffle_length(values); i++) {
            sum = bits_mix(sum + value_digest(value_load(&values[i]), depth - 1));
        }
        return sum;
    }
    default:
        return (uint64_t)value.as.integer;
    }
}

static struct value value_new(uint64_t r) {
    enum tag_of_value tag = (enum tag_of_value)(r % (COROUTINE + 1));
    if (tag >= TABLE && tag != WEAK) {
        return vector_new(tag, r);
    }
    if (tag <= NUMBER) {
        return tag == NUMBER ? (struct value){.as.number = (double)r / 3, .tag = NUMBER}
                             : (struct value){.as.integer = (int64_t)bits_mix(r), .tag = INTEGER};
    }
    char *text = riffle_asprintf("s%0*d", (int)(r >> 8 & 63), (int)(r >> 16 & 0xffff));
    if (tag == ADDRESS) {
        uint64_t address = (uintptr_t)text + (r >> 8 & 1) * 4096;
        return (struct value){{.integer = (int64_t)address}, ADDRESS, (uint32_t)bits_mix(address)};
    }
    if (tag == STRING) {
        return object_value(STRING, text);
    }
    struct weak *weak = RIFFLE_NEW(weak_type);
    riffle_store(&weak->target, text);
    riffle_store(&weak->keeper, r >> 8 & 1 ? text : NULL);
    return object_value(WEAK, weak);
}

/* Runs a coroutine for some steps, after which it yields. */
/* NOLINTNEXTLINE(misc-no-recursion): to MAX_NESTING */
static void resume(struct vector *self, unsigned steps, unsigned nesting) {
    while (steps--) {
        uint64_t r = random_below(&self->state, UINT64_MAX);
        struct value *global = &globals[(r >> 8) % GLOBALS];
        struct value held = value_load(global);
        bool is_vector = held.tag == TABLE || held.tag == COROUTINE;
        if (r % 8 < 3) {
            push(self, value_new(r >> 12));
        } else if (r % 8 == 3) {
            value_store(global, pop(self));
        } else if (r % 8 == 4) {
            push(self, is_vector && r >> 12 & 1 ? pop(held.as.pointer) : held);
        } else if (r % 8 == 5 && is_vector) {
            push(held.as.pointer, pop(self));
        } else if (r % 8 == 6 && held.tag == COROUTINE && nesting < MAX_NESTING) {
            resume(held.as.pointer, 10, nesting + 1);
        } else {
            digest = bits_mix(digest + value_digest(held, 2));
        }
    }
}

static riffle_heap *machine_open(const char *options) {
    riffle_heap *heap = heap_new("%s", options);
    memset(globals, 0, sizeof globals);
    for (size_t i = 0; i < GLOBALS; i++) {
        assert_int_equal(riffle_root_add(heap, &globals[i].as.word, 1), 0);
    }
    digest = 0;
    return heap;
}

static uint64_t program_run(const char *options, unsigned steps, uint64_t least_cycles) {
    riffle_heap *heap = machine_open(options);
    struct vector *first = vector_new(COROUTINE, test_seed()).as.pointer;
    for (unsigned part = 0; part < 20; part++) {
        resume(first, steps / 20, 0);
        if (least_cycles) {
            uint64_t before = riffle_stat(heap, RIFFLE_STAT_CONCURRENT_CYCLES);
            garbage_make(32 * KB);
            AWAIT(riffle_stat(heap, RIFFLE_STAT_CONCURRENT_CYCLES) > before);
        }
    }
    assert_true(riffle_stat(heap, RIFFLE_STAT_CONCURRENT_CYCLES) >= least_cycles);
    assert_true(!least_cycles || riffle_stat(heap, RIFFLE_STAT_EVACUATED_BYTES) > 0);
    assert_int_equal(riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES), 0);
    riffle_heap_destroy(heap);
    return digest;
}

static void the_results_do_not_depend_on_the_collector(void **state) {
    (void)state;
    unsigned many = SANITIZED ? 40000 : 600000;
    unsigned few = SANITIZED ? 2000 : 6000;
    assert_int_equal(program_run("heuristics=aggressive,verify=on", many, 20),
                     program_run("", many, 0));
    assert_int_equal(program_run("max_heap=32m,check=on", few, 20), program_run("", few, 0));
}

static NEVER_INLINE void coroutines_make(size_t count) {
    struct value all = vector_new(TABLE, 0);
    value_store(&globals[0], all);
    for (size_t i = 0; i < count; i++) {
        struct value coroutine = vector_new(COROUTINE, i);
        push(coroutine.as.pointer, value_new(STRING));
        push(coroutine.as.pointer, coroutine);
        value_store(&vector_resize(all.as.pointer, count)[i], coroutine);
    }
}

static void dead_coroutines_give_their_memory_back(void **state) {
    (void)state;
    size_t count = SANITIZED ? 500 : 100000; /* with red zones, each riffle_grow copies */
    riffle_heap *heap = machine_open("");
    coroutines_make(count);
    collect_detached(heap, RIFFLE_COLLECT_CONCURRENT);
    assert_true(riffle_stat(heap, RIFFLE_STAT_LIVE_BYTES) > 100 * count);
    value_store(&globals[0], (struct value){.tag = NIL});
    riffle_detach();
    riffle_trim(heap);
    assert_int_equal(riffle_stat(heap, RIFFLE_STAT_LIVE_BYTES), 0);
    assert_int_equal(riffle_stat(heap, RIFFLE_STAT_COMMITTED_BYTES), 0);
    riffle_heap_destroy(heap);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_results_do_not_depend_on_the_collector),
        cmocka_unit_test(dead_coroutines_give_their_memory_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

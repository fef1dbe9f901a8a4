/* slots: what each kind of slot costs as the element of a coroutine's stack.
 *
 * It times a push and a pop on an array in the heap, where every other value is a reference. Then
 * it fills a million slots with references to small objects, and times a whole-heap cycle. A
 * registered value stack stands beside them. */
#include "probes/probe.h"

enum { DEPTH = 64, SLOTS = 1000000, CYCLES = 5 };

typedef RIFFLE_REF(void) wide_slot;
typedef RIFFLE_TAGGED(1, 0) tagged_slot;

#define LOAD_WIDE(slot) ((uintptr_t)riffle_load(slot))
#define STORE_WIDE(slot, word) riffle_store(slot, (void *)(word))
#define LOAD_PLAIN(slot) (*(volatile uint64_t *)(slot))
#define STORE_PLAIN(slot, word) (LOAD_PLAIN(slot) = (word))

static void cycles_report(const char *name) {
    riffle_collect(mem_heap(), RIFFLE_COLLECT_CONCURRENT);
    double before = system_cpu_seconds();
    for (int i = 0; i < CYCLES; i++) {
        riffle_collect(mem_heap(), RIFFLE_COLLECT_CONCURRENT);
    }
    report_add(name, (system_cpu_seconds() - before) * 1e9 / CYCLES / SLOTS);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names. */
#define MEASURE(name, T, load, store)                                                              \
    static __attribute__((noinline)) uint64_t name##_measure(T *stack, uint32_t rounds) {          \
        const uint64_t words[] = {(uintptr_t)mem_new_bytes(8), 1};                                 \
        uint64_t sum = 0;                                                                          \
        riffle_collect(mem_heap(), RIFFLE_COLLECT_CONCURRENT);                                     \
        uint64_t start = system_now_ns();                                                          \
        for (uint32_t round = 0; round < rounds; round++) {                                        \
            for (int i = 0; i < DEPTH; i++) {                                                      \
                store(&stack[i], words[i % 2]);                                                    \
            }                                                                                      \
            for (int i = DEPTH; i-- > 0;) {                                                        \
                sum += load(&stack[i]) & 1;                                                        \
            }                                                                                      \
        }                                                                                          \
        report_add(#name "_push_ns", system_seconds_since(start) * 1e9 / rounds / DEPTH);          \
        for (int i = 0; i < SLOTS; i++) {                                                          \
            store(&stack[i], (uintptr_t)mem_new_bytes(8));                                         \
        }                                                                                          \
        cycles_report(#name "_trace_ns");                                                          \
        for (int i = 0; i < SLOTS; i++) {                                                          \
            store(&stack[i], 0);                                                                   \
        }                                                                                          \
        return sum;                                                                                \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

MEASURE(wide, wide_slot, LOAD_WIDE, STORE_WIDE)
MEASURE(tagged, tagged_slot, riffle_load_word, riffle_store_word)
MEASURE(conservative, RIFFLE_CONSERVATIVE_WORD, riffle_load_word, riffle_store_word)
MEASURE(registered, uint64_t, LOAD_PLAIN, STORE_PLAIN)

static uint64_t slots_run(const struct config *config) {
    static uint64_t values[SLOTS];
    uint64_t *top = values + SLOTS;
    uint32_t rounds = config_operations(config, 2e6);
    uint64_t sum = wide_measure(mem_new_refs(SLOTS), rounds);
    sum += tagged_measure(mem_checked(RIFFLE_NEW_WORDS(tagged_slot, SLOTS)), rounds);
    sum += conservative_measure(mem_checked(RIFFLE_NEW_WORDS(RIFFLE_CONSERVATIVE_WORD, SLOTS)),
                                rounds);
    riffle_value_stack stack;
    riffle_frame_push_tagged_stack(&stack, values, &top, 1, 0);
    sum += registered_measure(values, rounds);
    riffle_frame_pop(&stack.frame);
    return sum - (uint64_t)4 * rounds * (DEPTH / 2);
}

const struct workload slots_probe = {"slots", 256, 1, slots_run};

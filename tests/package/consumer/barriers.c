/* Many integers and doubles stay in registers across barriers and polls that take their slow paths,
 * while everything moves. Built without optimisation, the frames must stay small. */
#include <riffle.h>

struct ring {
    RIFFLE_REF(struct ring) next;
    RIFFLE_TAGGED(1, 0) tagged;
    RIFFLE_CONSERVATIVE_WORD any;
};
static RIFFLE_TYPE(ring_type, struct ring, next, tagged, any);

#define MIX()                                                                                      \
    (a += b ^ 1, b += c >> 1, c += d * 3, d += e ^ 5, e += f >> 2, f += g * 7, g += h ^ 9,         \
     h += a >> 3, x = x * 0.5 + (double)(a & 255), y = y * 0.25 + x)

#define CHURN(name, first, second, third, fourth)                                                  \
    static __attribute__((noinline)) uint64_t name(struct ring *ring, uint64_t a) {                \
        uint64_t b = 2, c = 3, d = 5, e = 7, f = 11, g = 13, h = 17;                               \
        double x = 1, y = 2;                                                                       \
        for (int i = 0; i < 20000; i++) {                                                          \
            (MIX(), first), (MIX(), second), (MIX(), third), (MIX(), fourth);                      \
        }                                                                                          \
        return a + b + c + d + e + f + g + h + (uint64_t)y;                                        \
    }

CHURN(churn_plainly, (void)ring, (void)0, (void)0, (void)0)
CHURN(churn_with_barriers, ring = riffle_load(&ring->next),
      riffle_store_word(&ring->tagged, (uintptr_t)ring),
      riffle_store_word(&ring->any, riffle_load_word(&ring->tagged) & 1), riffle_poll())

static struct ring *ring_new(void) {
    struct ring *first = RIFFLE_NEW(ring_type);
    riffle_store(&first->next, first);
    for (int i = 0; i < 2000; i++) {
        struct ring *added = RIFFLE_NEW(ring_type);
        riffle_store(&added->next, riffle_load(&first->next));
        riffle_store(&first->next, added);
    }
    return first;
}

int main(void) {
    riffle_heap *heap = riffle_heap_create("max_heap=16m,heuristics=aggressive", NULL);
    if (!heap || riffle_attach(heap) != 0) {
        return 2;
    }
    struct ring *ring = ring_new();
    for (uint64_t seed = 0; riffle_stat(heap, RIFFLE_STAT_CONCURRENT_CYCLES) < 100; seed++) {
        if (churn_with_barriers(ring, seed) != churn_plainly(ring, seed)) {
            return 1;
        }
    }
    bool moved = riffle_stat(heap, RIFFLE_STAT_EVACUATED_BYTES) > 0;
    riffle_heap_destroy(heap);
    return !moved;
}

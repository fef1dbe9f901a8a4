/* A correct program that gives the tools every chance of a false report. Threads share immutable
 * items through the barriers alone, while the items move and their memory is reused. It ends with
 * malloc memory that only the heap points to. usage: correct OPTIONS ROUNDS [destroy] */
#include <pthread.h>
#include <riffle.h>
#include <string.h>

#include "../require.h"

#define THREADS 3
#define SLOTS 256

struct item {
    RIFFLE_REF(struct item) older;
    RIFFLE_REF(char) bytes;
    void *outside;
    char mark;
};
static RIFFLE_TYPE(item_type, struct item, older, bytes);
typedef RIFFLE_REF(struct item) item_slot;

static riffle_heap *heap;
static RIFFLE_REF(item_slot) shared;
static long rounds;

static struct item *item_new(unsigned random) {
    size_t length = 1 + (random % 512 ? random % 300 : 20000 + random % 90001);
    char *bytes = riffle_new_bytes(length);
    struct item *item = RIFFLE_NEW(item_type);
    REQUIRE(bytes && item);
    item->mark = (char)random;
    riffle_store(&item->bytes, memset(bytes, item->mark, length));
    return item;
}

static void item_check(struct item *item) {
    for (; item; item = riffle_load(&item->older)) {
        const char *bytes = riffle_load(&item->bytes);
        REQUIRE(bytes[0] == item->mark && bytes[riffle_length(bytes) - 1] == item->mark);
    }
}

static void round_play(unsigned random) {
    item_slot *slots = riffle_load(&shared);
    item_slot *to = &slots[random % (SLOTS - 4)];
    item_slot *from = &slots[(random >> 8) % (SLOTS - 4)];
    struct item *item = item_new(random >> 3);
    item_check(riffle_load(from));
    switch (random >> 20 & 7) {
    case 0:
        item_check(riffle_exchange(to, item));
        break;
    case 1:
        (void)riffle_cas(to, riffle_load(to), item);
        break;
    case 2:
        riffle_copy_refs(to, from, 4);
        break;
    case 3:
        riffle_fill_refs(to, item, 2);
        break;
    case 4:
        riffle_store(&item->older, item_new(random >> 5));
        riffle_store(to, riffle_clone(item));
        break;
    case 5:
        item_check(RIFFLE_BLOCKING(item));
        break;
    default:
        riffle_store(to, item);
    }
}

static void *player_run(void *seed) {
    REQUIRE(riffle_attach(heap) == 0);
    uint64_t random = (uintptr_t)seed;
    for (long i = 1; i <= rounds; i++) {
        random = random * 6364136223846793005U + 1;
        round_play((unsigned)(random >> 32));
        if (i % 100 == 0) { /* leaves the rest of its buffer to another thread */
            riffle_detach();
            REQUIRE(riffle_attach(heap) == 0);
        }
        if (i % (rounds / 4) == 0) {
            riffle_collect(heap, random >> 63 ? RIFFLE_COLLECT_FULL : RIFFLE_COLLECT_CONCURRENT);
        }
    }
    riffle_detach();
    return NULL;
}

static __attribute__((noinline)) void outside_memory_keep(void) {
    item_slot *slots = riffle_load(&shared);
    for (size_t i = 0; i < SLOTS; i++) {
        struct item *item = item_new((unsigned)i);
        item->outside = malloc(10);
        riffle_store(&slots[i], item);
    }
    static item_slot roots[16];
    for (size_t i = 0; i < sizeof roots / sizeof *roots; i++) {
        REQUIRE(riffle_root_add(heap, &roots[i], 1) == 0);
    }
    riffle_pin(item_new(1));
    REQUIRE(riffle_handle_new(malloc(10)));
}

int main(int argc, char **argv) {
    REQUIRE(argc >= 3);
    rounds = strtol(argv[2], NULL, 10);
    heap = riffle_heap_create(argv[1], NULL);
    REQUIRE(heap && riffle_attach(heap) == 0 && riffle_root_add(heap, &shared, 1) == 0);
    riffle_store(&shared, riffle_new_refs(SLOTS));
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++) {
        REQUIRE(pthread_create(&threads[i], NULL, player_run, (void *)i) == 0);
    }
    for (size_t i = 0; i < THREADS; i++) {
        REQUIRE(pthread_join(threads[i], NULL) == 0); /* as a straggler */
    }
    riffle_trim(heap);
    if (argc > 3) {
        riffle_heap_destroy(heap);
    } else {
        outside_memory_keep();
    }
    return 0;
}

/* Mistakes that a tool must still report. usage: faulty OPTIONS MISTAKE
 * Each prints "ready" just before it is made. */
#include <pthread.h>
#include <riffle.h>
#include <string.h>

#include "../require.h"

struct small {
    char bytes[5];
};
static RIFFLE_TYPE(small_type, struct small);

static riffle_heap *heap;
static RIFFLE_REF(char) root;
static uintptr_t disguised; /* the object's first address, in a form that does not pin it */

static __attribute__((noinline)) void root_fill(size_t size) {
    REQUIRE(riffle_attach(heap) == 0 && riffle_new_bytes(1000));
    char *object = size == sizeof(struct small) ? riffle_new(&small_type) : riffle_new_bytes(size);
    riffle_store(&root, object);
    disguised = ~(uintptr_t)object;
    REQUIRE(riffle_new_bytes(size));
    riffle_detach();
}

static void overrun(size_t size, bool moved, riffle_collection kind) {
    root_fill(size);
    if (moved) {
        riffle_collect(heap, kind);
    }
    REQUIRE(riffle_attach(heap) == 0);
    volatile char *object = riffle_load(&root);
    REQUIRE(!moved || ~(uintptr_t)object != disguised);
    object[size - 1] = 1;
    (void)fputs("ready\n", stderr);
    object[size] = 1;
    riffle_detach();
}

static void *race_run(void *object) {
    ++*(volatile char *)object;
    return NULL;
}

static void race(void) {
    REQUIRE(riffle_attach(heap) == 0);
    char *object = riffle_new_bytes(8);
    pthread_t thread;
    (void)fputs("ready\n", stderr);
    REQUIRE(pthread_create(&thread, NULL, race_run, object) == 0);
    RIFFLE_BLOCKING(nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL));
    race_run(object);
    REQUIRE(RIFFLE_BLOCKING(pthread_join(thread, NULL)) == 0);
}

/* The collector reads the same word first. */
static void use_unset_local(void) {
    volatile int unset[4];
    REQUIRE(riffle_attach(heap) == 0);
    riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
    (void)fputs("ready\n", stderr);
    if (unset[1] == 1) { /* NOLINT(clang-analyzer-core.UndefinedBinaryOperatorResult) */
        (void)fputs("one\n", stderr);
    }
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    heap = riffle_heap_create(argv[1], NULL);
    REQUIRE(heap && riffle_attach(heap) == 0 && riffle_root_add(heap, &root, 1) == 0);
    riffle_detach();
    if (strcmp(argv[2], "race") == 0) {
        race();
    } else if (strcmp(argv[2], "unset") == 0) {
        use_unset_local();
    } else { /* a size, and then "c" or "f" to move the object by a cycle or a full collection */
        char *move = NULL;
        size_t size = strtoul(argv[2], &move, 10);
        overrun(size, *move, *move == 'f' ? RIFFLE_COLLECT_FULL : RIFFLE_COLLECT_CONCURRENT);
    }
    riffle_heap_destroy(heap);
    return 0;
}

/* The program that the readers look at. usage: subject SCENE, with its options in the environment.
 * It never destroys its heap, so whatever is due at the end must come from exit. */
#include <inttypes.h>
#include <riffle.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition) ((condition) ? (void)0 : fail(#condition))
#define SITE static __attribute__((noinline))

/* Ends in a byte that is not UTF-8. readers.py has both. */
#define HOSTILE_TYPE "a\"b\\c\n</x>]caf\xc3\xa9\xf0\x9f\x99\x82\xff"
#define HOSTILE_THREAD "t\"\\\n\xc3\xa9\xff"

enum { MB = 1 << 20, SESSIONS = 1000, PAYLOAD = 1000, WORKERS = 2 };

struct session {
    RIFFLE_REF(struct session) older;
    RIFFLE_REF(void) payload;
};
static RIFFLE_TYPE(session_type, struct session, older, payload);

struct registry {
    long count;
    RIFFLE_REF(struct session) forgotten;
    RIFFLE_REF(void) shelves[3];
};
static RIFFLE_TYPE(registry_type, struct registry, forgotten, shelves);

struct entry {
    long hash;
    RIFFLE_REF32(void) key;
    RIFFLE_WEAK_REF(struct session) watched;
};
static RIFFLE_TYPE(entry_type, struct entry, key, watched);

struct table {
    long size;
    struct entry entries[];
};
static RIFFLE_TYPE_WITH_STRUCTS(table_type, entries, entry_type, struct table);

struct mixture {
    riffle_value_slot value, number;
    RIFFLE_INNER_REF(char) inner;
};
static RIFFLE_TYPE(mixture_type, struct mixture, value, number, inner);

static riffle_heap *heap;
static RIFFLE_REF(void) the_shelf[4];
static RIFFLE_REF(struct registry) the_registry;

static _Noreturn void fail(const char *condition) {
    (void)fprintf(stderr, "subject: expected %s\n", condition);
    abort();
}

/* Also attaches the thread. */
static void registry_create(void) {
    REQUIRE(riffle_attach(heap) == 0 && riffle_root_add(heap, &the_registry, 1) == 0);
    riffle_store(&the_registry, RIFFLE_NEW(registry_type));
}

/* Gives false once the heap is full. */
SITE bool leaking_site(void) {
    struct session *session = RIFFLE_NEW(session_type);
    void *payload = session ? riffle_new_bytes(PAYLOAD) : NULL;
    if (payload) {
        struct registry *registry = riffle_load(&the_registry);
        riffle_store(&session->payload, payload);
        riffle_store(&session->older, riffle_load(&registry->forgotten));
        riffle_store(&registry->forgotten, session);
    }
    return payload != NULL;
}

/* With their headers, 9 * 32 bytes for each 96 of the other. */
SITE void hot_site(void) {
    for (int i = 0; i < 9; i++) {
        REQUIRE(riffle_new_bytes(24));
    }
}

SITE void cool_site(void) {
    REQUIRE(riffle_new_bytes(88));
}

static void churn(size_t bytes) {
    for (size_t i = 0; i < bytes / 384; i++) {
        hot_site();
        cool_site();
    }
}

static void report_save(riffle_report report, const char *path) {
    FILE *file = fopen(path, "we");
    REQUIRE(file && riffle_write_report(heap, report, file) == 0 && fclose(file) == 0);
}

/* An allocation that fails has stalled. */
static void overflow(void) {
    while (leaking_site()) {
    }
}

static void *worker_run(void *unused) {
    REQUIRE(pthread_setname_np(pthread_self(), HOSTILE_THREAD) == 0 && riffle_attach(heap) == 0);
    churn(16 * MB);
    REQUIRE(!riffle_new_bytes(riffle_stat(heap, RIFFLE_STAT_MAX_HEAP_BYTES) - MB / 2));
    riffle_detach();
    return unused;
}

/* Collections of every kind, and stalls on several threads. It prints the statistics. */
static void scene_busy(void) {
    registry_create();
    for (int i = 0; i < SESSIONS; i++) {
        REQUIRE(leaking_site());
    }
    riffle_pin(riffle_new_bytes(4000 - 16));
    pthread_t workers[WORKERS];
    riffle_blocking_begin();
    for (int i = 0; i < WORKERS; i++) {
        REQUIRE(pthread_create(&workers[i], NULL, worker_run, NULL) == 0);
    }
    for (int i = 0; i < WORKERS; i++) {
        pthread_join(workers[i], NULL);
    }
    riffle_blocking_end();
    overflow();
    riffle_store(&riffle_load(&the_registry)->forgotten, NULL);
    riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
    riffle_trim(heap);
    report_save(RIFFLE_REPORT_METRICS, "metrics.txt");
    for (riffle_stat_id id = 0; id <= RIFFLE_STAT_MAX_HEAP_BYTES; id++) {
        printf("%" PRIu64 "\n", riffle_stat(heap, id));
    }
}

static void scene_killed(void) {
    registry_create();
    churn(64 * MB);
    riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
    (void)raise(SIGKILL);
}

/* Gives a pinned object. It is the first large one, so the address of its header, which the library
 * may leave on a stack, is the end of no other. */
static void *plant(void *unused) {
    (void)unused;
    registry_create();
    void *local = riffle_new_bytes(MB);
    REQUIRE(local);
    riffle_pin(local);
    for (int i = 0; i < SESSIONS; i++) {
        REQUIRE(leaking_site());
        churn(10000);
    }
    riffle_type *hostile = riffle_type_create(
        &(riffle_layout){.name = HOSTILE_TYPE, .size = 16, .refs = (size_t[]){8}, .ref_count = 1},
        NULL);
    REQUIRE(hostile);
    struct {
        long plain;
        RIFFLE_REF(void) reference;
    } *odd = riffle_new(hostile);
    RIFFLE_REF(void) *array = riffle_new_refs(20000);
    REQUIRE(odd && array);
    riffle_store(&array[12345], riffle_new_bytes(104));
    riffle_store(&odd->reference, array);
    riffle_store(&riffle_load(&the_registry)->shelves[2], odd);
    REQUIRE(riffle_handle_new(riffle_new_bytes(208)));
    riffle_pin(riffle_new_bytes(304));

    struct table *table = RIFFLE_NEW_FLEX(table_type, 5);
    REQUIRE(table && riffle_root_add(heap, the_shelf, 4) == 0);
    riffle_store(&the_shelf[3], table);
    riffle_store(&table->entries[4].key, riffle_new_bytes(504));
    /* Were this a retainer, the newest session would not retain the rest. */
    struct session *newest = riffle_load(&riffle_load(&the_registry)->forgotten);
    riffle_store(&table->entries[1].watched, riffle_load(&newest->older));
    riffle_store(&the_shelf[0], riffle_ephemeron_new(table, riffle_new_bytes(600)));

    struct mixture *mixture = RIFFLE_NEW(mixture_type);
    char *fixed = riffle_fix((char *)riffle_new_bytes(808));
    REQUIRE(mixture && fixed);
    riffle_store(&the_shelf[1], mixture);
    riffle_store(&mixture->inner, fixed + 333);
    riffle_store_value(&mixture->value, riffle_value_of_reference(riffle_new_bytes(704)));
    riffle_store_value(&mixture->number, riffle_value_of_double(0.5));
    riffle_detach();
    return local;
}

/* No stale word may be a second retainer. So the thread that writes the snapshot has never had a
 * buffer, whose ends point at neighbours. Nor has its creator, whose registers it would inherit. */
static void scene_leak(void) {
    pthread_t planter;
    void *local = NULL;
    REQUIRE(pthread_create(&planter, NULL, plant, NULL) == 0 && pthread_join(planter, &local) == 0);
    REQUIRE(pthread_setname_np(pthread_self(), HOSTILE_THREAD) == 0 && riffle_attach(heap) == 0);
    riffle_unpin(local);
    report_save(RIFFLE_REPORT_SNAPSHOT, "heap.heapsnapshot");
    riffle_keep_alive(local);
}

static void scene_overflow(void) {
    registry_create();
    overflow();
    overflow();
}

static void scene_sites(void) {
    registry_create();
    for (int i = 0; i < 8 * SESSIONS; i++) {
        REQUIRE(leaking_site());
        churn(24 * 384);
    }
    riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } scenes[] = {{"busy", scene_busy},
                  {"killed", scene_killed},
                  {"leak", scene_leak},
                  {"overflow", scene_overflow},
                  {"sites", scene_sites}};
    heap = riffle_heap_create("max_heap=16m,uncommit_delay=1h,workers=2", NULL);
    REQUIRE(argc == 2 && heap);
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].run();
            return 0;
        }
    }
    fail("the name of a scene");
}

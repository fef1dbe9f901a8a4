/* lru-fixed, lru-movable: a cache of 500,000 entries in a doubly linked list, by last use.
 *
 * It serves 10,000,000 random keys, of which half miss and evict the oldest entry. The fixed
 * entries are linked through a struct inside them, and the movable ones by their own addresses. The
 * checksum counts the hits. */
#include "probes/probe.h"

/* The list, written once for both ways of linking. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define LRU(name, LINK, link_of, entry_of, prepare)                                                \
    static void name##_unlink(LINK *link) {                                                        \
        LINK *older = riffle_load(&link->older);                                                   \
        LINK *newer = riffle_load(&link->newer);                                                   \
        riffle_store(&older->newer, newer);                                                        \
        riffle_store(&newer->older, older);                                                        \
    }                                                                                              \
    static void name##_append(LINK *ring, LINK *link) {                                            \
        LINK *newest = riffle_load(&ring->older);                                                  \
        riffle_store(&link->older, newest);                                                        \
        riffle_store(&link->newer, ring);                                                          \
        riffle_store(&newest->newer, link);                                                        \
        riffle_store(&ring->older, link);                                                          \
    }                                                                                              \
    static uint64_t name##_run(const struct config *config) {                                      \
        uint32_t room = config_objects(config, 500000);                                            \
        RIFFLE_REF(struct name) *by_key = mem_new_refs(2 * (size_t)room);                          \
        LINK *ring = link_of(prepare(RIFFLE_NEW(name##_type)));                                    \
        riffle_store(&ring->older, ring);                                                          \
        riffle_store(&ring->newer, ring);                                                          \
        struct random random = random_for_thread(0);                                               \
        uint64_t hits = 0;                                                                         \
        for (uint32_t n = config_operations(config, 1e7), count = 0; n > 0; n--) {                 \
            uint32_t key = random_next(&random) % (2 * room);                                      \
            struct name *entry = riffle_load(&by_key[key]);                                        \
            if (entry) {                                                                           \
                hits += entry->value[0] == key;                                                    \
                name##_unlink(link_of(entry));                                                     \
            } else {                                                                               \
                entry = prepare((struct name *)MEM_NEW(name##_type));                              \
                entry->value[0] = key;                                                             \
                riffle_store(&by_key[key], entry);                                                 \
                count++;                                                                           \
            }                                                                                      \
            name##_append(ring, link_of(entry));                                                   \
            if (count > room) {                                                                    \
                LINK *oldest = riffle_load(&ring->newer);                                          \
                name##_unlink(oldest);                                                             \
                riffle_store(&by_key[entry_of(oldest)->value[0]], NULL);                           \
                count--;                                                                           \
            }                                                                                      \
        }                                                                                          \
        return hits;                                                                               \
    }                                                                                              \
    const struct workload lru_##name##_probe = {"lru-" #name, 0, 1, name##_run}

struct link {
    RIFFLE_INNER_REF(struct link) older, newer;
};

struct fixed {
    uint64_t value[8];
    struct link link;
};
MEM_TYPE(fixed_type, struct fixed, link.older, link.newer);

struct movable {
    uint64_t value[8];
    RIFFLE_REF(struct movable) older, newer;
};
MEM_TYPE(movable_type, struct movable, older, newer);

#define LINK_IN(entry) (&(entry)->link)
#define AROUND(inner) ((struct fixed *)((char *)(inner)-offsetof(struct fixed, link)))
#define ITSELF(entry) (entry)

LRU(fixed, struct link, LINK_IN, AROUND, riffle_fix);
LRU(movable, struct movable, ITSELF, ITSELF, ITSELF);
/* NOLINTEND(bugprone-macro-parentheses) */

/* A table that threads share, behind the one interface that `lookups` uses. Keys are KEY_BYTES
 * long, and each put makes a new value, which the table owns. */
#ifndef BENCH_SHARED_H
#define BENCH_SHARED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { KEY_BYTES = 16 };

struct key {
    uint64_t words[KEY_BYTES / 8];
};

struct value {
    uint64_t words[4];
};

/* It is about to be given this many keys. */
void shared_create(size_t keys);

/* Around each thread's use. */
void shared_enter(void);
void shared_leave(void);

/* The first word of the key's value, which must be present. */
uint64_t shared_get(const struct key *key);
void shared_put(const struct key *key, uint64_t first_word);

#endif

/* The table from keys to values that all threads share. Both are texts. */
#ifndef KV_STORE_H
#define KV_STORE_H

#include <riffle.h>

enum { STORE_KEY_OVERHEAD = 96 }; /* bytes of entry, index, headers and padding for each key */

struct store_stats {
    size_t keys;
    size_t resizes; /* since the table was last cleared */
};

/* Gives 0 or an errno value. */
int store_init(riffle_heap *heap);

/* NULL if the key is absent. */
char *store_get(const char *key);

enum store_outcome { STORE_DONE, STORE_RACED, STORE_NO_MEMORY };

/* Gives the key `value` if it still has `expected`, the very object that store_get gave. NULL
 * stands for an absent key in both. Removing a key works in a full heap. */
enum store_outcome store_swap(const char *key, char *expected, char *value);

/* Never allocates. */
void store_clear(void);

/* An estimate of the heap that the table keeps alive. */
size_t store_bytes(void);

struct store_stats store_stats(void);

#endif

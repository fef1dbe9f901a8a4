/* Vectors, tables and strings.
 *
 * Each is an ordinary heap object: keep it in a local, a slot or a handle, and never free it. An
 * element is anything that a RIFFLE_REF may hold. The calling thread must be attached. A call that
 * allocates gives NULL or false with errno = ENOMEM if there is no room, and changes nothing. A
 * call that adds or removes is a safepoint.
 *
 * A call that is given NULL for a container, or for a key or text that has a size, fails with
 * EINVAL: it gives NULL, false or 0, or that code. So does riffle_clone of a vector or a table. */
#ifndef RIFFLE_CONTAINERS_H
#define RIFFLE_CONTAINERS_H

#include <stdarg.h>

#include "../riffle.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* ---- Vectors --------------------------------------------------------------------------------
 * A vector's memory grows and shrinks with its length. Many threads may read one at once, but a
 * thread that changes it must be alone. An index out of range gives NULL or false with ERANGE. */

typedef struct riffle_vector riffle_vector;

riffle_vector *riffle_vector_new(void);
size_t riffle_vector_length(const riffle_vector *vector);
void *riffle_vector_get(const riffle_vector *vector, size_t index);
bool riffle_vector_set(riffle_vector *vector, size_t index, const void *object);

/* These add and take the last element. */
bool riffle_vector_push(riffle_vector *vector, const void *object);
void *riffle_vector_pop(riffle_vector *vector);

/* These move the later elements up and down. `index` may be the length. */
bool riffle_vector_insert(riffle_vector *vector, size_t index, const void *object);
bool riffle_vector_remove(riffle_vector *vector, size_t index, size_t count);

/* Cuts the vector, which cannot fail, or extends it with NULL. */
bool riffle_vector_resize(riffle_vector *vector, size_t length);

/* The elements as an array of RIFFLE_REF, for the barriers or riffle_sort_refs. The array is the
 * vector's until the length next changes. It may be NULL while the length is 0. */
void *riffle_vector_slots(const riffle_vector *vector);

/* ---- Tables keyed by bytes ------------------------------------------------------------------
 * Any number of threads may use a table at once, and each call on one key is atomic. A reader takes
 * no lock and never waits. A writer locks a few hundred entries, and the table grows and shrinks
 * that many at a time. Keys are copied, and hashed under a random seed.
 *
 * NULL stands for an absent key, both as a result and as a value: putting NULL removes the key. */

typedef struct riffle_table riffle_table;

/* A weak entry is absent once a collection has found its value, or its key, dead. The calls that
 * add, remove or count give the memory of such entries back. */
enum {
    RIFFLE_TABLE_WEAK_VALUES = 1,
    RIFFLE_TABLE_WEAK_KEYS = 2 /* for an identity table; a value does not keep its own key alive */
};

/* NULL with EINVAL for a flag that does not apply. */
riffle_table *riffle_table_new(unsigned flags);

/* Not a safepoint. */
void *riffle_table_get(const riffle_table *table, const void *key, size_t key_size);

bool riffle_table_put(riffle_table *table, const void *key, size_t key_size, const void *value);

/* Gives the value that the key has afterwards: the one that it had, or else `value`. */
void *riffle_table_put_if_absent(riffle_table *table, const void *key, size_t key_size,
                                 const void *value);

/* Gives the key the value `desired` if it has `expected`. Gives 0, EAGAIN (it has another) or
 * ENOMEM. */
int riffle_table_replace(riffle_table *table, const void *key, size_t key_size,
                         const void *expected, const void *desired);

/* Gives whether the key was present. It works in a full heap. */
bool riffle_table_remove(riffle_table *table, const void *key, size_t key_size);

/* Exact unless other threads are changing the table. On a weak table it is a safepoint, and the
 * first call after a collection looks at every entry. */
size_t riffle_table_count(const riffle_table *table);

/* How many times a part of the table has been rebuilt, to grow or to shrink. */
size_t riffle_table_resizes(const riffle_table *table);

typedef struct riffle_table_entry {
    uint64_t cursor; /* all the state of an iteration; 0 at its start */
    const void *key; /* the table's own copy, with no terminator; or an identity table's object */
    size_t key_size; /* 0 in an identity table */
    void *value;
} riffle_table_entry;

/* Fills in the next entry, in no particular order, or gives false at the end. A safepoint.
 *     for (riffle_table_entry entry = {0}; riffle_table_next(table, &entry);)
 * Any thread may change the table meanwhile. A key that is present throughout comes exactly once.
 */
bool riffle_table_next(const riffle_table *table, riffle_table_entry *entry);

/* ---- Tables keyed by identity ---------------------------------------------------------------
 * The same, where a key is an object, or any other word but NULL that a RIFFLE_REF may hold. The
 * key NULL is always absent, and adding it fails with EINVAL. */

typedef struct riffle_identity_table riffle_identity_table;

riffle_identity_table *riffle_identity_table_new(unsigned flags);
void *riffle_identity_table_get(const riffle_identity_table *table, const void *key);
bool riffle_identity_table_put(riffle_identity_table *table, const void *key, const void *value);
void *riffle_identity_table_put_if_absent(riffle_identity_table *table, const void *key,
                                          const void *value);
int riffle_identity_table_replace(riffle_identity_table *table, const void *key,
                                  const void *expected, const void *desired);
bool riffle_identity_table_remove(riffle_identity_table *table, const void *key);
size_t riffle_identity_table_count(const riffle_identity_table *table);
bool riffle_identity_table_next(const riffle_identity_table *table, riffle_table_entry *entry);

/* ---- Strings --------------------------------------------------------------------------------
 * As from riffle_strdup, a string is a byte array whose riffle_length counts the terminator. */

/* Copies at most `n` bytes of `text`, and adds a terminator. */
char *riffle_strndup(const char *text, size_t n);

/* What sprintf would write. If sprintf would fail, these give NULL with its errno. */
char *riffle_asprintf(const char *format, ...) __attribute__((format(printf, 1, 2)));
char *riffle_vasprintf(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif

/* The collector's own records. They come from the process's malloc, whichever that is, so the
 * library never brings in a second allocator. Riffle holds no lock around these calls: keeping its
 * own state whole across a fork is the malloc's job. */
#ifndef BASE_NATIVE_H
#define BASE_NATIVE_H

#include <stddef.h>

/* Zeroed, and aligned to a cache line. NULL on failure. */
void *native_alloc(size_t size);
void native_free(void *memory);

/* The same for a record that often comes and goes. `*spare`, which is atomic, keeps the last that
 * was freed. Freeing NULL empties it. */
void *native_alloc_spare(void **spare, size_t size);
void native_free_spare(void **spare, void *memory);

/* The size of all the records in the process. */
size_t native_bytes(void);

/* For a caller that has no way to report failure, and must not go on without the memory: warns
 * once, and sleeps so that it can try again. */
void native_await_memory(void);

#endif

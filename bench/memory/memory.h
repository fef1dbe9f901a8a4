/* The one interface over which every C workload is written. A macro such as BENCH_RIFFLE picks the
 * memory manager behind it.
 *
 * A workload keeps the rules of all of them at once: it uses barriers, polls and blocking scopes as
 * Riffle asks, and frees what it drops as malloc asks. What a manager does not need compiles to
 * nothing. Data that is still live when a workload ends is left to the end of the process, so
 * that malloc does not pay for a teardown that the collectors skip.
 *
 *   MEM_REF(T), MEM_TYPE(name, T, fields...)   as their RIFFLE_ namesakes
 *   MEM_NEW(name), mem_new_refs(n)             zeroed
 *   mem_new_bytes(n), mem_new_huge_bytes(n)    never scanned; the caller fills them
 *   mem_load(&slot), mem_store(&slot, value)
 *   MEM_FREE(object), mem_free_array(array)    MEM_BY_HAND says whether these do anything
 *   mem_poll, mem_blocking_begin, mem_blocking_end, mem_mutex_lock, mem_cond_wait
 *
 * No allocation gives NULL: the process ends instead. */
#ifndef BENCH_MEMORY_H
#define BENCH_MEMORY_H

#include <stddef.h>
#include <string.h>

#include "harness/system.h"

static inline void *mem_checked(void *object) {
    if (__builtin_expect(object == NULL, 0)) {
        system_out_of_memory();
    }
    return object;
}

#if defined(BENCH_RIFFLE)
#include "memory/on_riffle.h"
#elif defined(BENCH_TCMALLOC) || defined(BENCH_MIMALLOC) || defined(BENCH_JEMALLOC)
#include "memory/on_malloc.h"
#elif defined(BENCH_BOEHM)
#include "memory/on_boehm.h"
#else
#error "define BENCH_RIFFLE, BENCH_TCMALLOC, BENCH_MIMALLOC, BENCH_JEMALLOC or BENCH_BOEHM"
#endif

typedef MEM_REF(unsigned char) bytes_ref;

static inline unsigned char *filled(size_t n, unsigned value) {
    return (unsigned char *)memset(mem_new_bytes(n), (int)value, n);
}

/* Sets up a heap with a budget of `heap_mb`, 0 for none, and attaches the calling thread. */
void mem_start(size_t heap_mb);

/* Every other thread that touches objects runs between these two. */
void mem_attach(void);
void mem_detach(void);

/* Gives back to the system all that the manager can. */
void mem_trim(void);

/* How many collections have finished. */
uint64_t mem_collections(void);

/* Adds the manager's own statistics to the report. */
void mem_report(void);

/* A handle carries an object to another thread. Taking the object ends the handle. */
typedef struct mem_handle mem_handle;
mem_handle *mem_handle_new(void *object);
void *mem_handle_take(mem_handle *handle);

#endif

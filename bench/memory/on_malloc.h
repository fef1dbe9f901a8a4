/* memory.h on tcmalloc, mimalloc or jemalloc, freed by hand. Each is called in its fastest way. */
#ifndef BENCH_ON_MALLOC_H
#define BENCH_ON_MALLOC_H

#include "memory/plain_pointers.h"

/* The compiler knows malloc and free, and may delete a pair of them. It does not know the names
 * below, so every allocation that a workload asks for takes place. Giving the size when freeing
 * saves tcmalloc and jemalloc a look-up. mimalloc has no use for it. */
#if defined(BENCH_TCMALLOC)
#include <gperftools/tcmalloc.h>
#define peer_malloc tc_malloc
#define peer_calloc tc_calloc
#define peer_free tc_free
#define peer_free_sized tc_free_sized
#elif defined(BENCH_MIMALLOC)
#include <mimalloc.h>
#define peer_malloc mi_malloc
#define peer_calloc mi_calloc
#define peer_free mi_free
#define peer_free_sized(object, size) mi_free(object)
#else
#include <jemalloc/jemalloc.h>
/* jemalloc's own mallocx lacks the fast path of its malloc. */
void *peer_malloc(size_t size) __asm__("malloc");
void *peer_calloc(size_t count, size_t size) __asm__("calloc");
void peer_free(void *object) __asm__("free");
#define peer_free_sized(object, size) sdallocx(object, size, 0)
#endif

#define MEM_BY_HAND 1
/* Inline zeroing lets the compiler drop it for the fields that are assigned next. */
#define MEM_NEW(name) memset(mem_checked(peer_malloc(sizeof(name))), 0, sizeof(name))
#define MEM_FREE(object) peer_free_sized(object, sizeof *(object))

#define mem_new_refs(n) mem_checked(peer_calloc(n, sizeof(void *)))
#define mem_new_bytes(n) mem_checked(peer_malloc(n))
#define mem_new_huge_bytes mem_new_bytes
#define mem_free_array peer_free

#endif

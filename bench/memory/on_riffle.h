/* memory.h on Riffle. */
#ifndef BENCH_ON_RIFFLE_H
#define BENCH_ON_RIFFLE_H

#include <riffle.h>

#define MEM_BY_HAND 0
#define MEM_REF RIFFLE_REF
#define MEM_TYPE(name, ...) static RIFFLE_TYPE(name, __VA_ARGS__)
#define MEM_NEW(name) mem_checked(RIFFLE_NEW(name))
#define MEM_FREE(object) ((void)(object))

#define mem_new_refs(n) mem_checked(riffle_new_refs(n))
/* Neither malloc nor Boehm's atomic allocation zeroes, so this gives Riffle no head start. */
#define mem_new_bytes(n) mem_checked(riffle_new_raw_bytes(n))
#define mem_new_huge_bytes mem_new_bytes
#define mem_free_array(array) ((void)(array))

#define mem_load riffle_load
#define mem_store riffle_store
#define mem_poll riffle_poll
#define mem_blocking_begin riffle_blocking_begin
#define mem_blocking_end riffle_blocking_end
#define mem_mutex_lock riffle_mutex_lock
#define mem_cond_wait riffle_cond_wait

/* The heap that mem_start created. */
riffle_heap *mem_heap(void);

#endif

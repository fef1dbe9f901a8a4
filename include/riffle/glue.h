/* Private to riffle.hpp: what the library does for it beyond the public interface. */
#ifndef RIFFLE_GLUE_H
#define RIFFLE_GLUE_H

#include "containers.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct riffle_class_ {
    const char *name;
    size_t size, alignment;
    const riffle_field_ *fields; /* ends at the first entry whose count is 0 */
    bool fixed;                  /* its objects are fixed from the start */
    bool has_inner_bases;        /* a pointer to a base class may lead into them */
} riffle_class_;

/* Fills in and registers a blank descriptor, unless another thread has done so. */
bool riffle_describe_(riffle_type *type, const riffle_class_ *from, riffle_error *error);

/* riffle_base for what a member may hold, or else the pointer itself. Usually much quicker. */
void *riffle_start_(const void *pointer);

/* A vector whose elements are of a type with one loose slot. Of the vector's functions, it takes
 * only those for its length and its slots. */
riffle_vector *riffle_vector_of_(riffle_type *element);

/* A handle, and a distance into its object. Any thread may copy and free one, even after its heap
 * has been destroyed. Making and copying give false if the process is out of memory. */
typedef struct riffle_rooted_ {
    riffle_handle *handle;
    size_t offset;
    uint64_t heap;
} riffle_rooted_;
bool riffle_rooted_new_(riffle_rooted_ *rooted, const void *pointer);
bool riffle_rooted_again_(riffle_rooted_ *copy);
void riffle_rooted_free_(riffle_rooted_ *rooted);

/* Blocks, in the caller, the signals that a thread which runs destructors has no use for. */
void riffle_block_signals_(const riffle_heap *heap);

/* Names the caller, for debuggers and profilers. */
void riffle_name_thread_(const char *name);

/* From now on riffle_run_finalizers does not wait. */
void riffle_end_waiting_(riffle_heap *heap);

/* Queues the finalizers of live objects too. No thread may be attached. */
void riffle_queue_all_(riffle_heap *heap);

/* What lies just before the frame of a coroutine. The first three are riffle.hpp's to use. */
typedef struct __attribute__((aligned(16))) riffle_coroutine_ {
    void (*resume)(void *frame);
    void (*destroy)(void *frame);
    riffle_heap *heap;
    uint64_t ran_in;
} riffle_coroutine_;

/* A zeroed frame, or NULL if the heap is full. Any thread may free it while its heap exists. */
void *riffle_coroutine_new_(size_t size);
void riffle_coroutine_free_(void *frame);

/* The frame that an address lies in, or NULL. */
void *riffle_coroutine_at_(const void *address);

/* Call it before any code of a suspended coroutine runs. Gives false, having done nothing, unless
 * the thread is attached to the frame's heap and outside any blocking scope. */
bool riffle_coroutine_enter_(void *frame);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif

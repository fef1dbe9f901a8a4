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

/* An object for a class that is aligned to more than 16, and lies at the first such address in it.
 * `types` has a fixed type for each offset that this may be, and then one with no slots. */
void *riffle_new_aligned_(riffle_type *types, size_t alignment);

/* A table holds only the starts of objects. These put any other pointer in a box, and take it out.
 * The first gives NULL if the heap is full. */
const void *riffle_box_(const void *pointer);
void *riffle_unbox_(void *stored);

/* The finalizer of every object with a destructor, which is its argument: a void (*)(void *). */
void riffle_destroy_(void *object, void *destructor);

/* Whether a weak slot leads to an object whose destructor is due or has run. Only a destructor can
 * find one that does, in an object that died together with the slot's target. */
bool riffle_is_destroyed_(const void *slot);

/* For the checking build. These stop at a pointer into a destroyed object, and at a riffle::local
 * that is not on its thread's stack. */
void riffle_check_intact_(const void *pointer);
void riffle_check_local_(const void *place, const void *value, const char *file, int line);

/* A handle, and a distance into its object. Any thread may copy and free one, even after its heap
 * has been destroyed. Making and copying give false if the process is out of memory. */
typedef struct riffle_rooted_ {
    riffle_handle *handle;
    size_t offset;
    uint64_t heap;
} riffle_rooted_;
bool riffle_rooted_new_(riffle_rooted_ *rooted, const void *pointer, bool strong);
bool riffle_rooted_again_(riffle_rooted_ *copy, bool strong);
void riffle_rooted_free_(riffle_rooted_ *rooted, bool strong);
bool riffle_rooted_is_alive_(const riffle_rooted_ *rooted);

/* Makes a new heap a riffle::heap's, and starts the threads that run its destructors. Gives 0 or an
 * errno value. */
int riffle_heap_begin_(riffle_heap *heap, bool has_threads, bool parallel);

/* Ends those threads, destroys every object that is left, and then the heap. In `exit`, while other
 * threads that have used a heap are still running, it only ends those threads. */
void riffle_heap_end_(riffle_heap *heap);

/* What lies just before the frame of a coroutine. The first three are riffle.hpp's to use. */
typedef struct __attribute__((aligned(16))) riffle_coroutine_ {
    void (*resume)(void *frame);
    void (*destroy)(void *frame);
    riffle_heap *heap;
    uint64_t entered_in, ran_in; /* cycles: when it was last resumed; when it may have run */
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

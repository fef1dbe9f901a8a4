/* Riffle: a garbage-collected heap for C that compacts while the program runs.
 *
 * A slot is a variable or field of type RIFFLE_REF, and a root is a slot outside the heap that is
 * registered with it. The barriers (riffle_load, riffle_store, riffle_cas and riffle_exchange) read
 * and write slots and keep the collector informed. A cycle is a collection that runs beside the
 * program. A safepoint is a call in which the calling thread answers the collector's requests.
 *
 * Two rules keep a program safe, and two more keep it fast:
 *
 * 1. A reference inside an object or a registered root is a RIFFLE_REF, read and written through
 *    the barriers. It holds the start of an object of this heap, or a word that the collector
 *    ignores: NULL, an address outside the heap, or an immediate (such as a tagged integer) whose
 *    low three bits are not all zero. Assigning a slot or a struct, memcpy, memset and qsort skip
 *    the barriers: do not use them on slots.
 * 2. A plain pointer to an object, or into it, lives only in the locals and arguments of the
 *    attached thread that obtained it. Anywhere else, pin the object or use a root or a handle.
 * 3. Any wait goes between riffle_blocking_begin and riffle_blocking_end.
 * 4. A long loop that never allocates calls riffle_poll.
 *
 * A thread that breaks rule 3 or 4 is safe, and holds up no other thread. After a few milliseconds
 * the collector goes on without it, and keeps whatever it could hold alive and in place until its
 * next safepoint. So foreign code may keep a pointer anywhere for the length of a call.
 *
 * A function that takes no heap works on the heap that the calling thread is attached to. Calling
 * it unattached or inside a blocking scope is a bug, which ends the process with a message. The
 * barriers check for that bug, and for most other mistakes, only when compiled with -DRIFFLE_CHECK.
 * Names that end in an underscore, and the members of riffle_type and riffle_context, are private.
 */
#ifndef RIFFLE_H
#define RIFFLE_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#include "riffle/describe.h"
#include "riffle/fast_paths.h"
#include "riffle/jumps.h"
#include "riffle/observe.h"
#include "riffle/slots.h"
#include "riffle/version.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* ---- Heaps ---------------------------------------------------------------------------------- */

typedef struct riffle_heap riffle_heap;

/* Why a call failed, as a sentence for a person. */
typedef struct riffle_error {
    char message[512];
} riffle_error;

/* Creates a heap. `options` is "name=value,..." or NULL; the environment flag RIFFLE_<NAME>
 * overrides the option of that name. Gives NULL on failure, with the cause in `error`, which may be
 * NULL. */
riffle_heap *riffle_heap_create(const char *options, riffle_error *error);

/* Ends the heap's threads and unmaps its memory. Other threads must have detached; the caller is
 * detached if it has not. NULL is ignored. */
void riffle_heap_destroy(riffle_heap *heap);

/* ---- Threads -------------------------------------------------------------------------------- */

/* Lets this thread use `heap`, and has the collector scan its whole stack for pointers. Gives 0 or
 * an errno value. Calls nest. After attaching to a second heap, the thread counts as blocked on the
 * first. Attaching inside a blocking scope suspends that scope. Both last until the matching
 * riffle_detach. */
int riffle_attach(riffle_heap *heap);

/* Undoes the latest riffle_attach. Riffle detaches a thread that ends while attached. */
void riffle_detach(void);

/* The heap that this thread works on, or NULL. */
riffle_heap *riffle_current_heap(void);

/* A safepoint: if the collector is waiting for this thread, the thread answers here. Every
 * allocation is a safepoint too; a barrier never is. */
static inline void riffle_poll(void) {
    riffle_poll_();
}

/* These open and close a blocking scope, in which the collector does not wait for this thread. The
 * thread may not allocate or use barriers there, but may use the non-reference data of objects that
 * its locals point to. The calls nest, do nothing on an unattached thread, preserve errno, and need
 * not be made from the same function. */
void riffle_blocking_begin(void);
void riffle_blocking_end(void);

/* Evaluates an expression of any type, void included, inside a blocking scope, and gives its value:
 *     ssize_t count = RIFFLE_BLOCKING(read(fd, bytes, n));
 * The whole expression is inside the scope, so load its arguments from slots beforehand. errno is
 * as the expression left it. A C++ exception closes the scope too. */
#define RIFFLE_BLOCKING(...) RIFFLE_BLOCKING_(RIFFLE_UNIQUE_, __VA_ARGS__)

/* How many blocking scopes are open. Save it beside a setjmp, and pass it to
 * riffle_blocking_restore after the longjmp to close the scopes that the jump left open. */
unsigned riffle_blocking_depth(void);
void riffle_blocking_restore(unsigned depth);

#define RIFFLE_BLOCKING_(n, ...) RIFFLE_BLOCKING_AS_(n, __VA_ARGS__)
#define RIFFLE_BLOCKING_AS_(n, ...)                                                                \
    __extension__({                                                                                \
        __attribute__((cleanup(riffle_scope_end_), unused)) const char riffle_scope_##n = 0;       \
        riffle_blocking_begin();                                                                   \
        __VA_ARGS__;                                                                               \
    })
static inline void riffle_scope_end_(const char *scope) {
    (void)scope;
    riffle_blocking_end();
}

/* pthread_mutex_lock, pthread_cond_wait and pthread_cond_timedwait, with any wait inside a
 * blocking scope. */
int riffle_mutex_lock(pthread_mutex_t *mutex);
int riffle_cond_wait(pthread_cond_t *cond, pthread_mutex_t *mutex);
int riffle_cond_timedwait(pthread_cond_t *cond, pthread_mutex_t *mutex,
                          const struct timespec *deadline);

/* ---- Types ---------------------------------------------------------------------------------- */

/* The type of a reference field or slot. T may be void or incomplete. Zeroed memory is NULL. In C
 * each use is a distinct type, so use a typedef for arrays, parameters and externs. */
#define RIFFLE_REF(T) RIFFLE_REF_(T, RIFFLE_WIDE_)

/* A slot that may point anywhere into a fixed or large object, or just past its end, and keeps that
 * object alive. It may also point outside the heap. It takes the same barriers as a RIFFLE_REF. */
#define RIFFLE_INNER_REF(T) RIFFLE_REF_(T, RIFFLE_INNER_)

/* A slot of 64 bits, used with riffle_load_word, riffle_store_word and riffle_cas_word. It holds a
 * reference when (word & mask) == match and bits 3 to 46 are an object's address. The other bits
 * are the program's, and survive every move. Any other word is left alone. `mask` is a constant
 * within bits 0-2 and 47-63. Zeroed memory holds no reference. Such a word in a local keeps its
 * object alive and in place, as a pointer does. In C each use is a distinct type. */
#define RIFFLE_TAGGED(mask, match) RIFFLE_WORD_(RIFFLE_SCHEME_(mask, match))

/* A slot of 64 bits that may hold anything: an integer, a double, or a pointer to anywhere. If it
 * leads into an object or just past one, that object stays alive and in place, as for a word on a
 * stack. The collector never changes it. It is for a union beside a tag, and takes the same
 * barriers as a RIFFLE_TAGGED. */
#define RIFFLE_CONSERVATIVE_WORD riffle_conservative_
typedef RIFFLE_WORD_(RIFFLE_CONSERVATIVE_) riffle_conservative_;

/* RIFFLE_TYPE(name, T, fields...) defines the riffle_type `name` for T from the list of its
 * reference fields. The list has 0 to 64 entries, which may be nested fields (a.b) or arrays of
 * references. `static` may precede the macro. T may be aligned to at most 16. */
#define RIFFLE_TYPE(name, ...) RIFFLE_DESCRIBE_(name, RIFFLE_NO_TAIL_, __VA_ARGS__)

/* In a list of fields: a struct, or an array of structs, that the riffle_type `type` describes. */
#define RIFFLE_EMBED(field, type) (field, type)

/* As RIFFLE_TYPE, for a T that ends in the flexible array `tail`, whose elements are plain data,
 * slots of one kind, or structs described by the riffle_type `element`:
 *     RIFFLE_TYPE_WITH_BYTES(name, tail, T, fields...)
 *     RIFFLE_TYPE_WITH_REFS(name, tail, T, fields...)
 *     RIFFLE_TYPE_WITH_STRUCTS(name, tail, element, T, fields...) */
#define RIFFLE_TYPE_WITH_BYTES(name, tail, ...)                                                    \
    RIFFLE_DESCRIBE_(name, RIFFLE_BYTES_TAIL_(RIFFLE_FIRST_(__VA_ARGS__), tail), __VA_ARGS__)
#define RIFFLE_TYPE_WITH_REFS(name, tail, ...)                                                     \
    RIFFLE_DESCRIBE_(name, RIFFLE_REFS_TAIL_(RIFFLE_FIRST_(__VA_ARGS__), tail), __VA_ARGS__)
#define RIFFLE_TYPE_WITH_STRUCTS(name, tail, element, ...)                                         \
    RIFFLE_DESCRIBE_(name, RIFFLE_STRUCTS_TAIL_(RIFFLE_FIRST_(__VA_ARGS__), tail, element),        \
                     __VA_ARGS__)

/* Declares, in a header, a type that one source file defines without `static`. */
#define RIFFLE_DECLARE_TYPE(name, T)                                                               \
    extern riffle_type name;                                                                       \
    RIFFLE_REMEMBER_(name, T)

typedef struct riffle_map riffle_map; /* see riffle/runtime.h */

/* A layout that is known only at run time. Offsets are in bytes and multiples of 8. Leave at zero
 * what does not apply. */
typedef struct riffle_layout {
    const char *name;
    size_t size;        /* of the object; with a flexible array, the offset of that array */
    size_t alignment;   /* at most 16; 0 means 8 */
    const size_t *refs; /* where its references are */
    size_t ref_count;
    size_t element_size;        /* of an element of the flexible array; 0 if there is none */
    const size_t *element_refs; /* where an element's references are */
    size_t element_ref_count;
    const riffle_map *map, *element_map; /* more references, narrow ones too */
    const size_t *weak_refs;             /* where its RIFFLE_WEAK_REF fields are */
    size_t weak_ref_count;
} riffle_layout;

/* Builds a type, which works in every heap and lasts as long as the process. `layout` is copied.
 * Gives NULL on failure, with the cause in `error`, which may be NULL. Any thread may call it. */
riffle_type *riffle_type_create(const riffle_layout *layout, riffle_error *error);

/* An object's type, and a type's name: T as it was written, or the layout's name. */
riffle_type *riffle_type_of(const void *object);
const char *riffle_type_name(const riffle_type *type);

/* The types of the arrays from riffle_new_bytes and riffle_new_refs. */
riffle_type *riffle_bytes_type(void);
riffle_type *riffle_refs_type(void);

/* ---- Allocation -----------------------------------------------------------------------------
 * Each gives NULL with errno = ENOMEM if there is no room even after a full collection has
 * compacted the whole heap, or at once if the object could never fit. The heap stays usable. */

/* A zeroed object. A flexible array at its end is empty. */
static inline void *riffle_new(riffle_type *type) {
    return riffle_new_(type);
}

/* A zeroed object whose flexible array has `n` elements. EINVAL if the type has no such array. */
void *riffle_new_flex(riffle_type *type, size_t n);

/* riffle_new(&name) and riffle_new_flex(&name, n) as a T *. */
#define RIFFLE_NEW(name) RIFFLE_AS_(name, riffle_new(&(name)))
#define RIFFLE_NEW_FLEX(name, n) RIFFLE_AS_(name, riffle_new_flex(&(name), (n)))

/* A zeroed array of `n` structs of a type that has no flexible array (EINVAL otherwise). */
void *riffle_new_structs(riffle_type *type, size_t n);
#define RIFFLE_NEW_STRUCTS(name, n) RIFFLE_AS_(name, riffle_new_structs(&(name), (n)))

/* `n` zeroed bytes, aligned to 8. The collector never looks for references in them. */
static inline void *riffle_new_bytes(size_t n) {
    return riffle_new_array_(RIFFLE_BYTES_HEADER_, n, false);
}

/* As riffle_new_bytes, but the bytes may hold anything. It saves time on longer arrays. */
static inline void *riffle_new_raw_bytes(size_t n) {
    return riffle_new_array_(RIFFLE_BYTES_HEADER_, n, true);
}

/* An array of `n` RIFFLE_REF slots, all NULL. */
static inline void *riffle_new_refs(size_t n) {
    return riffle_new_array_(RIFFLE_REFS_HEADER_, n, false);
}

/* A zeroed array of `n` slots, as a T *. T is RIFFLE_CONSERVATIVE_WORD, or a typedef for a
 * RIFFLE_TAGGED or a RIFFLE_WEAK_TAGGED. */
#define RIFFLE_NEW_WORDS(T, n)                                                                     \
    RIFFLE_CONVERT_(                                                                               \
        __typeof__(T) *,                                                                           \
        riffle_new_words_(RIFFLE_WORD_KIND_(RIFFLE_CONVERT_(__typeof__(T) *, NULL)), n))
#define RIFFLE_WORD_KIND_(p)                                                                       \
    (RIFFLE_KIND_AT_(p) + RIFFLE_REQUIRE_(RIFFLE_IS_WORD_(RIFFLE_KIND_AT_(p)), WORD))
void *riffle_new_words_(uint64_t kind, size_t n);

/* A copy of a C string in a byte array, whose length counts the terminator. */
char *riffle_strdup(const char *text);

/* A shallow copy, with an identity hash of its own and no user bits or pins. It is not fixed. */
void *riffle_clone(const void *object);

/* A shallow copy of an array, or of an object that ends in one, cut or zero-extended to `n`
 * elements. The original is unchanged. EINVAL for any other object. */
void *riffle_resize(const void *array, size_t n);

/* Stands where realloc stood: gives the array with `n` elements, which may be the same object or a
 * copy. New elements are zero, and a smaller `n` cuts. Use only the result afterwards, and let no
 * other thread use the array meanwhile. Appending by repeated calls takes linear time in all.
 *
 * A copy has the original's user bits and its type's finalizer, and is fixed if the original was.
 * Its hash, pins, other finalizers and weak references stay with the original, which dies, and
 * whose contents may be gone. On failure the call gives NULL, and the array is unchanged. EINVAL
 * for NULL or for an object that does not end in an array. */
void *riffle_grow(void *array, size_t n) __attribute__((warn_unused_result));

/* The number of elements in an array, or in the array at the end of an object. */
static inline size_t riffle_length(const void *array) {
    return riffle_length_(array);
}

/* Called on the allocating thread before an allocation of `bytes` gives NULL for lack of room. It
 * may drop references and allocate; it is not called again from within itself. If it returns true,
 * the heap is collected and the allocation tried again. It may throw a C++ exception. If it leaves
 * by longjmp, the code that catches the jump must call riffle_blocking_restore. */
typedef bool riffle_out_of_memory_fn(riffle_heap *heap, size_t bytes, void *argument);

/* Sets the heap's only such callback; NULL removes it. Any thread may call it. */
void riffle_on_out_of_memory(riffle_heap *heap, riffle_out_of_memory_fn *callback, void *argument);

/* Says in `error` why the heap last had no room for an allocation of this thread: live objects,
 * pinned ones, large ones or the system. Call it after a NULL, or in the callback. Gives false if
 * the thread has never been refused. */
bool riffle_explain_out_of_memory(riffle_error *error);

/* ---- References -----------------------------------------------------------------------------
 * `slot` is the address of a RIFFLE_REF(T). Every argument is evaluated once, and `slot` is
 * evaluated last. */

/* Gives the T * in the slot. */
#define riffle_load(slot) RIFFLE_LOAD_(slot, RIFFLE_UNIQUE_)

/* Stores `value`. A thread that loads it from the slot sees everything that was written to the
 * object before the store. */
#define riffle_store(slot, value) RIFFLE_STORE_(slot, value, RIFFLE_UNIQUE_)

/* Stores `desired` if the slot holds `expected`, and says whether it did. Strong and sequentially
 * consistent; it never fails because the collector moved something. */
#define riffle_cas(slot, expected, desired) RIFFLE_CAS_(slot, expected, desired, RIFFLE_UNIQUE_)

/* Stores `value` and gives what the slot held. Sequentially consistent. */
#define riffle_exchange(slot, value) RIFFLE_EXCHANGE_(slot, value, RIFFLE_UNIQUE_)

/* Load, store and compare-and-swap for a RIFFLE_TAGGED or a RIFFLE_CONSERVATIVE_WORD, whose words
 * are of the type uint64_t. */
#define riffle_load_word(slot) RIFFLE_LOAD_WORD_(slot, RIFFLE_UNIQUE_)
#define riffle_store_word(slot, word) RIFFLE_STORE_WORD_(slot, word, RIFFLE_UNIQUE_)
#define riffle_cas_word(slot, expected, desired)                                                   \
    RIFFLE_CAS_WORD_(slot, expected, desired, RIFFLE_UNIQUE_)

/* memmove for `n` such slots. A safepoint. */
#define riffle_copy_words(to, from, n) riffle_copy_slots_(to, from, n, RIFFLE_WORD_KIND_(to))
void riffle_copy_slots_(void *to, const void *from, size_t n, uint64_t kind);

/* memmove and memset to zero, with the barriers, for `n` structs of `type`. They may lie in objects
 * or in locals. A flexible array is left out. Both are safepoints, and give false with errno set,
 * having changed nothing, if the type cannot be registered. */
bool riffle_copy_structs(riffle_type *type, void *to, const void *from, size_t n);
bool riffle_clear_structs(riffle_type *type, void *structs, size_t n);

/* memmove for `n` RIFFLE_REF slots, a whole word at a time. A safepoint. */
void riffle_copy_refs(void *to, const void *from, size_t n);

/* Stores `value` in `n` slots. A safepoint. */
void riffle_fill_refs(void *slots, const void *value, size_t n);

/* Sorts `n` slots in place; the sort is not stable. `compare` gets the two references, not their
 * slots, and may allocate. A safepoint. */
void riffle_sort_refs(void *slots, size_t n,
                      int (*compare)(const void *a, const void *b, void *argument), void *argument);

/* Keeps an object alive and in place up to this point. Use it where the optimiser might keep only a
 * pointer that lies outside the object, which the collector would not recognise. */
#define riffle_keep_alive(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

/* ---- Roots, handles and pins ---------------------------------------------------------------- */

/* Registers `n` slots as roots of `heap`: RIFFLE_REF or RIFFLE_INNER_REF, or RIFFLE_TAGGED or
 * RIFFLE_CONSERVATIVE_WORD if that is what `slots` is declared to point to. The option `check`
 * stops a store of any other kind to them. The slots must be initialised and lie outside the heap,
 * and the caller must be attached to it. Gives 0, or EPERM (not attached to it), EINVAL (NULL,
 * misaligned or in the heap), EEXIST (added already) or ENOMEM. A root in the caller's own
 * thread-local storage is removed when the thread ends. The child of a fork loses the roots on the
 * stacks and in the storage of the threads that it does not have, except the main one. */
int riffle_root_add(riffle_heap *heap, void *slots, size_t n);
int riffle_root_add_(riffle_heap *heap, void *slots, size_t n, uint64_t kind);
#ifndef __cplusplus
#define riffle_root_add(heap, slots, n)                                                            \
    riffle_root_add_(heap, slots, n,                                                               \
                     RIFFLE_KIND_AT_(slots) +                                                      \
                         RIFFLE_REQUIRE_(RIFFLE_MAY_BE_ROOT_(RIFFLE_KIND_AT_(slots)), ROOT))
#else
extern "C++" template <typename S, uint64_t kind = riffle_traits_<S>::kind,
                       char (*)[kind > RIFFLE_WIDE_ ? 1 : -1] = nullptr>
inline int riffle_root_add(riffle_heap *heap, S *slots, size_t n) {
    static_assert(RIFFLE_MAY_BE_ROOT_(kind), RIFFLE_BAD_ROOT_);
    return riffle_root_add_(heap, slots, n, kind);
}
#endif

/* Undoes riffle_root_add. The memory may be freed at once. */
void riffle_root_remove(riffle_heap *heap, void *slots);

/* A handle is a root of one slot, which the heap allocates. It is the simplest way to pass an
 * object to another thread or to keep it in malloc memory. Any attached thread may read it. */
typedef struct riffle_handle riffle_handle;

/* NULL with errno = ENOMEM if the process is out of memory. */
riffle_handle *riffle_handle_new(const void *object);
void *riffle_handle_get(const riffle_handle *handle);

/* Any thread may free a handle while its heap exists: attached or not, and in a blocking scope too.
 * It is a safepoint for a thread that is attached to another heap. NULL is ignored. */
void riffle_handle_free(riffle_handle *handle);

/* A pinned object stays alive and in place. Each riffle_pin needs its own riffle_unpin, which any
 * attached thread may call. Both ignore NULL, immediates and addresses outside the heap. */
void riffle_pin(const void *object);
void riffle_unpin(const void *object);

#ifdef RIFFLE_CHECK
static inline void riffle_unpin_at_(const void *object, const char *file, int line) {
    riffle_check_(NULL, 0, object, file, line);
    riffle_unpin(object);
}
#define riffle_unpin(object) riffle_unpin_at_(object, __FILE__, __LINE__)
#endif

/* ---- Fixed objects -------------------------------------------------------------------------- */

/* The object never moves again, yet dies like any other. Gives its argument, with its type. NULL,
 * immediates and addresses outside the heap pass through. */
#define riffle_fix(object) RIFFLE_SAME_TYPE_(object, riffle_fix_(object))
void *riffle_fix_(const void *object);

/* The object that a pointer in a local leads into or just past, or NULL if there is none. A
 * safepoint. */
void *riffle_base(const void *pointer);

/* ---- Identity ------------------------------------------------------------------------------- */

/* A well-spread hash that stays the same for the object's whole life. */
uint32_t riffle_hash(const void *object);

/* Every object has four bits for the program's own use, zero at first. */
#define RIFFLE_USER_BITS 0xFU
unsigned riffle_user_bits(const void *object);

/* Atomically sets the bits in `mask` to those in `bits`, and gives all four as they were. */
unsigned riffle_set_user_bits(void *object, unsigned mask, unsigned bits);

/* ---- Steering and statistics ----------------------------------------------------------------
 * Any thread may call these, attached or not. */

typedef enum riffle_collection {
    RIFFLE_COLLECT_CONCURRENT, /* beside the program; in one pause under mode=passive */
    RIFFLE_COLLECT_FULL        /* in one pause, compacting everything */
} riffle_collection;

/* Collects the whole heap. Returns when a collection that began after the call has ended. */
void riffle_collect(riffle_heap *heap, riffle_collection kind);

/* Collects, compacts and gives every free page back to the system before it returns. It also asks
 * glibc's malloc or tcmalloc to do so, since Riffle's records came from there. */
void riffle_trim(riffle_heap *heap);

/* Changes the size that the heap tries to stay under. It is clamped between min_heap and
 * max_heap. */
void riffle_set_soft_max_heap(riffle_heap *heap, size_t bytes);

/* Reports that objects took (positive) or gave up (negative) memory outside the heap, such as a
 * malloc buffer. It never counts against max_heap, and the call is no safepoint. Growth makes the
 * next cycle start sooner. If it outruns the collector, the thread's next allocation waits for a
 * collection. A thread that is not attached, or is in a blocking scope, waits here instead, for up
 * to 10 ms for each MB. */
void riffle_add_outside_bytes(riffle_heap *heap, ptrdiff_t bytes);

/* A pause lasts from when the collector asks all threads to stop until it releases them; a normal
 * cycle has none. A handshake is a request that each thread answers by itself. A stall is
 * any other time in which an allocating thread waited for the collector or helped it. Young objects
 * are those that have survived no collection, or only one. */
typedef enum riffle_stat_id {
    RIFFLE_STAT_CONCURRENT_CYCLES,  /* cycles finished beside the program, young ones included */
    RIFFLE_STAT_DEGENERATED_CYCLES, /* cycles finished in a pause */
    RIFFLE_STAT_FULL_CYCLES,        /* full collections */
    RIFFLE_STAT_EVACUATED_BYTES,    /* moved while the program ran */
    RIFFLE_STAT_USED_BYTES,         /* not free for allocation now */
    RIFFLE_STAT_COMMITTED_BYTES,    /* heap memory held from the system now */
    RIFFLE_STAT_PAUSES,
    RIFFLE_STAT_PAUSE_NS,
    RIFFLE_STAT_MAX_PAUSE_NS,
    RIFFLE_STAT_STALL_NS,
    RIFFLE_STAT_MAX_STALL_NS,
    RIFFLE_STAT_STALLS,
    RIFFLE_STAT_YOUNG_CYCLES,     /* the concurrent cycles that traced young objects only */
    RIFFLE_STAT_SAFEPOINT_NS,     /* the part of the pauses spent waiting for threads to stop */
    RIFFLE_STAT_MAX_SAFEPOINT_NS, /* the longest such wait */
    RIFFLE_STAT_ALLOCATED_BYTES,  /* handed to threads since the heap was created */
    RIFFLE_STAT_LIVE_BYTES,       /* kept by the last collection; a young one keeps all old data */
    RIFFLE_STAT_OUTSIDE_BYTES,    /* the sum reported with riffle_add_outside_bytes */
    RIFFLE_STAT_MAX_HEAP_BYTES,   /* the limit in force */
    RIFFLE_STAT_HANDSHAKES,       /* answers that threads have given to the collector */
    RIFFLE_STAT_HANDSHAKE_NS,     /* the time that those answers took, summed over all threads */
    RIFFLE_STAT_MAX_HANDSHAKE_NS, /* the longest time for which a handshake held a thread */
    RIFFLE_STAT_STRAGGLERS,       /* times that a thread was late because it broke rule 3 or 4 */

    /* The collector's own memory, which max_heap does not cover. */
    RIFFLE_STAT_TABLE_BYTES = 23, /* the most that this heap's tables and queues take now */
    RIFFLE_STAT_RECORD_BYTES      /* taken from malloc, by all the heaps and types of the process */
} riffle_stat_id;

/* The current value of a statistic; 0 for an unknown one. */
uint64_t riffle_stat(riffle_heap *heap, riffle_stat_id id);

#include "riffle/runtime.h"
#include "riffle/value.h"

/* ---- Hosts with their own thread context -----------------------------------------------------
 * The inline functions find the running thread's context through the macro RIFFLE_CONTEXT, which
 * reads thread-local storage. To get it some other way, define RIFFLE_CONTEXT before including this
 * header. It must evaluate to what riffle_current_context() gives on the running thread. */
/* NOLINTNEXTLINE(readability-redundant-declaration): the inline functions need it earlier */
riffle_context *riffle_current_context(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif

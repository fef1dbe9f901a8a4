/* The part of riffle.h that is for language runtimes: narrow and weak references, reference maps,
 * precise frames, fibers and inspection. A program that uses none of it pays for none of it. */
#ifndef RIFFLE_RUNTIME_H
#define RIFFLE_RUNTIME_H

/* ---- Narrow references ---------------------------------------------------------------------- */

/* A narrow slot: 4 bytes, for heaps of up to 32 GB, used with the same barriers as a wide (8-byte)
 * RIFFLE_REF. It must lie in an object or a mapped frame, and holds only NULL or an object of the
 * heap: no immediate and no outside address. A heap that was given no max_heap lowers its limit to
 * 32g for the first object with such a slot. If a larger max_heap was given, or the heap has grown
 * beyond that already, the allocation gives NULL with EOVERFLOW. */
#define RIFFLE_REF32(T) RIFFLE_REF32_(T)

/* riffle_new_refs and riffle_copy_refs for narrow slots. */
void *riffle_new_refs32(size_t n);
void riffle_copy_refs32(void *to, const void *from, size_t n);

/* ---- Weak references ------------------------------------------------------------------------ */

/* Both are for fields of a heap object. A weak field does not keep its target alive, and reads as
 * NULL once a collection has found the target dead. A soft field does keep its target alive until
 * memory is short; all soft fields are cleared before an allocation fails. List these fields in
 * RIFFLE_TYPE like any other.
 *
 * Do not load a weak field in a loop to see its target die: a load while the collector is looking
 * for live objects keeps the target alive for that cycle. */
#define RIFFLE_WEAK_REF(T) RIFFLE_REF_(T, RIFFLE_WEAK_)
#define RIFFLE_SOFT_REF(T) RIFFLE_REF_(T, RIFFLE_SOFT_)

/* A weak field with the words and the barriers of a RIFFLE_TAGGED. Once its target is dead, it
 * reads as the word 0. A word that is no reference stays. */
#define RIFFLE_WEAK_TAGGED(mask, match)                                                            \
    RIFFLE_WORD_(RIFFLE_SCHEME_(mask, match) - RIFFLE_TAGGED_ + RIFFLE_WEAK_TAGGED_)

/* These ask whether a weak or soft field reads as NULL or 0, and copy one to a weak field. Neither
 * keeps the target alive, so a table may be swept or rehashed with them at any time. Nor do
 * riffle_copy_structs, riffle_clone and riffle_resize keep the targets of weak fields. */
#define riffle_is_cleared(slot) RIFFLE_IS_CLEARED_(slot, RIFFLE_UNIQUE_)
#define riffle_copy_weak(to, from) RIFFLE_COPY_WEAK_(to, from, RIFFLE_UNIQUE_)

/* As riffle_handle_new, but riffle_handle_get gives NULL once the object is dead. */
riffle_handle *riffle_weak_handle_new(const void *object);

/* Whether riffle_handle_get would give NULL. It keeps nothing alive. */
bool riffle_handle_is_cleared(const riffle_handle *handle);

/* An ephemeron is an immutable pair in the heap, for the entries of a weak-keyed table. It keeps
 * its value alive only as long as something else keeps its key alive. Both read as NULL once the
 * key is dead. */
typedef struct riffle_ephemeron riffle_ephemeron;
riffle_ephemeron *riffle_ephemeron_new(const void *key, const void *value);
void *riffle_ephemeron_key(const riffle_ephemeron *ephemeron);
void *riffle_ephemeron_value(const riffle_ephemeron *ephemeron);

/* Whether its key reads as NULL. It keeps nothing alive, and nor does moving an ephemeron from one
 * slot to another. */
bool riffle_ephemeron_is_cleared(const riffle_ephemeron *ephemeron);

/* Once `object` is unreachable, the collector clears the weak references that live objects have to
 * it, and queues `finalizer`. The object and all that it reaches stay alive for the finalizer.
 * Objects that die together, such as those that refer to each other, are queued in no particular
 * order. Gives 0, EINVAL (not an object of this heap) or ENOMEM. */
typedef void riffle_finalizer_fn(void *object, void *argument);
int riffle_add_finalizer(void *object, riffle_finalizer_fn *finalizer, void *argument);

/* Gives the finalizer to every object of `type` that is allocated afterwards, in any heap. Such an
 * allocation is a call, and fails with ENOMEM if the finalizer cannot be recorded. The elements of
 * an array, embedded structs and frame-local objects get none. Gives 0, EINVAL, ENOMEM, or EBUSY if
 * the type has had objects without this finalizer. Any thread may call it. */
int riffle_set_type_finalizer(riffle_type *type, riffle_finalizer_fn *finalizer, void *argument);

/* Takes back the finalizers that an object has been given so far, its type's too, except those that
 * are queued already. Gives 0, EINVAL (not an object of this heap) or ENOMEM. */
int riffle_remove_finalizers(void *object);

/* Runs the queued finalizers on this thread, each once, and gives their number. If none is queued,
 * it first waits up to `wait_ns` for one. riffle_heap_destroy runs none. */
size_t riffle_run_finalizers(uint64_t wait_ns);

/* Runs every finalizer that is left, of live objects too, as a runtime does when it closes. Gives
 * how many ran on this thread, which need not be attached. Finalizers that these add are run as
 * well, to a depth of 16, so that one which renews itself does not run for ever. */
size_t riffle_run_all_finalizers(riffle_heap *heap);

/* ---- Reference maps -------------------------------------------------------------------------
 * A map says where the references are in a frame, a register area or an object. It has an entry of
 * 4 bits for each 8 bytes. Any thread may use a map, and many may read the same map at once. A call
 * that takes a riffle_error gives false on failure and leaves the map as it was. It writes the
 * cause to `error`, which may be NULL. */

enum {
    RIFFLE_MAP_NONE = 0,
    RIFFLE_MAP_WIDE = 1,
    RIFFLE_MAP_NARROW = 2,      /* in an entry: in the first 4 of the 8 bytes */
    RIFFLE_MAP_NARROW_HIGH = 4, /* in the second 4; an entry may have both narrow bits */
    RIFFLE_MAP_DERIVED = 8,     /* an interior pointer to a movable object, which is refused */

    /* What riffle_map_entry gives for the slots that the functions of these names have set. */
    RIFFLE_MAP_TAGGED = 9,
    RIFFLE_MAP_WEAK = 10,
    RIFFLE_MAP_INNER = 12
};

/* NULL with errno = ENOMEM if the process is out of memory. */
riffle_map *riffle_map_new(void);
riffle_map *riffle_map_clone(const riffle_map *map);
void riffle_map_free(riffle_map *map); /* NULL is ignored */

/* Grows the map in advance to cover `size` bytes, at most 2 GB. The calls that set entries also
 * grow it as needed. */
bool riffle_map_grow(riffle_map *map, size_t size, riffle_error *error);

/* Adds `count` adjacent references, RIFFLE_MAP_WIDE or RIFFLE_MAP_NARROW, from `offset`. */
bool riffle_map_set(riffle_map *map, size_t offset, unsigned kind, size_t count,
                    riffle_error *error);

/* These add `count` adjacent RIFFLE_TAGGED, RIFFLE_WEAK_REF or RIFFLE_INNER_REF slots. All the
 * tagged slots of a map have one mask and match. In a frame, a weak slot counts as a strong one. */
bool riffle_map_set_tagged(riffle_map *map, size_t offset, size_t count, uint64_t mask,
                           uint64_t match, riffle_error *error);
bool riffle_map_set_weak(riffle_map *map, size_t offset, size_t count, riffle_error *error);
bool riffle_map_set_inner(riffle_map *map, size_t offset, size_t count, riffle_error *error);

/* These write and read the entry for the 8 bytes at `offset`. */
bool riffle_map_set_entry(riffle_map *map, size_t offset, unsigned entry, riffle_error *error);
unsigned riffle_map_entry(const riffle_map *map, size_t offset);

/* Adds every reference of `from`. Fails if the two have different kinds of slot in one place. */
bool riffle_map_merge(riffle_map *map, const riffle_map *from, riffle_error *error);

/* Both ignore trailing empty entries. */
bool riffle_map_equal(const riffle_map *a, const riffle_map *b);
uint64_t riffle_map_hash(const riffle_map *map);

/* Checks that every entry is legal, and that every reference lies within `size` bytes. */
bool riffle_map_verify(const riffle_map *map, size_t size, riffle_error *error);

/* Writes text such as "{0:wide 12:narrow}". As snprintf does, it truncates the text to fit and
 * gives the full length. */
size_t riffle_map_print(const riffle_map *map, char *buffer, size_t size);

/* ---- Precise frames -------------------------------------------------------------------------
 * A frame tells the collector, through a map, exactly which locals hold references. A mapped slot
 * is a plain pointer, or a RIFFLE_REF32, that its thread reads and writes with no barrier. At every
 * safepoint, blocking scopes included, it must hold a value that a RIFFLE_REF may hold, and the
 * collector may rewrite it. No slot may be in two maps at once. A thread must not touch its frames
 * or their slots inside a blocking scope. */

/* As riffle_attach, but the thread's stack is not scanned: only its frames keep objects alive, and
 * a pointer anywhere else is invalid after a safepoint. An object that is passed to a Riffle call
 * stays valid during the call, but one that holds a mutex or a condition variable must be pinned.
 * The stack is still scanned while a plain riffle_attach to the same heap is in force, whether that
 * call came before this one or after. */
int riffle_attach_precise(riffle_heap *heap);

typedef struct riffle_frame {
    void *slots; /* on the stack or anywhere else outside the heap */
    const riffle_map *map;
    void *registers; /* a second area; both maps may be NULL, or be switched at any time */
    const riffle_map *register_map;
    struct riffle_frame *caller_;
    struct riffle_local_ *locals_;
} riffle_frame;

/* Pushes `frame` with the given `slots` and `map`, and no register area. A thread that attached
 * with plain riffle_attach may push frames too. */
static inline void riffle_frame_push(riffle_frame *frame, void *slots, const riffle_map *map) {
    frame->slots = slots;
    frame->map = map;
    frame->registers = NULL;
    frame->register_map = NULL;
    frame->locals_ = NULL;
    frame->caller_ = RIFFLE_CONTEXT->frames;
    RIFFLE_CONTEXT->frames = frame;
}

/* Pops `frame`, and any above it. */
static inline void riffle_frame_pop(const riffle_frame *frame) {
    RIFFLE_CONTEXT->frames = frame->caller_;
}

/* Save the top frame, which may be NULL, beside a setjmp, and unwind to it first thing after the
 * longjmp. Inside a blocking scope, do not abandon frames by longjmp, pthread_exit or
 * cancellation. */
static inline riffle_frame *riffle_frame_top(void) {
    return RIFFLE_CONTEXT->frames;
}
static inline void riffle_frame_unwind(riffle_frame *top) {
    RIFFLE_CONTEXT->frames = top;
}

/* ---- Value stacks ---------------------------------------------------------------------------
 * A value stack is a frame whose slots run from `bottom` up to, but not including, wherever the
 * pointer at `top` points at each safepoint. So pushing and popping a value are plain C, and what
 * lies above the top keeps nothing alive. The rules for mapped slots apply below the top. To move
 * the values, as realloc does, set `frame.slots` and the top with no safepoint in between. Pop the
 * stack with riffle_frame_pop(&stack->frame). The values are plain pointers or tagged words of any
 * scheme, of which riffle_value is one. */

typedef struct riffle_value_stack {
    riffle_frame frame;
    uint64_t kind_;
} riffle_value_stack;

/* The values are plain pointers. `top` is the address of the variable, such as &vm.top. */
void riffle_frame_push_stack(riffle_value_stack *stack, void *bottom, const void *top);

/* The values are tagged words of 64 bits, as in RIFFLE_TAGGED(mask, match). Gives false with errno
 * = EINVAL, and pushes nothing, if RIFFLE_TAGGED would refuse those. */
bool riffle_frame_push_tagged_stack(riffle_value_stack *stack, void *bottom, const void *top,
                                    uint64_t mask, uint64_t match);

/* ---- Frame-local objects --------------------------------------------------------------------
 * A local object lies outside the heap, but its fields are used like any other object's. What it
 * refers to stays alive until its frame is popped. Only the mapped slots and local objects of the
 * same stack may refer to it. Call riffle_escape before passing it to a call that is a safepoint,
 * such as riffle_clone. An inspection may move it to the heap at any safepoint, so read its address
 * from a mapped slot afterwards. */

typedef struct __attribute__((aligned(16))) riffle_local_ {
    struct riffle_local_ *next;
    void *copy;
    uint64_t length, header;
} riffle_local_;

/* The type of a variable that can hold a local T. */
#define RIFFLE_LOCAL(T)                                                                            \
    struct {                                                                                       \
        riffle_local_ riffle_head_;                                                                \
        T riffle_object_;                                                                          \
    }

/* Creates a zeroed object in the `size` bytes of `storage`, a RIFFLE_LOCAL that must outlast
 * `frame`. Gives NULL with EINVAL if the object does not fit there or takes over 8 KB, or if the
 * type ends in an array or has a RIFFLE_CONSERVATIVE_WORD. */
void *riffle_local_new(riffle_frame *frame, riffle_type *type, void *storage, size_t size);

/* Moves one of this thread's local objects, and the local ones that it reaches, to the heap, and
 * rewrites the thread's references to them. Gives its new address; any other pointer is given back
 * unchanged. If there is no room, it changes nothing and gives NULL with errno = ENOMEM, without
 * calling the out-of-memory callback. A safepoint. */
void *riffle_escape(void *object);

/* ---- Inspection -----------------------------------------------------------------------------
 * For debuggers and profilers, on an attached thread. An inspection waits for the collection under
 * way, stops the threads concerned, and moves their local objects to the heap. Its callback may
 * read objects, also with riffle_load, but not allocate, store, or keep a pointer. Each gives 0, or
 * ENOMEM if there is no room for a thread's local objects, which then stay as they were. */

/* Writes up to `capacity` ids of attached threads, as gettid gives them; gives how many there are.
 */
size_t riffle_list_threads(riffle_heap *heap, int *ids, size_t capacity);

/* Calls `callback` for each mapped slot of one thread, from its top frame (depth 0) down. Gives
 * ESRCH if that thread is not attached. */
typedef void riffle_frame_fn(size_t depth, const riffle_frame *frame, const void *slot,
                             void *object, void *argument);
int riffle_inspect_frames(int thread_id, riffle_frame_fn *callback, void *argument);

/* Stops every thread, and calls `callback` once for each object that is reachable through ordinary
 * or soft references. */
typedef void riffle_object_fn(void *object, void *argument);
int riffle_inspect_heap(riffle_object_fn *callback, void *argument);

/* ---- Fibers ---------------------------------------------------------------------------------
 * A fiber that is not running is parked. Its frames are roots, and so are its locals, with the
 * values that they had at the switch. No other code may write a pointer into a parked stack. If
 * fibers migrate between threads, define RIFFLE_CONTEXT as riffle_current_context(). Otherwise the
 * compiler may keep one thread's thread-local address across a switch. */

typedef struct riffle_fiber riffle_fiber;

/* Registers a stack that nothing is running on yet. NULL with errno = EINVAL or ENOMEM. */
riffle_fiber *riffle_fiber_new(void *stack, size_t size);

/* Call it just before switching stacks, with no other Riffle call in between. NULL stands for the
 * thread's own stack. It is not a safepoint. Do not call it inside a blocking scope or a callback
 * from Riffle. */
void riffle_fiber_switch(riffle_fiber *to);

/* Call it before freeing the fiber's stack, while running on another stack. NULL is ignored. */
void riffle_fiber_free(riffle_fiber *fiber);

/* ---- Compilers that emit the fast paths ------------------------------------------------------
 * Byte offsets into the riffle_context and the riffle_type. docs/runtimes.md has the sequences. */
enum {
    RIFFLE_JIT_TOP = offsetof(riffle_context, top),
    RIFFLE_JIT_LIMIT = offsetof(riffle_context, limit),
    RIFFLE_JIT_FRESH_START = offsetof(riffle_context, fresh_start),
    RIFFLE_JIT_FRESH_SIZE = offsetof(riffle_context, fresh_size),
    RIFFLE_JIT_STORING = offsetof(riffle_context, storing),
    RIFFLE_JIT_MARKING = offsetof(riffle_context, slow_stores),
    RIFFLE_JIT_FORWARDING = offsetof(riffle_context, slow_loads),
    RIFFLE_JIT_REGION_SHIFT = offsetof(riffle_context, region_shift),
    RIFFLE_JIT_BASE = offsetof(riffle_context, base),
    RIFFLE_JIT_CARDED_SIZE = offsetof(riffle_context, carded_size),
    RIFFLE_JIT_CARDS = offsetof(riffle_context, cards),
    RIFFLE_JIT_NARROW_SIZE = offsetof(riffle_context, narrow_size),
    RIFFLE_JIT_FRAMES = offsetof(riffle_context, frames),
    RIFFLE_JIT_TYPE_BUMP = offsetof(riffle_type, bump),
    RIFFLE_JIT_TYPE_HEADER = offsetof(riffle_type, header),
    RIFFLE_JIT_CARD_SHIFT = RIFFLE_CARD_SHIFT_,
    RIFFLE_JIT_WIDE = RIFFLE_WIDE_, /* the `kind` of a slow path */
    RIFFLE_JIT_NARROW = RIFFLE_NARROW_,
    RIFFLE_JIT_INNER = RIFFLE_INNER_,
    RIFFLE_JIT_TAGGED = RIFFLE_TAGGED_,
    RIFFLE_JIT_CONSERVATIVE = RIFFLE_CONSERVATIVE_
};

/* The 64-bit `kind` of riffle_load_word_slow_. */
#define RIFFLE_JIT_SCHEME(mask, match) RIFFLE_PACK_SCHEME_(mask, match)

#endif

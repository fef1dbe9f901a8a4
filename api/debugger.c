/* What the gdb script, inspect/riffle_gdb.py, knows about the library's structures. It reads this
 * table, and not the debug information, which an installed library seldom has. */
#include "api/process.h"

#include "check/poison.h"

/* A constant, an address or a member's offset. */
struct debugger_entry {
    char name[48];
    uintptr_t value;
    size_t size; /* of a member */
};

#define CONSTANT(name)                                                                             \
    { #name, name, 0 }
#define SIZE(tag)                                                                                  \
    { #tag, sizeof(struct tag), 0 }
#define MEMBER(tag, path)                                                                          \
    { #tag "." #path, offsetof(struct tag, path), sizeof(__typeof__(((struct tag *)0)->path)) }
#define OF_HEAP(name, path)                                                                        \
    { "heap." #name, offsetof(riffle_heap, path), sizeof(__typeof__(((riffle_heap *)0)->path)) }
#define OF_SPACE(name) OF_HEAP(name, collector.space.name)

/* Up to an empty name. */
__attribute__((visibility("default"))) const struct debugger_entry riffle_debugger_[] = {
    {"heaps", (uintptr_t)&process_heaps.lh_first, 0},
    {"types", (uintptr_t)type_table, 0},

    OF_HEAP(next, link.le_next),
    OF_HEAP(label, observers.outlets.label),
    OF_HEAP(max_heap, collector.free_set.max_heap),
    OF_HEAP(used, collector.free_set.used),
    OF_HEAP(committed, collector.free_set.committed),
    OF_HEAP(live, collector.live_bytes),
    OF_HEAP(stopped, collector.stopped),
    OF_HEAP(marking, collector.world.barriers.marking),
    OF_HEAP(forwarding, collector.world.barriers.forwarding),
    OF_HEAP(threads, collector.world.threads.lh_first),
    OF_HEAP(concurrent, observers.stats.concurrent_cycles),
    OF_HEAP(degenerated, observers.stats.degenerated_cycles),
    OF_HEAP(full, observers.stats.full_cycles),
    OF_SPACE(base),
    OF_SPACE(size),
    OF_SPACE(movable_size),
    OF_SPACE(region_size),
    OF_SPACE(regions_touched),
    OF_SPACE(large_threshold),
    OF_SPACE(poisoner),
    OF_SPACE(regions),
    OF_SPACE(epochs),
    OF_SPACE(bitmaps),
    OF_SPACE(anchors),
    OF_SPACE(large_pages),

    SIZE(region),
    MEMBER(region, state),
    SIZE(large_page),
    MEMBER(large_page, back),
    MEMBER(large_page, pages),

    MEMBER(thread, link.le_next),
    MEMBER(thread, task.id),
    MEMBER(thread, state),
    MEMBER(thread, blocking_depth),
    MEMBER(thread, precise),
    MEMBER(thread, last_call),

    SIZE(type),
    MEMBER(type, fixed_size),
    MEMBER(type, element_size),
    MEMBER(type, detail),
    MEMBER(type_detail, name),
    MEMBER(type_detail, runs),
    MEMBER(type_detail, run_count),
    MEMBER(type_detail, element_runs),
    MEMBER(type_detail, element_run_count),
    MEMBER(type_detail, tail_offset),
    MEMBER(type_detail, element_size),
    SIZE(ref_run),
    MEMBER(ref_run, offset),
    MEMBER(ref_run, count),
    MEMBER(ref_run, kind),
    MEMBER(ref_run, name),

    CONSTANT(MAX_TYPES),
    CONSTANT(RIFFLE_TYPE_SHIFT_),
    CONSTANT(RIFFLE_LENGTH_SHIFT_),
    CONSTANT(RIFFLE_FIRST_SHORT_),
    CONSTANT(RIFFLE_SHORT_BYTES_),
    CONSTANT(RIFFLE_ADDRESS_BITS_),
    CONSTANT(HEADER_PAYLOAD_MASK),
    CONSTANT(HEADER_PINNED),
    CONSTANT(HEADER_FIXED),
    CONSTANT(TAG_FORWARDED),
    CONSTANT(TAG_LENGTH),
    CONSTANT(PADDING_WORD),
    CONSTANT(SLOT_NUMBERS),
    {"narrow kinds", KINDS_WITH(TRAIT_NARROW), 0},
    {"tagged kinds", KINDS_WITH(TRAIT_TAGGED | TRAIT_CONSERVATIVE), 0},
    CONSTANT(NARROW_LINEAR),
    CONSTANT(NARROW_PAGE),
    CONSTANT(LARGE_LEAD),
    CONSTANT(LARGE_PAGE_SIZE),
    CONSTANT(TILE_SIZE),
    CONSTANT(ANCHOR_SIZE),
    CONSTANT(BITMAP_LIVE),
    CONSTANT(BITMAP_AGED),
    CONSTANT(POISON_PATTERN),
    {"", 0, 0},
};

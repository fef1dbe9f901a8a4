#include "inspect/snapshot.h"

#include <errno.h>

#include "inspect/names.h"
#include "inspect/numbering.h"
#include "inspect/reachable.h"
#include "threads/frames.h"

/* Readers know these by their places in V8's own lists. */
enum node_type { NODE_OBJECT = 3, NODE_SYNTHETIC = 9 };
enum edge_type { EDGE_ELEMENT = 1, EDGE_PROPERTY = 2, EDGE_WEAK = 6 };
#define NODE_FIELDS 7

static const char meta[] =
    "{\"snapshot\":{\"meta\":{"
    "\"node_fields\":[\"type\",\"name\",\"id\",\"self_size\",\"edge_count\",\"trace_node_id\","
    "\"detachedness\"],"
    "\"node_types\":[[\"hidden\",\"array\",\"string\",\"object\",\"code\",\"closure\",\"regexp\","
    "\"number\",\"native\",\"synthetic\",\"concatenated string\",\"sliced string\",\"symbol\","
    "\"bigint\"],\"string\",\"number\",\"number\",\"number\",\"number\",\"number\"],"
    "\"edge_fields\":[\"type\",\"name_or_index\",\"to_node\"],"
    "\"edge_types\":[[\"context\",\"element\",\"property\",\"internal\",\"hidden\",\"shortcut\","
    "\"weak\"],\"string_or_number\",\"node\"],"
    "\"location_fields\":[\"object_index\",\"script_id\",\"line\",\"column\"]},";

/* The nodes, in order: these, the objects, the stacks, and the roots of more than one slot. */
enum { TOP_NODE, ROOTS_NODE, HANDLES_NODE, PINS_NODE, FIRST_OBJECT_NODE };

enum pass { PASS_COUNT, PASS_NODES, PASS_EDGES };

struct snapshot {
    struct collector *collector;
    struct output *output;
    struct numbering objects;
    struct names names;

    enum pass pass;
    size_t nodes, edges; /* so far in this pass */
    size_t own_edges;    /* of the node that is being walked */
    ref_t holder;
};

static void row_write(struct output *output, bool first, const size_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++) {
        output_text(output, i ? "," : first ? "" : "\n,");
        output_number(output, numbers[i]);
    }
}

/* `label` is an element's index, or else a name's. */
static void edge_add(struct snapshot *snapshot, enum edge_type type, size_t label, size_t node) {
    if (snapshot->pass == PASS_EDGES) {
        const size_t row[] = {type, label, node * NODE_FIELDS};
        row_write(snapshot->output, snapshot->edges == 0, row, COUNT_OF(row));
    }
    snapshot->edges++;
    snapshot->own_edges++;
}

static void reference_add(struct snapshot *snapshot, enum edge_type type, size_t label, ref_t ref) {
    size_t number = 0;
    if (numbering_find(&snapshot->objects, ref, &number)) {
        edge_add(snapshot, type, label, FIRST_OBJECT_NODE + number);
    }
}

/* After its edges. V8 gives objects odd ids, and readers hold sizes in 32 bits. */
static void node_add(struct snapshot *snapshot, struct name name, size_t size) {
    size_t index = names_index(&snapshot->names, name);
    if (snapshot->pass == PASS_NODES) {
        /* DevTools measures distances from the top node's children that are not synthetic. */
        const size_t row[NODE_FIELDS] = {snapshot->nodes == TOP_NODE ? NODE_SYNTHETIC : NODE_OBJECT,
                                         index, 2 * snapshot->nodes + 1, size_min(size, UINT32_MAX),
                                         snapshot->own_edges};
        row_write(snapshot->output, snapshot->nodes == 0, row, COUNT_OF(row));
    }
    snapshot->nodes++;
    snapshot->own_edges = 0;
}

static struct name name_of(enum name_kind kind, uintptr_t subject) {
    return (struct name){kind, subject, 0};
}

static struct name name_of_text(const char *text) {
    return name_of(NAME_TEXT, (uintptr_t)text);
}

/* An ephemeron shows as what retains its value, for as long as its key lives. */
static bool edge_retains(const struct snapshot *snapshot, slot_kind_t kind) {
    const riffle_ephemeron *pair = (const riffle_ephemeron *)snapshot->holder;
    size_t unused = 0;
    return slot_retains(kind) ||
           (kind == SLOT_VALUE && (!space_holds(&snapshot->collector->space, pair->key) ||
                                   numbering_find(&snapshot->objects, pair->key, &unused)));
}

static void field_walk(void *argument, void *slot, slot_kind_t kind) {
    struct snapshot *snapshot = argument;
    ref_t ref = locate_slot(&snapshot->collector->space, slot, kind);
    if (!ref) {
        return;
    }
    const struct type *type = type_of(header_load(snapshot->holder));
    size_t offset = (uintptr_t)slot - snapshot->holder;
    size_t tail = type->detail->tail_offset;
    size_t stride = type->detail->element_size;
    bool in_tail = stride && offset >= tail;
    bool retains = edge_retains(snapshot, kind);
    if (in_tail && retains && stride == slot_size(kind)) {
        reference_add(snapshot, EDGE_ELEMENT, (offset - tail) / stride, ref);
        return;
    }
    struct name name = {NAME_FIELD, (uintptr_t)type,
                        in_tail ? tail + (offset - tail) % stride : offset};
    reference_add(snapshot, retains ? EDGE_PROPERTY : EDGE_WEAK,
                  names_index(&snapshot->names, name), ref);
}

static void objects_walk(struct snapshot *snapshot) {
    size_t cursor = 0;
    while (snapshot->output->status == 0 &&
           (snapshot->holder = numbering_next(&snapshot->objects, &cursor)) != 0) {
        const struct type *type = type_of(header_load(snapshot->holder));
        object_visit(snapshot->holder, type, field_walk, snapshot);
        node_add(snapshot, name_of_text(type->detail->name), object_size(snapshot->holder, type));
    }
}

/* Skips fibers that hold nothing, such as those that have never run. */
static const struct stack *stack_from(const struct stack *stack) {
    while (stack && !stack->thread_id && !stack->capture.count && !stack->frames) {
        stack = TAILQ_NEXT(stack, link);
    }
    return stack;
}

static void captured_walk(void *argument, ref_t object) {
    struct snapshot *snapshot = argument;
    reference_add(snapshot, EDGE_ELEMENT, snapshot->own_edges, object);
}

static void frame_slot_walk(void *argument, void *slot, slot_kind_t kind) {
    const struct snapshot *snapshot = argument;
    captured_walk(argument, locate_slot(&snapshot->collector->space, slot, kind));
}

static void stack_walk(struct snapshot *snapshot, const struct stack *stack) {
    frames_visit(stack->frames, frame_slot_walk, snapshot);
    capture_visit(&stack->capture, &snapshot->collector->space, ALL_RECORDS, captured_walk,
                  snapshot);
    node_add(snapshot,
             !stack->thread_id ? name_of_text("(Stack of a parked fiber)")
                               : name_of(NAME_THREAD, (uintptr_t)stack->thread_id),
             0);
}

/* How many slots a range of the program's has; 0 for a block of handles. */
static size_t root_length(const struct root_range *range) {
    return range->is_block ? 0 : range_size(range->slots) / WORD;
}

static ref_t root_target(const struct snapshot *snapshot, const struct root_range *range,
                         size_t index) {
    return locate_slot(&snapshot->collector->space, (slot_t *)range->slots.start + index,
                       range->kind);
}

static void roots_walk(struct snapshot *snapshot, size_t next_node) {
    struct roots *roots = &snapshot->collector->roots[ROOTS_STRONG];
    const struct root_range *range = NULL;
    LIST_FOREACH (range, &roots->ranges, link) {
        size_t length = root_length(range);
        struct name name = name_of(NAME_ROOT, range->slots.start);
        if (length == 1) {
            reference_add(snapshot, EDGE_PROPERTY, names_index(&snapshot->names, name),
                          root_target(snapshot, range, 0));
        } else if (length > 1) {
            edge_add(snapshot, EDGE_PROPERTY, names_index(&snapshot->names, name), next_node++);
        }
    }
    node_add(snapshot, name_of_text("(Roots)"), 0);
}

static void root_arrays_walk(struct snapshot *snapshot) {
    struct roots *roots = &snapshot->collector->roots[ROOTS_STRONG];
    const struct root_range *range = NULL;
    LIST_FOREACH (range, &roots->ranges, link) {
        size_t length = root_length(range);
        if (length > 1) {
            for (size_t i = 0; i < length; i++) {
                reference_add(snapshot, EDGE_ELEMENT, i, root_target(snapshot, range, i));
            }
            node_add(snapshot, name_of(NAME_ROOT, range->slots.start), 0);
        }
    }
}

/* A pin keeps its object through a handle of its own. */
static bool handle_is_a_pin(struct pin_table *pins, const slot_t *handle) {
    lock_acquire(pin_table_lock(pins, *handle));
    const struct pin *pin = pin_table_find(pins, *handle);
    lock_release(pin_table_lock(pins, *handle));
    return pin && pin->root == handle;
}

static void handles_walk(struct snapshot *snapshot, bool of_pins) {
    struct collector *collector = snapshot->collector;
    const struct root_range *range = NULL;
    LIST_FOREACH (range, &collector->roots[ROOTS_STRONG].ranges, link) {
        if (!range->is_block) {
            continue;
        }
        for (const slot_t *slot = (slot_t *)range->slots.start; (uintptr_t)slot < range->slots.end;
             slot++) {
            if (handle_is_a_pin(&collector->pins, slot) == of_pins) {
                reference_add(snapshot, EDGE_ELEMENT, snapshot->own_edges, *slot);
            }
        }
    }
    node_add(snapshot, name_of_text(of_pins ? "(Pins)" : "(Handles)"), 0);
}

static void graph_walk(struct snapshot *snapshot, enum pass pass) {
    const struct stack *stacks = stack_from(TAILQ_FIRST(&snapshot->collector->world.stacks.list));
    snapshot->pass = pass;
    snapshot->nodes = snapshot->edges = 0;
    for (size_t node = ROOTS_NODE; node < FIRST_OBJECT_NODE; node++) {
        edge_add(snapshot, EDGE_ELEMENT, snapshot->own_edges, node);
    }
    size_t next_node = FIRST_OBJECT_NODE + snapshot->objects.count;
    for (const struct stack *stack = stacks; stack; stack = stack_from(TAILQ_NEXT(stack, link))) {
        edge_add(snapshot, EDGE_ELEMENT, snapshot->own_edges, next_node++);
    }
    node_add(snapshot, name_of_text(""), 0);
    roots_walk(snapshot, next_node);
    handles_walk(snapshot, false);
    handles_walk(snapshot, true);
    objects_walk(snapshot);
    for (const struct stack *stack = stacks; stack; stack = stack_from(TAILQ_NEXT(stack, link))) {
        stack_walk(snapshot, stack);
    }
    root_arrays_walk(snapshot);
}

static bool graph_write(struct snapshot *snapshot) {
    struct output *output = snapshot->output;
    numbering_close(&snapshot->objects);
    graph_walk(snapshot, PASS_COUNT);
    if (snapshot->names.failed) {
        return false;
    }
    output_text(output, meta);
    output_printf(output,
                  "\"node_count\":%zu,\"edge_count\":%zu,\"trace_function_count\":0},\n\"nodes\":[",
                  snapshot->nodes, snapshot->edges);
    graph_walk(snapshot, PASS_NODES);
    output_text(output, "],\n\"edges\":[");
    graph_walk(snapshot, PASS_EDGES);
    output_text(output, "],\n\"trace_function_infos\":[],\"trace_tree\":[],\"samples\":[],"
                        "\"locations\":[],\n\"strings\":[");
    names_write(&snapshot->names, output);
    output_text(output, "]}\n");
    return true;
}

static void object_note(void *objects, ref_t object) {
    numbering_add(objects, object);
}

int snapshot_write(struct collector *collector, struct output *output) {
    struct snapshot snapshot = {.collector = collector, .output = output};
    bool written = numbering_init(&snapshot.objects, &collector->space) &&
                   reachable_each(collector, object_note, &snapshot.objects) &&
                   graph_write(&snapshot);
    names_destroy(&snapshot.names);
    numbering_destroy(&snapshot.objects);
    return written ? 0 : ENOMEM;
}

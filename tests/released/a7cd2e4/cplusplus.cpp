// riffle.h compiles as C++17, and its macros work there.
#undef NDEBUG
#include <cassert>
#include <cstring>
#include <type_traits>

#include <riffle.h>

// NOLINTBEGIN(cert-err58-cpp): it takes a call inside RIFFLE_TYPE's sizeof for one that runs.

struct Node {
    RIFFLE_REF(Node) next;
    long value;
};
RIFFLE_DECLARE_TYPE(node_type, Node);
RIFFLE_TYPE(node_type, Node, next);

using NodeRef = RIFFLE_REF(Node);

struct Holder {
    NodeRef several[2];
    RIFFLE_REF32(Node) narrow;
    RIFFLE_WEAK_REF(Node) weak;
    RIFFLE_SOFT_REF(Node) soft;
};
static RIFFLE_TYPE(holder_type, Holder, several, narrow, weak, soft);

struct Text {
    NodeRef owner;
    char letters[];
};
static RIFFLE_TYPE_WITH_BYTES(text_type, letters, Text, owner);

struct Row {
    long id;
    NodeRef cells[];
};
static RIFFLE_TYPE_WITH_REFS(row_type, cells, Row);

struct Table {
    long id;
    Node entries[];
};
static RIFFLE_TYPE_WITH_STRUCTS(table_type, entries, node_type, Table);

// NOLINTEND(cert-err58-cpp)

static riffle_heap *heap;

static Node *list_new(long n) {
    Node *list = nullptr;
    for (long i = 1; i <= n; i++) {
        Node *node = RIFFLE_NEW(node_type);
        node->value = i;
        riffle_store(&node->next, list);
        list = node;
    }
    return list;
}

static bool list_is_whole(Node *list, long n) {
    for (; list && list->value == n; n--) {
        list = riffle_load(&list->next);
    }
    return !list && n == 0;
}

static void collect_both_ways() {
    uint64_t concurrent = riffle_stat(heap, RIFFLE_STAT_CONCURRENT_CYCLES);
    uint64_t full = riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES);
    riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
    riffle_collect(heap, RIFFLE_COLLECT_FULL);
    assert(riffle_stat(heap, RIFFLE_STAT_CONCURRENT_CYCLES) > concurrent);
    assert(riffle_stat(heap, RIFFLE_STAT_FULL_CYCLES) > full);
}

static void every_kind_of_slot_gives_a_typed_pointer() {
    Holder *holder = RIFFLE_NEW(holder_type);
    Node *kept = list_new(5);
    riffle_store(&holder->several[1], list_new(500));
    riffle_store(&holder->narrow, list_new(3));
    riffle_store(&holder->weak, kept);
    riffle_store(&holder->soft, kept);
    assert(riffle_cas(&holder->several[0], nullptr, kept));
    collect_both_ways();
    riffle_poll();
    auto loaded = riffle_load(&holder->several[1]);
    static_assert(std::is_same_v<decltype(loaded), Node *>);
    assert(list_is_whole(loaded, 500));
    assert(list_is_whole(riffle_exchange(&holder->narrow, nullptr), 3));
    assert(riffle_load(&holder->weak) == kept && riffle_load(&holder->soft) == kept);
    assert(std::strcmp(riffle_type_name(riffle_type_of(holder)), "Holder") == 0);
    riffle_keep_alive(kept);
}

static void flexible_arrays_are_traced() {
    Text *text = RIFFLE_NEW_FLEX(text_type, 6);
    std::memcpy(text->letters, "hello", 6);
    Row *row = RIFFLE_NEW_FLEX(row_type, 3);
    riffle_store(&row->cells[2], list_new(10));
    Table *table = RIFFLE_NEW_FLEX(table_type, 2);
    riffle_store(&table->entries[1].next, list_new(20));
    auto *refs = static_cast<NodeRef *>(riffle_new_refs(4));
    riffle_store(&refs[3], list_new(30));
    collect_both_ways();
    assert(std::strcmp(text->letters, "hello") == 0 && riffle_length(text) == 6);
    assert(list_is_whole(riffle_load(&row->cells[2]), 10));
    assert(list_is_whole(riffle_load(&table->entries[1].next), 20));
    assert(list_is_whole(riffle_load(&refs[3]), 30));
}

static void a_frame_holds_a_local_object_and_a_lambda_is_a_callback() {
    riffle_map *map = riffle_map_new();
    assert(riffle_map_set(map, 0, RIFFLE_MAP_WIDE, 1, nullptr));
    RIFFLE_LOCAL(Node) storage;
    Node *slot = nullptr;
    riffle_frame frame;
    riffle_frame_push(&frame, &slot, map);
    slot = static_cast<Node *>(riffle_local_new(&frame, &node_type, &storage, sizeof storage));
    slot->value = 1000;
    collect_both_ways();
    int found = 0;
    auto count = [](void *object, void *total) {
        if (riffle_type_of(object) == &node_type && static_cast<Node *>(object)->value == 1000) {
            ++*static_cast<int *>(total);
        }
    };
    assert(riffle_inspect_heap(count, &found) == 0 && found == 1);
    assert(slot->value == 1000);
    riffle_frame_pop(&frame);
    riffle_map_free(map);
}

int main() {
    heap = riffle_heap_create("env_prefix=none,max_heap=64m,heuristics=aggressive", nullptr);
    assert(heap && riffle_attach(heap) == 0);
    every_kind_of_slot_gives_a_typed_pointer();
    flexible_arrays_are_traced();
    a_frame_holds_a_local_object_and_a_lambda_is_a_callback();
    assert(riffle_stat(heap, RIFFLE_STAT_EVACUATED_BYTES) > 0);
    assert(riffle_format_metrics(heap, nullptr, 0) > 0);
    riffle_heap_destroy(heap);
}

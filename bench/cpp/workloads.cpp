/* `trees` and `cache` of ../workloads, in C++. They give the same checksums. */
#include "cpp/objects.hpp"

#ifdef BENCH_MIMALLOC
#include <mimalloc-new-delete.h>
#endif

/* The moves are for shared_ptr. NOLINTBEGIN(performance-move-const-arg, *NewDeleteLeaks) */
namespace {

struct node : object {
    node() = default;
    node(local<node> first, local<node> second)
        : left(std::move(first)), right(std::move(second)) {}
    field<node> left{}, right{};
    FIELDS(left, right);
};

local<node> tree_build(int depth) {
    if (depth == 0) {
        return make<node>();
    }
    local<node> left = tree_build(depth - 1);
    return make<node>(std::move(left), tree_build(depth - 1));
}

uint64_t tree_count(const node &tree) {
    const node *left = std::to_address(tree.left);
    if (!left) {
        return 1;
    }
    POLL();
    return 1 + tree_count(*left) + tree_count(*tree.right);
}

uint64_t trees_thread(const void *argument, unsigned) {
    const auto *config = static_cast<const struct config *>(argument);
    local<node> kept = tree_build(std::ilogb(config_objects(config, 1 << 21)));
    uint64_t sum = 0;
    for (int depth = 4; depth <= 16; depth += 4) {
        for (uint32_t n = config_operations(config, 1 << (24 - depth)); n > 0; n--) {
            sum += tree_count(*tree_build(depth));
        }
    }
    sum += tree_count(*kept);
    abandon(std::move(kept));
    return sum;
}

struct entry : object {
    explicit entry(uint32_t r)
        : key(24, static_cast<char>(r & 127)),
          value(32 + r % 481, static_cast<char>(r >> 8 & 127)) {}
    text key, value;
    FIELDS(key, value);
};

struct token : object {
    token(local<token> rest, uint32_t r)
        : next(std::move(rest)), word(8 + r % 57, static_cast<char>(r & 127)) {}
    field<token> next;
    text word;
    FIELDS(next, word);
};

uint64_t request_serve(sequence<entry> &entries, struct random &random) {
    local<token> tokens = nullptr;
    for (int i = 0; i < 32; i++) {
        tokens = make<token>(std::move(tokens), random_next(&random));
    }
    const auto slots = static_cast<uint32_t>(entries.size());
    uint64_t sum = 0;
    for (int i = 0; i < 2; i++) {
        const entry &found = *entries[random_next(&random) % slots];
        sum += static_cast<uint64_t>(found.key[0] + found.value[found.value.size() - 1]);
    }
    if (random_next(&random) % 4 == 0) {
        const uint32_t slot = random_next(&random) % slots;
        entries[slot] = make<entry>(random_next(&random));
    }
    for (; tokens; tokens = std::move(tokens->next)) {
        sum += static_cast<uint64_t>(tokens->word[7]);
    }
    return sum;
}

uint64_t cache_thread(const void *argument, unsigned index) {
    const auto *config = static_cast<const struct config *>(argument);
    struct random random = random_for_thread(index);
    sequence<entry> entries(config_objects(config, 1000000));
    for (auto &slot : entries) {
        slot = make<entry>(random_next(&random));
    }
    uint64_t sum = 0;
    for (uint32_t n = config_operations(config, 3000000); n > 0; n--) {
        sum += request_serve(entries, random);
    }
    abandon(std::move(entries));
    return sum;
}

template <thread_fn *run> uint64_t on_threads(const config *config) {
    return threads_sum(config->threads, run, config);
}

const workload trees = {"trees", 384, MAX_THREADS, on_threads<trees_thread>};
const workload cache = {"cache", 1024, MAX_THREADS, on_threads<cache_thread>};

} // namespace
/* NOLINTEND(performance-move-const-arg, *NewDeleteLeaks) */

#ifdef BENCH_BOEHM
const workload *const workloads[] = {&trees, &cache, nullptr};
#else
extern const workload documents;
const workload *const workloads[] = {&trees, &cache, &documents, nullptr};
#endif

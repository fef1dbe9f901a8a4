/* No destructor runs under its user. These prove most when optimised, since a compiler then drops a
 * raw pointer after its last use. */
#include "fixture.hpp"

/* With no noexcept, an exception's path would use each local. NOLINTBEGIN(*-exception-escape) */
namespace {

constexpr size_t LENGTH = 1000;
riffle::heap *heap;
long destroyed;

/* Collects, and runs the destructors of all that died. */
__attribute__((noinline)) void reap() noexcept {
    stack_scrub();
    heap->collect();
    heap->collect(RIFFLE_COLLECT_FULL);
    heap->run_destructors();
}

/* It needs no destructor, but belongs to an object that does. */
struct text {
    std::string_view view;
};

void drop_and_read(std::string_view view) noexcept;

struct entry : text {
    entry() : text{} { view = lines[0]; }
    ~entry() { destroyed++; }
    void send() const { drop_and_read(view); }
    std::vector<std::string> lines{3, std::string(LENGTH, 'a')};
};

struct holder {
    riffle::member<entry> held;
    RIFFLE_FIELDS(held);
};

/* Every way to reach one entry. */
struct shelf {
    riffle::map<int, entry> entries;
    riffle::map<int, text> texts;
    riffle::map<int, holder> holders;
    riffle::deque<entry> queue;
    riffle::member<entry> strong;
    riffle::weak<entry> faint;
    RIFFLE_FIELDS(entries, texts, holders, queue, strong, faint);
};
riffle::root<shelf> shared;
riffle::root<entry> rooted;
riffle::weak_root<entry> watched;

__attribute__((noinline)) void drop() noexcept {
    attached(*heap, [] {
        shared->entries.erase(1);
        shared->texts.erase(1);
        shared->holders.erase(1);
        shared->queue.clear();
        shared->strong = nullptr;
        rooted = nullptr;
    });
}

/* The view leads to malloc memory, so it keeps no object. */
__attribute__((noinline)) void drop_and_read(std::string_view view) noexcept {
    drop();
    reap();
    REQUIRE(destroyed == 0 && !watched.expired() && view == std::string(LENGTH, 'a'));
}

/* `use` calls drop_and_read. The entry is destroyed once it has returned, and not before. */
void expect_protection(void (*use)()) {
    riffle::heap own("max_heap=16m", riffle::destructors::manual);
    heap = &own;
    destroyed = 0;
    attached(own, [] {
        shared = riffle::make<shelf>();
        watched = rooted = shared->faint = shared->strong = riffle::make<entry>();
        shared->entries.put(1, rooted);
        shared->texts.put(1, rooted);
        shared->holders.put(1, riffle::make<holder>(rooted));
        shared->queue.push_back(rooted);
    });
    attached(own, use);
    reap();
    assert_int_equal(destroyed, 1);
    attached(own, [] { REQUIRE(watched.expired() && !watched.lock() && !shared->faint.lock()); });
    assert_true(own.stat(RIFFLE_STAT_FULL_CYCLES) >= 2);
    heap = nullptr;
}

/* Each must be the only thing in its frame that could hold the entry. */
#define PROTECTS(name, ...)                                                                        \
    void name(void **) {                                                                           \
        expect_protection([] { __VA_ARGS__; });                                                    \
    }

PROTECTS(a_local_from_a_map, auto found = shared->entries.get(1); drop_and_read(found->view))
PROTECTS(a_local_to_a_plain_base, auto found = shared->texts.get(1); drop_and_read(found->view))
PROTECTS(a_local_to_what_leads_there, auto found = shared->holders.get(1);
         drop_and_read(found->held.get()->view))
PROTECTS(a_local_that_is_assigned_later, riffle::local<const text> found; found = shared->strong;
         drop_and_read(found->view))
PROTECTS(a_member_on_the_stack, auto copy = shared->queue.front(); drop_and_read(copy.get()->view))
PROTECTS(a_locked_weak, auto found = shared->faint.lock(); drop_and_read(found->view))
PROTECTS(a_locked_weak_root, auto found = watched.lock(); drop_and_read(found->view))
PROTECTS(what_an_exchange_gives, auto old = shared->strong.exchange(nullptr);
         drop_and_read(old->view))
PROTECTS(a_call_through_a_member, shared->strong->send())
PROTECTS(a_call_through_a_root, rooted->send())
PROTECTS(a_call_through_a_temporary, shared->entries.get(1)->send())
PROTECTS(a_copy_of_a_map_s_entry, auto [key, found] = *shared->entries.begin();
         drop_and_read(found->view))

void a_range_for_over_a_local_s_field(void **) {
    expect_protection([] {
        auto found = shared->entries.get(1);
        for (const std::string &line : found->lines) {
            drop_and_read(line);
        }
    });
}

std::jmp_buf way_out;

/* No path leads to the local's destructor. */
__attribute__((noinline)) void serve_for_ever() noexcept {
    auto found = shared->entries.get(1);
    const std::string_view view = found->view;
    for (;;) {
        drop_and_read(view);
        std::longjmp(way_out, 1); /* NOLINT(cert-err52-cpp) */
    }
}

void a_local_in_a_scope_that_never_ends(void **) {
    expect_protection([] {
        if (setjmp(way_out) == 0) { /* NOLINT(cert-err52-cpp) */
            serve_for_ever();
        }
    });
}

struct partner {
    ~partner() { *found += other.lock() ? 1 : 0; }
    long *found;
    riffle::weak<partner> other;
    RIFFLE_FIELDS(other);
};

void a_destructor_finds_null_in_a_weak_pointer_to_what_died_with_it(void **) {
    long found = 0;
    riffle::heap own("max_heap=16m", riffle::destructors::manual);
    attached(own, [&] {
        auto first = riffle::make<partner>(&found);
        first->other = riffle::make<partner>(&found, first);
    });
    shake(own);
    assert_int_equal(own.run_destructors(), 2);
    assert_int_equal(found, 0);
}

void any_thread_may_copy_and_test_a_weak_root(void **) {
    riffle::weak_root<const text> copy;
    {
        riffle::heap own("max_heap=16m");
        riffle::root<entry> strong;
        riffle::weak_root<const text> faint;
        attached(own, [&] { faint = strong = riffle::make<entry>(); });
        copy = faint;
        shake(own);
        assert_true(copy && faint != nullptr);
        attached(own, [&] { REQUIRE(copy.lock() == strong && copy->view.size() == LENGTH); });
        strong.reset();
        shake(own);
        assert_true(copy.expired() && faint == nullptr);
    }
    assert_true(riffle::weak_root<const text>(copy).expired());
}

/* What `make` gives follows from the whole graph of classes. */
struct unfinished;
struct shape {
    virtual long area() const { return 0; }
};
template <class T> struct with {
    T field;
    RIFFLE_FIELDS(field);
};
template <class T> constexpr bool is_raw = std::is_same_v<decltype(riffle::make<T>()), T *>;
static_assert(is_raw<text> && is_raw<const item> && is_raw<shape> && is_raw<riffle::string>);
static_assert(is_raw<with<riffle::weak<entry>>> && is_raw<riffle::sorted_map<std::string, item>>);
static_assert(!is_raw<entry> && !is_raw<holder> && !is_raw<with<riffle::vector<holder>>>);
static_assert(!is_raw<with<riffle::member<shape>>> && !is_raw<with<riffle::member<unfinished>>>);
static_assert(!is_raw<riffle::value_vector<std::pair<int, holder>>> &&
              !is_raw<riffle::deque<entry>>);
static_assert(sizeof(riffle::local<entry>) == sizeof(entry *));

} // namespace
/* NOLINTEND(*-exception-escape) */

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(a_local_from_a_map),
        cmocka_unit_test(a_local_to_a_plain_base),
        cmocka_unit_test(a_local_to_what_leads_there),
        cmocka_unit_test(a_local_that_is_assigned_later),
        cmocka_unit_test(a_member_on_the_stack),
        cmocka_unit_test(a_locked_weak),
        cmocka_unit_test(a_locked_weak_root),
        cmocka_unit_test(what_an_exchange_gives),
        cmocka_unit_test(a_call_through_a_member),
        cmocka_unit_test(a_call_through_a_root),
        cmocka_unit_test(a_call_through_a_temporary),
        cmocka_unit_test(a_copy_of_a_map_s_entry),
        cmocka_unit_test(a_range_for_over_a_local_s_field),
        cmocka_unit_test(a_local_in_a_scope_that_never_ends),
        cmocka_unit_test(a_destructor_finds_null_in_a_weak_pointer_to_what_died_with_it),
        cmocka_unit_test(any_thread_may_copy_and_test_a_weak_root),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

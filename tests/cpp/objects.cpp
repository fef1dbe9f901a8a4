/* Classes of every shape, across collections that move all they can. */
#include <map>
#include <unordered_set>

#include "fixture.hpp"

namespace {

constexpr long COUNT = 1000;
std::atomic<long> destroyed;

class reader {
  public:
    explicit reader(long n) : read_(item_new(n)) {}
    virtual ~reader() = default;
    long read() const { return read_->value; }

  private:
    riffle::member<item> read_;
    RIFFLE_FIELDS(read_);
};

class writer {
  public:
    virtual ~writer() = default;
    virtual long written() const = 0;

  protected:
    riffle::member<item> draft; /* which only the derived class lists */
};

class user : public reader, public writer {
  public:
    explicit user(long n) : reader(n), name_(std::to_string(n)) {
        garbage_make(256);
        draft = item_new(-n);
        friends_.emplace_back(item_new(n + 1));
    }
    ~user() override {
        REQUIRE(riffle_current_heap() && is_whole(read()));
        destroyed++;
    }
    long written() const override { return draft->value; }
    bool is_whole(long n) const {
        return name_ == std::to_string(n) && read() == n && draft->value == -n &&
               friends_[0]->value == n + 1;
    }

  private:
    std::string name_;
    std::vector<riffle::root<item>> friends_;
    RIFFLE_FIELDS(draft);
};

struct desk {
    riffle::member<writer> seated;
    riffle::weak<writer> seen;
    RIFFLE_FIELDS(seated, seen);
};

void a_second_base_keeps_its_object_which_is_destroyed_once(void **) {
    destroyed = 0;
    riffle::heap heap("max_heap=64m");
    std::vector<riffle::root<desk>> desks;
    std::map<long, riffle::root<writer>> writers;
    attached(heap, [&] {
        for (long i = 0; i < COUNT; i++) {
            desk *one = desks.emplace_back(riffle::make<desk>());
            one->seated = riffle::make<user>(i);
            one->seen = i % 2 ? one->seated.get() : riffle::make<user>(i).get();
            writers[i] = riffle::make<user>(i);
        }
    });
    shake(heap);
    await([] { return destroyed == COUNT / 2; });
    attached(heap, [&] {
        for (long i = 0; i < COUNT; i++) {
            const desk &one = *desks[static_cast<size_t>(i)];
            REQUIRE(dynamic_cast<user &>(*one.seated).is_whole(i) && writers[i]->written() == -i);
            REQUIRE(i % 2 ? one.seen == one.seated : one.seen.expired() && !one.seen);
        }
    });
    desks.clear();
    writers.clear();
    heap.collect();
    await([] { return destroyed == 2 * COUNT + COUNT / 2; });
}

struct tagged {
    int tag = 1;
};
struct counted {
    int count = 2;
};
struct linked {
    riffle::member<item> link;
    RIFFLE_FIELDS(link);
};
struct plain : tagged, counted, linked {};
struct plain_holder {
    riffle::member<counted> small;
    riffle::member<linked> last;
    RIFFLE_FIELDS(small, last);
};

void a_plain_object_moves_with_pointers_to_its_bases(void **) {
    riffle::heap heap("max_heap=64m");
    std::vector<riffle::root<plain_holder>> holders;
    std::vector<riffle::root<linked>> bases;
    std::vector<uintptr_t> places;
    attached(heap, [&] {
        for (long i = 0; i < COUNT; i++) {
            garbage_make(256);
            plain *object = riffle::make<plain>();
            object->link = item_new(i);
            places.push_back(reinterpret_cast<uintptr_t>(static_cast<linked *>(object)));
            holders.emplace_back(riffle::make<plain_holder>(object, object));
            bases.emplace_back(object);
        }
    });
    shake(heap);
    attached(heap, [&] {
        long moved = 0;
        for (size_t i = 0; i < COUNT; i++) {
            auto *object = static_cast<plain *>(holders[i]->small.get());
            REQUIRE(object->tag == 1 && object->count == 2 &&
                    object->link->value == static_cast<long>(i));
            REQUIRE(holders[i]->last == object && bases[i] == holders[i]->last);
            moved += places[i] != reinterpret_cast<uintptr_t>(bases[i].get());
        }
        REQUIRE(moved > COUNT / 2);
    });
}

struct top {
    riffle::member<item> shared;
    RIFFLE_FIELDS(shared);
};
template <int side> struct wing : virtual top {
    riffle::member<item> own;
    RIFFLE_FIELDS(own, shared);
};
template <class T> class diamond : public wing<0>, public wing<1>, private linked {
  public:
    struct corner { /* NOLINT(*reserved*, cert-dcl*): a name that the compiler makes */
        long padding = 0;
        riffle::member<T> pair[2];
        RIFFLE_FIELDS(pair);
    };
    std::array<corner, 3> corners;
    RIFFLE_REF(item) c_slot{};
    riffle::member<item> &hidden() { return link; }

  private:
    RIFFLE_FIELDS(corners, c_slot);
};
struct last final : diamond<item> {
    RIFFLE_FIELDS();
};

template <class T> void diamond_check(riffle::heap &heap) {
    riffle::root<T> kept;
    attached(heap, [&] {
        garbage_make(1 << 16);
        kept = riffle::make<T>();
        kept->shared = item_new(1);
        static_cast<wing<0> &>(*kept).own = item_new(2);
        static_cast<wing<1> &>(*kept).own = item_new(3);
        kept->hidden() = item_new(4);
        kept->corners[2].pair[1] = item_new(5);
        riffle_store(&kept->c_slot, item_new(6));
        std::swap(kept->corners[0], kept->corners[2]);
    });
    shake(heap);
    attached(heap, [&] {
        REQUIRE(kept->shared->value == 1 && kept->hidden()->value == 4);
        REQUIRE(static_cast<wing<0> &>(*kept).own->value == 2 &&
                static_cast<wing<1> &>(*kept).own->value == 3);
        REQUIRE(kept->corners[0].pair[1]->value == 5 && !kept->corners[2].pair[1]);
        REQUIRE(riffle_load(&kept->c_slot)->value == 6);
    });
}

void virtual_and_private_bases_templates_and_arrays_are_traced(void **) {
    riffle::heap heap("max_heap=64m");
    diamond_check<diamond<item>>(heap);
    diamond_check<last>(heap);
}

struct fussy {
    explicit fussy(bool throws) {
        garbage_make(1024);
        if (throws) {
            throw std::runtime_error("no");
        }
    }
    ~fussy() { destroyed++; }
};

void only_a_finished_constructor_earns_a_destructor(void **) {
    destroyed = 0;
    riffle::root<fussy> outlives_the_heap;
    {
        riffle::heap heap("max_heap=64m", riffle::destructors::manual);
        attached(heap, [&] {
            for (long i = 0; i < COUNT; i++) {
                try {
                    outlives_the_heap = riffle::make<fussy>(i % 2 == 0);
                } catch (const std::runtime_error &) {
                    REQUIRE(i % 2 == 0);
                }
            }
        });
        heap.collect();
        assert_int_equal(destroyed, 0);
        assert_int_equal(heap.run_destructors(), COUNT / 2 - 1);
    }
    assert_int_equal(destroyed, COUNT / 2);
}

struct buffer {
    char bytes[8] = "inside";
    const char *cursor = bytes;
    RIFFLE_NEVER_MOVES(buffer);
};
struct traveller {
    virtual long id() const { return 7; }
    virtual ~traveller() = default;
    RIFFLE_MAY_MOVE(traveller);
};
struct settler : traveller {};

void a_class_may_say_whether_it_moves(void **) {
    static_assert(!riffle::detail::is_fixed<traveller> && riffle::detail::is_fixed<settler>);
    riffle::heap heap("max_heap=64m");
    std::unordered_set<riffle::root<traveller>> travellers;
    riffle::root<buffer> fixed;
    riffle::root<traveller> moving;
    attached(heap, [&] {
        garbage_make(1 << 16);
        fixed = riffle::make<buffer>();
        travellers.insert(moving = riffle::make<traveller>());
    });
    shake(heap);
    attached(heap, [&] {
        REQUIRE(fixed->cursor == fixed->bytes && moving->id() == 7 &&
                travellers.count(moving) == 1);
        REQUIRE(std::strstr(riffle_type_name(riffle_type_of(fixed)), "::buffer"));
    });
}

struct square {
    virtual long area() const { return 4; }
};

void a_polymorphic_object_with_no_destructor_moves(void **) {
    riffle::heap heap("max_heap=64m");
    std::vector<std::pair<riffle::root<square>, uintptr_t>> all;
    attached(heap, [&] {
        for (long i = 0; i < COUNT; i++) {
            garbage_make(256);
            auto *one = riffle::make<square>();
            all.emplace_back(one, reinterpret_cast<uintptr_t>(one));
        }
    });
    shake(heap);
    attached(heap, [&] {
        long moved = 0;
        for (const auto &[one, place] : all) {
            REQUIRE(one->area() == 4);
            moved += reinterpret_cast<uintptr_t>(one.get()) != place;
        }
        REQUIRE(moved > COUNT / 2);
    });
}

template <size_t bytes> struct alignas(64) shard {
    explicit shard(long n) : first(item_new(n)), last(item_new(-n)) { filler.fill('f'); }
    ~shard() { destroyed += reinterpret_cast<uintptr_t>(this) % 64 == 0; }
    riffle::member<item> first;
    std::array<char, bytes> filler{};
    riffle::member<item> last;
    RIFFLE_FIELDS(first, last);
};

template <class Shard> void shards_check(long count) {
    destroyed = 0;
    riffle::heap heap("max_heap=64m", riffle::destructors::manual);
    riffle::root<riffle::map<long, Shard>> all;
    attached(heap, [&] {
        all = riffle::make<riffle::map<long, Shard>>();
        for (long i = 0; i < 2 * count; i++) {
            riffle_keep_alive(riffle_new_bytes(static_cast<size_t>(i % 7 * 8)));
            all->put(i % count, riffle::make<Shard>(i));
        }
    });
    shake(heap);
    assert_int_equal(heap.run_destructors(), count);
    assert_int_equal(destroyed, count);
    attached(heap, [&] {
        for (const auto &[key, one] : *all) {
            REQUIRE(reinterpret_cast<uintptr_t>(one.get()) % 64 == 0 && one->filler.back() == 'f');
            REQUIRE(one->first->value == key + count && one->last->value == -key - count);
        }
    });
}

void small_and_large_objects_may_be_aligned_to_a_cache_line(void **) {
    shards_check<shard<40>>(COUNT);
    shards_check<shard<200000>>(8);
}

void failures_are_exceptions(void **) {
    std::string message;
    try {
        const riffle::heap heap("max_heap=lots");
    } catch (const riffle::error &error) {
        message = error.what();
    }
    assert_non_null(std::strstr(message.c_str(), "max_heap"));
    riffle::heap heap("max_heap=8m");
    const riffle::attachment here(heap);
    riffle::vector<std::array<char, 100000>> blocks;
    try {
        for (;;) {
            blocks.push_back(riffle::make<std::array<char, 100000>>());
        }
    } catch (const std::bad_alloc &) {
        assert_in_range(blocks.size(), 40, 84);
    }
    assert_true(heap.stat(RIFFLE_STAT_FULL_CYCLES) > 0);
}

} // namespace

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(a_plain_object_moves_with_pointers_to_its_bases),
        cmocka_unit_test(a_second_base_keeps_its_object_which_is_destroyed_once),
        cmocka_unit_test(virtual_and_private_bases_templates_and_arrays_are_traced),
        cmocka_unit_test(only_a_finished_constructor_earns_a_destructor),
        cmocka_unit_test(a_class_may_say_whether_it_moves),
        cmocka_unit_test(a_polymorphic_object_with_no_destructor_moves),
        cmocka_unit_test(small_and_large_objects_may_be_aligned_to_a_cache_line),
        cmocka_unit_test(failures_are_exceptions),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}

/* The part of riffle.hpp that has riffle::map. */
#ifndef RIFFLE_MAP_HPP
#define RIFFLE_MAP_HPP

#include <cerrno>
#include <iterator>

#include "string.hpp"

namespace riffle {
namespace detail {

/* A key as bytes, and back. */
template <class Key, bool = is_text<Key>> struct key_bytes {
    static_assert(std::has_unique_object_representations_v<Key> && !std::is_pointer_v<Key>,
                  "riffle::map: a key is a string, an integer, or a plain struct with no padding");
    using view = Key;
    static std::string_view of(const Key &key) noexcept {
        return {reinterpret_cast<const char *>(&key), sizeof key};
    }
    static Key from(std::string_view bytes) noexcept {
        Key key;
        std::memcpy(&key, bytes.data(), sizeof key);
        return key;
    }
};
template <class Key> struct key_bytes<Key, true> {
    using view = std::string_view;
    static view of(view key) noexcept { return key; }
    static view from(view bytes) noexcept { return bytes; }
};

} // namespace detail

/* A riffle_table from keys, which are copied, to pointers to T. Any number of threads may use it at
 * once, and iterate while others change it. Null stands for an absent key. */
template <class Key, class T> class map {
    using bytes = detail::key_bytes<Key>;
    using storage = detail::storage<member<T>>;

  public:
    using key_type = typename bytes::view;
    using value_type = std::pair<key_type, local<T>>;

    class iterator {
      public:
        using iterator_category = std::input_iterator_tag;
        using value_type = map::value_type;
        using difference_type = ptrdiff_t;
        using pointer = const value_type *;
        using reference = const value_type &;

        iterator() = default;
        explicit iterator(const riffle_table *table) : table_(table) { ++*this; }
        reference operator*() const noexcept { return item_; }
        pointer operator->() const noexcept { return &item_; }
        iterator &operator++() {
            if (riffle_table_next(table_, &entry_)) {
                item_.first = bytes::from({static_cast<const char *>(entry_.key), entry_.key_size});
                item_.second = unboxed(entry_.value);
            } else {
                entry_ = {};
            }
            return *this;
        }
        /* NOLINTNEXTLINE(cert-dcl21-cpp) */
        iterator operator++(int) { return std::exchange(*this, ++iterator(*this)); }
        bool operator==(const iterator &other) const noexcept {
            return entry_.key == other.entry_.key;
        }
        bool operator!=(const iterator &other) const noexcept { return !(*this == other); }

      private:
        const riffle_table *table_ = nullptr;
        riffle_table_entry entry_{};
        value_type item_{};
    };
    using const_iterator = iterator;

    map(detail::place where = {})
        : table_(reinterpret_cast<storage *>(detail::allocated(riffle_table_new(0))), where) {}
    ~map() = default;
    map(const map &) = delete;
    map &operator=(const map &) = delete;

    size_t size() const noexcept { return riffle_table_count(table()); }
    bool empty() const noexcept { return size() == 0; }
    iterator begin() const { return iterator(table()); }
    iterator end() const noexcept { return {}; }

    local<T> get(const key_type &key) const noexcept {
        return unboxed(riffle_table_get(table(), bytes::of(key).data(), bytes::of(key).size()));
    }
    bool contains(const key_type &key) const noexcept { return get(key) != nullptr; }
    void put(const key_type &key, detail::given<T> value) {
        detail::allocated(riffle_table_put(table(value.where), bytes::of(key).data(),
                                           bytes::of(key).size(), boxed(value.value)));
    }
    bool erase(const key_type &key) noexcept {
        return riffle_table_remove(table(), bytes::of(key).data(), bytes::of(key).size());
    }

    /* Gives the value that the key has afterwards. */
    local<T> put_if_absent(const key_type &key, detail::given<T> value) {
        return value.value ? unboxed(detail::allocated(riffle_table_put_if_absent(
                                 table(), bytes::of(key).data(), bytes::of(key).size(),
                                 boxed(value.value))))
                           : get(key).get();
    }

    /* Gives the key `desired` if it has `expected`, and says whether it did. */
    bool replace(const key_type &key, detail::given<T> expected, detail::given<T> desired) {
        const std::string_view name = bytes::of(key);
        for (void *seen = nullptr;
             unboxed(seen = riffle_table_get(table(), name.data(), name.size())) ==
             expected.value;) {
            const int status =
                riffle_table_replace(table(), name.data(), name.size(), seen, boxed(desired.value));
            detail::allocated(status != ENOMEM);
            if (status == 0) {
                return true;
            }
        }
        return false;
    }

  private:
    static const void *boxed(T *value) {
        return value ? detail::allocated(riffle_box_(value)) : nullptr;
    }
    static T *unboxed(void *stored) noexcept { return static_cast<T *>(riffle_unbox_(stored)); }

    riffle_table *table(detail::place where = detail::nowhere) const noexcept {
        return reinterpret_cast<riffle_table *>(table_.get(where));
    }

    member<storage> table_;
    RIFFLE_FIELDS(table_);
};

} // namespace riffle

#endif

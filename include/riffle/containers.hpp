/* The part of riffle.hpp that has containers. Each may be a field that RIFFLE_FIELDS lists, a
 * local, or an object of its own from riffle::make. What allocates throws std::bad_alloc, and then
 * has changed nothing. An iterator lives only in locals. */
#ifndef RIFFLE_CONTAINERS_HPP
#define RIFFLE_CONTAINERS_HPP

#include <cerrno>
#include <cstring>
#include <iosfwd>
#include <iterator>

#include "make.hpp"

namespace riffle {

/* A sequence of pointers to T, with most of the interface of std::vector, and its rules for
 * threads. Its elements are members. Any change of its size makes iterators invalid. */
template <class T> class vector {
  public:
    using value_type = member<T>;
    using size_type = size_t;
    using difference_type = ptrdiff_t;
    using reference = value_type &;
    using const_reference = const value_type &;
    using iterator = value_type *;
    using const_iterator = const value_type *;

    vector() = default;
    explicit vector(size_t count) { resize(count); }
    vector(size_t count, detail::given<T> item) : vector(count) {
        std::fill(begin(), end(), item.value);
    }
    template <class Iterator, class = typename std::iterator_traits<Iterator>::iterator_category>
    vector(Iterator first, Iterator last) {
        std::copy(first, last, std::back_inserter(*this));
    }
    vector(std::initializer_list<T *> items) : vector(items.begin(), items.end()) {}
    vector(const vector &other) : vector(other.size()) {
        std::copy(other.begin(), other.end(), begin());
    }
    vector(vector &&other) noexcept { swap(other); }
    ~vector() = default;
    vector &operator=(vector other) noexcept {
        swap(other);
        return *this;
    }
    void swap(vector &other) noexcept { std::swap(items_, other.items_); }

    size_t size() const noexcept {
        const riffle_vector *items = items_.get();
        return items ? riffle_vector_length(items) : 0;
    }
    bool empty() const noexcept { return size() == 0; }

    iterator begin() noexcept { return slots(); }
    iterator end() noexcept { return begin() + size(); }
    const_iterator begin() const noexcept { return slots(); }
    const_iterator end() const noexcept { return begin() + size(); }
    const_iterator cbegin() const noexcept { return begin(); }
    const_iterator cend() const noexcept { return end(); }
    auto rbegin() noexcept { return std::make_reverse_iterator(end()); }
    auto rend() noexcept { return std::make_reverse_iterator(begin()); }
    auto rbegin() const noexcept { return std::make_reverse_iterator(end()); }
    auto rend() const noexcept { return std::make_reverse_iterator(begin()); }

    reference operator[](size_t index) noexcept { return slots()[index]; }
    const_reference operator[](size_t index) const noexcept { return slots()[index]; }
    reference at(size_t index) { return slots()[checked(index)]; }
    const_reference at(size_t index) const { return slots()[checked(index)]; }
    reference front() noexcept { return *begin(); }
    const_reference front() const noexcept { return *begin(); }
    reference back() noexcept { return end()[-1]; }
    const_reference back() const noexcept { return end()[-1]; }

    void resize(size_t count) {
        if (!items_.get()) {
            if (count == 0) {
                return;
            }
            items_ = detail::allocated(riffle_vector_of_(detail::type_of<value_type>()));
        }
        detail::allocated(riffle_vector_resize(items_.get(), count));
    }
    void clear() noexcept { items_ = nullptr; }
    void push_back(detail::given<T> item) {
        resize(size() + 1);
        back() = item;
    }
    void pop_back() { resize(size() - 1); }

    iterator insert(const_iterator before, detail::given<T> item) {
        const ptrdiff_t index = before - cbegin();
        resize(size() + 1);
        std::copy_backward(begin() + index, end() - 1, end());
        begin()[index] = item;
        return begin() + index;
    }
    template <class Iterator>
    iterator insert(const_iterator before, Iterator first, Iterator last) {
        const ptrdiff_t index = before - cbegin();
        const vector added(first, last);
        resize(size() + added.size());
        std::copy_backward(begin() + index, end() - added.size(), end());
        std::copy(added.begin(), added.end(), begin() + index);
        return begin() + index;
    }
    iterator erase(const_iterator first, const_iterator last) {
        const ptrdiff_t index = first - cbegin();
        resize(static_cast<size_t>(std::copy(last, cend(), begin() + index) - begin()));
        return begin() + index;
    }
    iterator erase(const_iterator item) { return erase(item, item + 1); }

    friend bool operator==(const vector &a, const vector &b) noexcept {
        return std::equal(a.begin(), a.end(), b.begin(), b.end());
    }
    friend bool operator!=(const vector &a, const vector &b) noexcept { return !(a == b); }

  private:
    iterator slots() const noexcept {
        const riffle_vector *items = items_.get();
        return items ? static_cast<iterator>(riffle_vector_slots(items)) : nullptr;
    }
    size_t checked(size_t index) const {
        return index < size() ? index : throw std::out_of_range("riffle::vector: no such index");
    }

    member<riffle_vector> items_;
    RIFFLE_FIELDS(items_);
};

/* Text that never changes, so that copies share it and need no destructor. It may hold zero bytes.
 */
class string {
  public:
    using value_type = char;
    using const_iterator = const char *;
    using iterator = const_iterator;

    string() = default;
    string(const char *text) : string(std::string_view(text)) {}
    string(const std::string &text) : string(std::string_view(text)) {}
    string(std::string_view text) : string(text, std::string_view()) {}
    string(const char *text, size_t count) : string(std::string_view(text, count)) {}

    string(size_t count, char fill)
        : bytes_(static_cast<char *>(std::memset(blank(count), fill, count))) {}

    /* The view and the pointers live only in locals. */
    std::string_view view() const noexcept {
        const char *bytes = bytes_;
        return bytes ? std::string_view(bytes, riffle_length(bytes) - 1) : "";
    }
    operator std::string_view() const noexcept { return view(); }
    std::string str() const { return std::string(view()); }
    const char *c_str() const noexcept { return view().data(); }
    const char *data() const noexcept { return view().data(); }
    size_t size() const noexcept { return view().size(); }
    size_t length() const noexcept { return size(); }
    bool empty() const noexcept { return size() == 0; }
    const char *begin() const noexcept { return data(); }
    const char *end() const noexcept { return data() + size(); }
    char operator[](size_t index) const noexcept { return data()[index]; }

    string &operator+=(std::string_view tail) { return *this = string(view(), tail); }
    friend string operator+(const string &head, std::string_view tail) {
        return {head.view(), tail};
    }
    template <class Traits>
    friend std::basic_ostream<char, Traits> &operator<<(std::basic_ostream<char, Traits> &out,
                                                        const string &text) {
        return out << std::basic_string_view<char, Traits>(text.data(), text.size());
    }

  private:
    /* These are found only if one side is a string, and take any text on the other. */
    struct operand : std::string_view {
        template <class Text,
                  class = std::enable_if_t<std::is_convertible_v<const Text &, std::string_view>>>
        operand(const Text &from) : std::string_view(from) {}
        std::string_view view() const noexcept { return *this; }
    };
    friend bool operator==(operand a, operand b) noexcept {
        return a.view().compare(b.view()) == 0;
    }
    friend bool operator!=(operand a, operand b) noexcept {
        return a.view().compare(b.view()) != 0;
    }
    friend bool operator<(operand a, operand b) noexcept { return a.view().compare(b.view()) < 0; }
    friend bool operator>(operand a, operand b) noexcept { return a.view().compare(b.view()) > 0; }
    friend bool operator<=(operand a, operand b) noexcept {
        return a.view().compare(b.view()) <= 0;
    }
    friend bool operator>=(operand a, operand b) noexcept {
        return a.view().compare(b.view()) >= 0;
    }

    static char *blank(size_t count) {
        return static_cast<char *>(
            detail::allocated(count < SIZE_MAX ? riffle_new_bytes(count + 1) : nullptr));
    }

    string(std::string_view head, std::string_view tail) {
        char *bytes = blank(head.size() + tail.size());
        std::copy(tail.begin(), tail.end(), std::copy(head.begin(), head.end(), bytes));
        bytes_ = bytes;
    }

    member<const char> bytes_;
    RIFFLE_FIELDS(bytes_);
};

namespace detail {

/* A table holds only the starts of objects, so any other pointer goes in one of these. */
template <class T> struct box {
    member<T> inside;
    RIFFLE_FIELDS(inside);
};

/* A key as bytes, and back. */
template <class Key> struct key_bytes {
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
template <> struct key_bytes<std::string_view> {
    using view = std::string_view;
    static view of(view key) noexcept { return key; }
    static view from(view bytes) noexcept { return bytes; }
};
template <> struct key_bytes<std::string> : key_bytes<std::string_view> {};
template <> struct key_bytes<string> : key_bytes<std::string_view> {};

} // namespace detail

/* A riffle_table from keys, which are copied, to pointers to T. Any number of threads may use it at
 * once, and iterate while others change it. Null stands for an absent key. */
template <class Key, class T> class map {
    using bytes = detail::key_bytes<Key>;

  public:
    using key_type = typename bytes::view;
    using value_type = std::pair<key_type, T *>;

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
                item_ = {bytes::from({static_cast<const char *>(entry_.key), entry_.key_size}),
                         unboxed(entry_.value)};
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

    map() : table_(detail::allocated(riffle_table_new(0))) {}
    ~map() = default;
    map(const map &) = delete;
    map &operator=(const map &) = delete;

    size_t size() const noexcept { return riffle_table_count(table_); }
    bool empty() const noexcept { return size() == 0; }
    iterator begin() const { return iterator(table_); }
    iterator end() const noexcept { return {}; }

    T *get(const key_type &key) const noexcept {
        return unboxed(riffle_table_get(table_, bytes::of(key).data(), bytes::of(key).size()));
    }
    bool contains(const key_type &key) const noexcept { return get(key) != nullptr; }
    void put(const key_type &key, detail::given<T> value) {
        detail::allocated(riffle_table_put(table_, bytes::of(key).data(), bytes::of(key).size(),
                                           boxed(value.value)));
    }
    bool erase(const key_type &key) noexcept {
        return riffle_table_remove(table_, bytes::of(key).data(), bytes::of(key).size());
    }

    /* Gives the value that the key has afterwards. */
    T *put_if_absent(const key_type &key, detail::given<T> value) {
        return value.value
                   ? unboxed(detail::allocated(riffle_table_put_if_absent(
                         table_, bytes::of(key).data(), bytes::of(key).size(), boxed(value.value))))
                   : get(key);
    }

    /* Gives the key `desired` if it has `expected`, and says whether it did. */
    bool replace(const key_type &key, detail::given<T> expected, detail::given<T> desired) {
        const std::string_view name = bytes::of(key);
        for (void *seen = nullptr;
             unboxed(seen = riffle_table_get(table_, name.data(), name.size())) ==
             expected.value;) {
            const int status =
                riffle_table_replace(table_, name.data(), name.size(), seen, boxed(desired.value));
            detail::allocated(status != ENOMEM);
            if (status == 0) {
                return true;
            }
        }
        return false;
    }

  private:
    /* What lies outside the heap has no header to tell it from a box, so it is boxed too. */
    static const void *boxed(T *value) {
        const bool inside = reinterpret_cast<uintptr_t>(value) - RIFFLE_CONTEXT->base <
                            RIFFLE_CONTEXT->movable_size;
        return !value || (inside && riffle_start_(value) == value)
                   ? static_cast<const void *>(value)
                   : make<detail::box<T>>(value);
    }
    static T *unboxed(void *stored) noexcept {
        const bool is_box = stored && riffle_type_of(stored) == &detail::descriptor<detail::box<T>>;
        return is_box ? static_cast<detail::box<T> *>(stored)->inside.get()
                      : static_cast<T *>(stored);
    }

    member<riffle_table> table_;
    RIFFLE_FIELDS(table_);
};

} // namespace riffle

template <> struct std::hash<riffle::string> : std::hash<std::string_view> {};

#endif

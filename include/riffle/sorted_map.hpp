/* The part of riffle.hpp that has riffle::sorted_map. */
#ifndef RIFFLE_SORTED_MAP_HPP
#define RIFFLE_SORTED_MAP_HPP

#include <functional>

#include "make.hpp"
#include "sequence.hpp"
#include "string.hpp"
#include "tree.hpp"

namespace riffle {
namespace detail {

/* A key that is text. It also does the commonest things that a std::string in its place would. */
struct text_key : string {
    template <class Text,
              class = std::enable_if_t<std::is_convertible_v<const Text &, std::string_view>>>
    text_key(const Text &text) : string(std::string_view(text), nowhere) {}

    operator std::string() const { return str(); }
    friend std::string operator+(const text_key &a, std::string_view b) {
        return a.str().append(b);
    }
    friend std::string operator+(std::string_view a, const text_key &b) {
        return std::string(a).append(b.view());
    }
    template <class Same>
    friend std::enable_if_t<std::is_same_v<Same, text_key>, std::string> operator+(const Same &a,
                                                                                   const Same &b) {
        return a + b.view();
    }
};

} // namespace detail

/* As a std::map from Key to member<T>. A key that is text is kept as a riffle::string, and any text
 * may be given for it. Any other key must be trivially destructible. */
template <class Key, class T, class Compare = std::less<Key>> class sorted_map {
    static constexpr bool by_text = detail::is_text<Key>;
    using key_view = std::conditional_t<by_text, std::string_view, const Key &>;

  public:
    using key_type = Key;
    using mapped_type = member<T>;
    using value_type =
        std::pair<const std::conditional_t<by_text, detail::text_key, Key>, member<T>>;
    using key_compare = Compare;
    using size_type = size_t;
    using difference_type = ptrdiff_t;
    using reference = value_type &;
    using const_reference = const value_type &;
    using iterator = detail::tree_iterator<value_type>;
    using const_iterator = detail::tree_iterator<const value_type>;
    using reverse_iterator = std::reverse_iterator<iterator>;
    using const_reverse_iterator = std::reverse_iterator<const_iterator>;

    sorted_map() = default;
    explicit sorted_map(const Compare &order) : parts_({}, order) {}
    template <class From, class = detail::if_iterator<From>>
    sorted_map(From first, From last, const Compare &order = Compare()) : sorted_map(order) {
        insert(first, last);
    }
    sorted_map(std::initializer_list<value_type> entries, const Compare &order = Compare())
        : sorted_map(entries.begin(), entries.end(), order) {}
    sorted_map(const sorted_map &other)
        : sorted_map(other.begin(), other.end(), other.key_comp()) {}
    sorted_map(sorted_map &&other) noexcept : parts_(std::move(other.parts_)), size_(other.size_) {
        other.clear();
    }
    ~sorted_map() = default;
    sorted_map &operator=(sorted_map other) noexcept {
        swap(other);
        return *this;
    }
    void swap(sorted_map &other) noexcept {
        std::swap(parts_, other.parts_);
        std::swap(size_, other.size_);
    }
    friend void swap(sorted_map &a, sorted_map &b) noexcept { a.swap(b); }

    size_t size() const noexcept { return size_; }
    bool empty() const noexcept { return size_ == 0; }
    Compare key_comp() const { return parts_.second; }

    iterator begin() noexcept { return to(node::outermost(top(), detail::lower)); }
    iterator end() noexcept { return to(nullptr); }
    const_iterator begin() const noexcept { return to(node::outermost(top(), detail::lower)); }
    const_iterator end() const noexcept { return to(nullptr); }
    const_iterator cbegin() const noexcept { return begin(); }
    const_iterator cend() const noexcept { return end(); }
    reverse_iterator rbegin() noexcept { return reverse_iterator(end()); }
    reverse_iterator rend() noexcept { return reverse_iterator(begin()); }
    const_reverse_iterator rbegin() const noexcept { return const_reverse_iterator(end()); }
    const_reverse_iterator rend() const noexcept { return const_reverse_iterator(begin()); }
    const_reverse_iterator crbegin() const noexcept { return rbegin(); }
    const_reverse_iterator crend() const noexcept { return rend(); }

    iterator find(key_view key) { return to(found(key)); }
    const_iterator find(key_view key) const { return to(found(key)); }
    bool contains(key_view key) const { return found(key) != nullptr; }
    size_t count(key_view key) const { return contains(key) ? 1 : 0; }
    iterator lower_bound(key_view key) { return to(search(key).bound); }
    const_iterator lower_bound(key_view key) const { return to(search(key).bound); }
    iterator upper_bound(key_view key) { return range_of(key).second; }
    const_iterator upper_bound(key_view key) const { return range_of(key).second; }
    std::pair<iterator, iterator> equal_range(key_view key) { return range_of(key); }
    std::pair<const_iterator, const_iterator> equal_range(key_view key) const {
        return range_of(key);
    }

    member<T> &at(key_view key) { return existing(key); }
    const member<T> &at(key_view key) const { return existing(key); }
    member<T> &operator[](key_view key) {
        return try_emplace(key, {nullptr, detail::nowhere}).first->second;
    }

    std::pair<iterator, bool> try_emplace(key_view key, detail::given<T> value = {}) {
        static_assert(
            std::is_trivially_destructible_v<value_type> && !std::is_pointer_v<Key> &&
                !detail::is_slot<Key> && !detail::holds_c_slots<Key>(),
            "riffle::sorted_map: a key is a string, or a trivially destructible value. It "
            "cannot be a pointer, since the order of objects changes as they move");
        const position place = search(key, value.where);
        if (matches(place.bound, key)) {
            return {to(place.bound), false};
        }
        const auto added = make<node>(key, value.value);
        parts_.first.attach(added, place.parent, place.side, value.where);
        size_++;
        return {to(added), true};
    }
    std::pair<iterator, bool> insert_or_assign(key_view key, detail::given<T> value) {
        const auto result = try_emplace(key, value);
        result.first->second = value;
        return result;
    }
    std::pair<iterator, bool> emplace(key_view key, detail::given<T> value) {
        return try_emplace(key, value);
    }
    std::pair<iterator, bool> emplace(const value_type &entry) { return insert(entry); }
    iterator emplace_hint(const_iterator, key_view key, detail::given<T> value) {
        return try_emplace(key, value).first;
    }
    std::pair<iterator, bool> insert(const value_type &entry, detail::place where = {}) {
        return try_emplace(entry.first, {entry.second, where});
    }
    iterator insert(const_iterator, const value_type &entry) { return insert(entry).first; }
    template <class From, class = detail::if_iterator<From>> void insert(From first, From last) {
        for (; first != last; ++first) {
            const auto &entry = *first;
            try_emplace(entry.first, {entry.second, detail::nowhere});
        }
    }
    void insert(std::initializer_list<value_type> entries) {
        insert(entries.begin(), entries.end());
    }

    iterator erase(const_iterator one) noexcept {
        node *next = node_of(one)->neighbour(detail::higher);
        parts_.first.detach(node_of(one));
        size_--;
        return to(next);
    }
    iterator erase(iterator one) noexcept { return erase(const_iterator(one)); }
    iterator erase(const_iterator first, const_iterator last) noexcept {
        while (first != last) {
            first = erase(first);
        }
        return to(node_of(last));
    }
    size_t erase(key_view key) {
        node *gone = found(key);
        if (gone) {
            erase(to(gone));
        }
        return gone ? 1 : 0;
    }
    void clear() noexcept {
        parts_.first.top.reset(detail::nowhere);
        size_ = 0;
    }

    friend bool operator==(const sorted_map &a, const sorted_map &b) {
        return a.size() == b.size() && std::equal(a.begin(), a.end(), b.begin());
    }
    friend bool operator!=(const sorted_map &a, const sorted_map &b) { return !(a == b); }

  private:
    using node = detail::tree_node<value_type>;

    /* The first node that is not before a key, and the empty place where that key would go. */
    struct position {
        node *bound = nullptr, *parent = nullptr;
        detail::side side = detail::lower;
    };

    /* Text is copied into a Key only for a comparison that takes nothing else. */
    bool precedes(key_view a, key_view b) const {
        if constexpr (by_text && std::is_same_v<Compare, std::less<Key>>) {
            return a < b;
        } else if constexpr (by_text && std::is_same_v<Compare, std::greater<Key>>) {
            return a > b;
        } else if constexpr (std::is_invocable_v<const Compare &, key_view, key_view>) {
            return parts_.second(a, b);
        } else {
            return parts_.second(Key(a), Key(b));
        }
    }

    position search(key_view key, detail::place where = detail::nowhere) const {
        position place;
        for (node *next = top(where); next; next = detail::raw(next->child[place.side])) {
            place.parent = next;
            place.side = precedes(next->entry.first, key) ? detail::higher : detail::lower;
            place.bound = place.side == detail::lower ? next : place.bound;
        }
        return place;
    }
    bool matches(const node *bound, key_view key) const {
        return bound && !precedes(key, bound->entry.first);
    }
    node *found(key_view key) const {
        node *bound = search(key).bound;
        return matches(bound, key) ? bound : nullptr;
    }
    member<T> &existing(key_view key) const {
        node *one = found(key);
        return one ? one->entry.second : throw std::out_of_range("riffle::sorted_map: no such key");
    }
    std::pair<iterator, iterator> range_of(key_view key) const {
        node *bound = search(key).bound;
        return {to(bound), to(matches(bound, key) ? bound->neighbour(detail::higher) : bound)};
    }

    node *top(detail::place where = detail::nowhere) const noexcept {
        return parts_.first.top.get(where);
    }
    iterator to(node *one) const noexcept { return {&parts_.first, one}; }

    /* A pair, so that the slots of a comparison are listed if it has any. */
    std::pair<detail::tree<value_type>, Compare> parts_;
    size_t size_ = 0;
    RIFFLE_FIELDS(parts_);
};

} // namespace riffle

#endif

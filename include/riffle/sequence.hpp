/* The part of riffle.hpp that the vectors and the deque share. Each supplies begin(), size(), and
 * two ways to change its length: append() and cut(). The standard algorithms do the rest. */
#ifndef RIFFLE_SEQUENCE_HPP
#define RIFFLE_SEQUENCE_HPP

#include <initializer_list>
#include <iterator>
#include <stdexcept>

#include "member.hpp"

namespace riffle::detail {

template <class Iterator>
using if_iterator = typename std::iterator_traits<Iterator>::iterator_category;

/* How an element is passed: by value, since it may be one that the call goes on to change. */
template <class V> struct argument : exactly<V> {
    static V &&take(V &item) noexcept { return std::move(item); }
};
template <class T> struct argument<member<T>> : exactly<given<T>> {
    static T *take(given<T> item) noexcept { return item.value; }
};

template <class Self, class V, class Iterator, class ConstIterator> class sequence {
  protected:
    using item = typename argument<V>::type;

  public:
    using value_type = V;
    using size_type = size_t;
    using difference_type = ptrdiff_t;
    using reference = V &;
    using const_reference = const V &;
    using pointer = V *;
    using const_pointer = const V *;
    using iterator = Iterator;
    using const_iterator = ConstIterator;
    using reverse_iterator = std::reverse_iterator<iterator>;
    using const_reverse_iterator = std::reverse_iterator<const_iterator>;

    bool empty() const noexcept { return self().size() == 0; }
    size_t max_size() const noexcept { return PTRDIFF_MAX / sizeof(V); }

    iterator end() noexcept { return at_index(self().size()); }
    const_iterator end() const noexcept { return at_index(self().size()); }
    const_iterator cbegin() const noexcept { return self().begin(); }
    const_iterator cend() const noexcept { return end(); }
    reverse_iterator rbegin() noexcept { return reverse_iterator(end()); }
    reverse_iterator rend() noexcept { return reverse_iterator(self().begin()); }
    const_reverse_iterator rbegin() const noexcept { return const_reverse_iterator(end()); }
    const_reverse_iterator rend() const noexcept { return const_reverse_iterator(cbegin()); }
    const_reverse_iterator crbegin() const noexcept { return rbegin(); }
    const_reverse_iterator crend() const noexcept { return rend(); }

    V &operator[](size_t index) noexcept { return *at_index(index); }
    const V &operator[](size_t index) const noexcept { return *at_index(index); }
    V &at(size_t index) { return *at_index(checked(index)); }
    const V &at(size_t index) const { return *at_index(checked(index)); }
    V &front() noexcept { return *at_index(0); }
    const V &front() const noexcept { return *at_index(0); }
    V &back() noexcept { return *at_index(self().size() - 1); }
    const V &back() const noexcept { return *at_index(self().size() - 1); }

    void push_back(item value, place where = {}) { self().append(where, argument<V>::take(value)); }
    template <class... Arguments> V &emplace_back(Arguments &&...arguments) {
        return self().append(nowhere, std::forward<Arguments>(arguments)...);
    }
    void pop_back() noexcept { self().cut(self().size() - 1); }
    void clear() noexcept { self().cut(0); }

    /* A template, so that `{}` as a second argument is a value. */
    template <class = void> void resize(size_t count, place where = {}) { fill_to(count, where); }
    void resize(size_t count, item value, place where = {}) {
        fill_to(count, where, static_cast<const V &>(V(argument<V>::take(value))));
    }

    void assign(size_t count, item value) { self() = Self(count, std::move(value)); }
    template <class From, class = if_iterator<From>> void assign(From first, From last) {
        self() = Self(first, last);
    }
    void assign(std::initializer_list<V> values) { self() = Self(values); }

    template <class... Arguments>
    iterator emplace(const_iterator before, Arguments &&...arguments) {
        const size_t index = index_of(before);
        emplace_back(std::forward<Arguments>(arguments)...);
        V added = std::move(back());
        std::move_backward(at_index(index), end() - 1, end());
        *at_index(index) = std::move(added);
        return at_index(index);
    }
    iterator insert(const_iterator before, item value) {
        return self().emplace(before, argument<V>::take(value));
    }
    iterator insert(const_iterator before, size_t count, item value) {
        const size_t index = index_of(before);
        const size_t old = self().size();
        resize(count <= max_size() ? old + count : count, std::move(value), nowhere);
        return bring_forward(index, old);
    }
    template <class From, class = if_iterator<From>>
    iterator insert(const_iterator before, From first, From last) {
        const size_t index = index_of(before);
        const size_t old = self().size();
        append_all(first, last);
        return bring_forward(index, old);
    }
    iterator insert(const_iterator before, std::initializer_list<V> values) {
        return insert(before, values.begin(), values.end());
    }

    iterator erase(const_iterator first, const_iterator last) {
        const size_t index = index_of(first);
        if (first != last) {
            self().cut(index_of(std::move(at_index(index_of(last)), end(), at_index(index))));
        }
        return at_index(index);
    }
    iterator erase(const_iterator one) { return self().erase(one, one + 1); }

    friend void swap(Self &a, Self &b) noexcept { a.swap(b); }
    friend bool operator==(const Self &a, const Self &b) {
        return std::equal(a.begin(), a.end(), b.begin(), b.end());
    }
    friend bool operator<(const Self &a, const Self &b) {
        return std::lexicographical_compare(a.begin(), a.end(), b.begin(), b.end());
    }
    friend bool operator!=(const Self &a, const Self &b) { return !(a == b); }
    friend bool operator>(const Self &a, const Self &b) { return b < a; }
    friend bool operator<=(const Self &a, const Self &b) { return !(b < a); }
    friend bool operator>=(const Self &a, const Self &b) { return !(a < b); }

  protected:
    iterator at_index(size_t index) noexcept {
        return self().begin() + static_cast<ptrdiff_t>(index);
    }
    const_iterator at_index(size_t index) const noexcept {
        return self().begin() + static_cast<ptrdiff_t>(index);
    }
    size_t index_of(const_iterator one) const noexcept {
        return static_cast<size_t>(one - cbegin());
    }

    /* The range may be part of this sequence: memory that it outgrows is left as it was. */
    template <class From> void append_all(From first, From last, place where = nowhere) {
        undo unless_done{self()};
        if constexpr (std::is_base_of_v<std::random_access_iterator_tag, if_iterator<From>>) {
            self().expect(self().size() + static_cast<size_t>(last - first), where);
        }
        for (; first != last; ++first) {
            self().append(where, *first);
        }
        unless_done.size = SIZE_MAX;
    }

  private:
    /* Takes back what was appended, if an exception passes. */
    struct undo {
        Self &of;
        size_t size = of.size();
        ~undo() {
            if (size < of.size()) {
                of.cut(size);
            }
        }
    };

    Self &self() noexcept { return static_cast<Self &>(*this); }
    const Self &self() const noexcept { return static_cast<const Self &>(*this); }

    size_t checked(size_t index) const {
        return index < self().size() ? index : throw std::out_of_range("riffle: no such index");
    }

    template <class... Value> void fill_to(size_t count, place where, const Value &...value) {
        if (count < self().size()) {
            return self().cut(count);
        }
        undo unless_done{self()};
        self().expect(count, where);
        while (self().size() < count) {
            self().append(where, value...);
            riffle_poll();
        }
        unless_done.size = SIZE_MAX;
    }

    iterator bring_forward(size_t index, size_t added) {
        std::rotate(at_index(index), at_index(added), end());
        return at_index(index);
    }
};

} // namespace riffle::detail

#endif

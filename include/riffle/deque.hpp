/* The part of riffle.hpp that has riffle::deque.
 *
 * Its elements lie in blocks, which are never copied, so a reference stays valid as the ends
 * change. Each element keeps one position for as long as it is in the deque, counted modulo 2^64. A
 * ring, whose size is a power of two, leads from a position to its block. */
#ifndef RIFFLE_DEQUE_HPP
#define RIFFLE_DEQUE_HPP

#include "vector.hpp"

namespace riffle {
namespace detail {

/* More makes a long deque allocate less often, and a short one larger. */
inline constexpr size_t block_length = 32;
template <class T> using block = std::array<member<T>, block_length>;

template <class T, class V> class deque_iterator {
  public:
    using iterator_category = std::random_access_iterator_tag;
    using value_type = member<T>;
    using difference_type = ptrdiff_t;
    using pointer = V *;
    using reference = V &;

    deque_iterator() = default;
    deque_iterator(const value_vector<member<block<T>>> &ring, size_t position) noexcept
        : ring_(ring.data()), mask_(ring.size() - 1), position_(position) {}
    template <class U, class = if_converts<U, V>>
    deque_iterator(const deque_iterator<T, U> &other) noexcept
        : ring_(other.ring_), mask_(other.mask_), position_(other.position_) {}

    V &operator*() const noexcept {
        return (*raw(ring_[position_ / block_length & mask_]))[position_ % block_length];
    }
    V *operator->() const noexcept { return &**this; }
    V &operator[](ptrdiff_t n) const noexcept { return *(*this + n); }

    deque_iterator &operator+=(ptrdiff_t n) noexcept {
        position_ += static_cast<size_t>(n);
        return *this;
    }
    deque_iterator &operator-=(ptrdiff_t n) noexcept { return *this += -n; }
    deque_iterator &operator++() noexcept { return *this += 1; }
    deque_iterator &operator--() noexcept { return *this -= 1; }
    /* NOLINTBEGIN(cert-dcl21-cpp) */
    deque_iterator operator++(int) noexcept { return (*this += 1) - 1; }
    deque_iterator operator--(int) noexcept { return (*this -= 1) + 1; }
    /* NOLINTEND(cert-dcl21-cpp) */

    friend deque_iterator operator+(deque_iterator a, ptrdiff_t n) noexcept { return a += n; }
    friend deque_iterator operator+(ptrdiff_t n, deque_iterator a) noexcept { return a += n; }
    friend deque_iterator operator-(deque_iterator a, ptrdiff_t n) noexcept { return a -= n; }
    friend ptrdiff_t operator-(deque_iterator a, deque_iterator b) noexcept {
        return static_cast<ptrdiff_t>(a.position_ - b.position_);
    }
    friend bool operator==(deque_iterator a, deque_iterator b) noexcept { return a - b == 0; }
    friend bool operator!=(deque_iterator a, deque_iterator b) noexcept { return a - b != 0; }
    friend bool operator<(deque_iterator a, deque_iterator b) noexcept { return a - b < 0; }
    friend bool operator>(deque_iterator a, deque_iterator b) noexcept { return a - b > 0; }
    friend bool operator<=(deque_iterator a, deque_iterator b) noexcept { return a - b <= 0; }
    friend bool operator>=(deque_iterator a, deque_iterator b) noexcept { return a - b >= 0; }

  private:
    template <class, class> friend class deque_iterator;

    const member<block<T>> *ring_ = nullptr;
    size_t mask_ = 0, position_ = 0;
};

template <class Self, class T>
using deque_base =
    sequence<Self, member<T>, deque_iterator<T, member<T>>, deque_iterator<T, const member<T>>>;

} // namespace detail

/* As a std::deque of member<T>. */
template <class T> class deque : public detail::deque_base<deque<T>, T> {
    using base = detail::deque_base<deque, T>;

  public:
    using typename base::const_iterator;
    using typename base::iterator;

    deque() = default;
    template <class = void> explicit deque(size_t count, detail::place where = {}) {
        this->resize(count, where);
    }
    deque(size_t count, detail::given<T> value) { this->resize(count, value, value.where); }
    template <class From, class = detail::if_iterator<From>>
    deque(From first, From last, detail::place where = {}) {
        this->append_all(first, last, where);
    }
    deque(std::initializer_list<member<T>> values, detail::place where = {})
        : deque(values.begin(), values.end(), where) {}
    deque(const deque &other, detail::place where = {})
        : deque(other.begin(), other.end(), where) {}
    deque(deque &&other) noexcept { swap(other); }
    ~deque() = default;
    deque &operator=(deque other) noexcept {
        swap(other);
        return *this;
    }
    void swap(deque &other) noexcept {
        ring_.swap(other.ring_);
        std::swap(first_, other.first_);
        std::swap(size_, other.size_);
    }

    size_t size() const noexcept { return size_; }
    iterator begin() noexcept { return {ring_, first_}; }
    const_iterator begin() const noexcept { return {ring_, first_}; }

    void push_front(detail::given<T> value) {
        prepare(first_ - 1, first_ - 1, value.where);
        first_--;
        size_++;
        this->front() = value;
    }
    member<T> &emplace_front(detail::given<T> value = {}) {
        push_front(value);
        return this->front();
    }
    void pop_front() noexcept {
        this->front().reset(detail::nowhere);
        if (first_ % length == length - 1) {
            block_at(first_).reset(detail::nowhere);
        }
        first_++;
        size_--;
    }
    void clear() noexcept { *this = deque(); }
    void shrink_to_fit() { *this = deque(*this); }

    /* These two move the elements of whichever side is shorter. */
    iterator emplace(const_iterator before, detail::given<T> value = {}) {
        const size_t index = this->index_of(before);
        if (2 * index >= size_) {
            return base::emplace(before, value.value);
        }
        push_front(value);
        return std::rotate(begin(), begin() + 1, this->at_index(index + 1));
    }
    using base::erase;
    iterator erase(const_iterator first, const_iterator last) {
        const size_t index = this->index_of(first);
        const size_t end = this->index_of(last);
        if (index >= size_ - end) {
            return base::erase(first, last);
        }
        std::move_backward(begin(), this->at_index(index), this->at_index(end));
        for (size_t i = index; i < end; i++) {
            pop_front();
        }
        return this->at_index(index);
    }

  private:
    friend base;
    using block = detail::block<T>;
    static constexpr size_t length = detail::block_length;

    member<block> &block_at(size_t position) noexcept {
        return ring_[position / length & (ring_.size() - 1)];
    }

    /* Makes room for one more element at `position`, after which the first will be at `first`. */
    void prepare(size_t position, size_t first, detail::place where) {
        const size_t needed = (first % length + size_) / length + 1;
        if (needed > ring_.size() || needed < ring_.size() / 8) {
            ring_resize(needed, where);
        }
        if (!block_at(position).get(where)) {
            /* With parentheses, plain stores would zero slots that the collector may be reading. */
            block_at(position) = ::new (detail::allocate<block>()) block;
        }
    }

    __attribute__((noinline)) void ring_resize(size_t needed, detail::place where) {
        size_t count = 1;
        while (count < needed) {
            count *= 2;
        }
        value_vector<member<block>> ring(count);
        for (size_t done = 0; done < size_; done += length - (first_ + done) % length) {
            ring[(first_ + done) / length & (count - 1)] = block_at(first_ + done);
        }
        ring_.reserve(1, where); /* so that the checking build can name the line */
        ring_ = std::move(ring);
    }

    member<T> &append(detail::place where, detail::given<T> value = {}) {
        prepare(first_ + size_, first_, where);
        return *this->at_index(size_++) = value;
    }

    void expect(size_t count, detail::place) const { detail::allocated(count <= this->max_size()); }

    void cut(size_t count) noexcept {
        for (; size_ > count; size_--) {
            this->back().reset(detail::nowhere);
            if ((first_ + size_ - 1) % length == 0) {
                block_at(first_ + size_ - 1).reset(detail::nowhere);
            }
        }
    }

    value_vector<member<block>> ring_;
    size_t first_ = 0, size_ = 0;
    RIFFLE_FIELDS(ring_);
};

} // namespace riffle

#endif

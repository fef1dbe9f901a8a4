/* The part of riffle.hpp that has the vectors. Both keep their elements in one array in the heap.
 * The slots beyond the last element are null, so they keep nothing alive, and a constructor, which
 * has no barrier, may run there. */
#ifndef RIFFLE_VECTOR_HPP
#define RIFFLE_VECTOR_HPP

#include <cstring>

#include "make.hpp"
#include "sequence.hpp"

namespace riffle {
namespace detail {

template <class V> inline constexpr bool is_member = false;
template <class T> inline constexpr bool is_member<member<T>> = true;

template <class Self, class V, bool shrinks>
class array_sequence : public sequence<Self, V, V *, const V *> {
    using base = sequence<Self, V, V *, const V *>;

  public:
    array_sequence() = default;
    template <class = void> explicit array_sequence(size_t count, place where = {}) {
        this->resize(count, where);
    }
    array_sequence(size_t count, typename base::item value, place where = {}) {
        this->resize(count, std::move(value), where);
    }
    template <class From, class = if_iterator<From>>
    array_sequence(From first, From last, place where = {}) {
        this->append_all(first, last, where);
    }
    array_sequence(std::initializer_list<V> values, place where = {})
        : array_sequence(values.begin(), values.end(), where) {}
    array_sequence(const array_sequence &other)
        : array_sequence(other.begin(), other.end(), nowhere) {}
    array_sequence(array_sequence &&other) noexcept { *this = std::move(other); }
    ~array_sequence() = default;

    /* NOLINTNEXTLINE(*self-assign*, cert-oop54-cpp) */
    array_sequence &operator=(const array_sequence &other) { return *this = array_sequence(other); }
    array_sequence &operator=(array_sequence &&other) noexcept {
        storage<V> *taken = raw(other.items_);
        other.items_.reset(nowhere);
        items_ = given<storage<V>>(taken, nowhere);
        size_ = std::exchange(other.size_, 0);
        return *this;
    }
    void swap(Self &other) noexcept { std::swap<array_sequence>(*this, other); }

    size_t size() const noexcept { return size_; }
    V *data() noexcept { return items(); }
    const V *data() const noexcept { return items(); }
    V *begin() noexcept { return items(); }
    const V *begin() const noexcept { return items(); }

    size_t capacity() const noexcept { return capacity_of(items()); }
    void reserve(size_t count, place where = {}) {
        if (count > capacity_of(items(where))) {
            allocated(reallocate(count, where));
        }
    }
    void shrink_to_fit() {
        if (size_ < capacity()) {
            static_cast<void>(reallocate(size_, nowhere));
        }
    }

  private:
    friend base;

    /* More saves small vectors from growing, and wastes room in the smallest. */
    static constexpr size_t least_capacity = 4;

    static size_t capacity_of(const V *array) noexcept { return array ? riffle_length(array) : 0; }
    V *items(place where = nowhere) const noexcept {
        return static_cast<V *>(static_cast<void *>(items_.get(where)));
    }

    template <class... Arguments> V &append(place where, Arguments &&...arguments) {
        V *array = items(where);
        if (__builtin_expect(size_ == capacity_of(array), 0)) {
            return append_to_copy(where, std::forward<Arguments>(arguments)...);
        }
        return place_last(array, std::forward<Arguments>(arguments)...);
    }

    /* An argument may be an element. If it is moved from, that must happen before it is copied. */
    template <class... Arguments>
    __attribute__((noinline)) V &append_to_copy(place where, Arguments &&...arguments) {
        V *array = allocated(array_new(std::max(2 * size_, least_capacity)));
        V *added = construct<V>(array + size_, std::forward<Arguments>(arguments)...);
        adopt(array, where);
        size_++;
        return *added;
    }

    template <class... Arguments> V &place_last(V *array, Arguments &&...arguments) {
        struct unless_done {
            V *element;
            ~unless_done() {
                if (element) {
                    vacate(element, 1);
                }
            }
        } guard{array + size_};
        if constexpr (sizeof...(Arguments) == 0) {
            /* V() in place would zero its members with plain writes, while a cycle reads them. */
            construct<V>(guard.element, V());
        } else {
            construct<V>(guard.element, std::forward<Arguments>(arguments)...);
        }
        size_++;
        return *std::exchange(guard.element, nullptr);
    }

    void expect(size_t count, place where) {
        if (count > capacity()) {
            reserve(std::max(count, 2 * size_), where);
        }
    }

    /* It tries to shrink only as the length passes a quarter of the capacity, or reaches 0, because
     * each try in a full heap costs a full collection. */
    void cut(size_t count) noexcept {
        const size_t before = std::exchange(size_, count);
        vacate(items() + count, before - count);
        if constexpr (shrinks) {
            const size_t quarter = capacity() / 4;
            if (quarter > least_capacity &&
                (count == 0 || (count <= quarter && before > quarter))) {
                try {
                    static_cast<void>(reallocate(2 * count, nowhere));
                } catch (...) { /* from the out-of-memory callback; the larger array will do */
                }
            }
        }
    }

    static void vacate([[maybe_unused]] V *first, [[maybe_unused]] size_t count) noexcept {
        if constexpr (is_member<V>) {
            if (count == 1) {
                return first->reset(nowhere);
            }
        }
        if constexpr (has_slots<V>) {
            if (count > 0) {
                static_cast<void>(riffle_clear_structs(type_of<V>(), first, count));
            }
        }
    }

    static V *array_new(size_t count) {
        static_assert(std::is_trivially_destructible_v<V> && !says_never<V>,
                      "riffle::value_vector: an element must be trivially destructible and free to "
                      "move. Make each with riffle::make, and use riffle::vector");
        static_assert(
            !std::is_pointer_v<V> || !std::is_class_v<std::remove_pointer_t<V>>,
            "riffle::value_vector: a raw pointer lives only in locals; use riffle::vector");
        static_assert(!holds_c_slots<V>(),
                      "riffle::value_vector: copying an element would skip the barriers of its C "
                      "slots. Use riffle::member, or an array from RIFFLE_NEW_STRUCTS");
        static_assert(alignof(V) <= heap_alignment,
                      "riffle::value_vector: an element may be aligned to at most 16. Make each "
                      "with riffle::make, and use riffle::vector");
        return static_cast<V *>(riffle_new_structs(type_of<V>(), count));
    }

    bool reallocate(size_t count, place where) {
        V *array = count > 0 ? array_new(count) : nullptr;
        if (array || count == 0) {
            adopt(array, where);
        }
        return array || count == 0;
    }

    /* The elements move as the collector would move them: as bytes, with no constructor. */
    void adopt(V *array, place where) {
        if (size_ > 0) {
            if constexpr (is_member<V>) {
                riffle_copy_slots_(array, items(), size_, RIFFLE_INNER_);
            } else if constexpr (has_slots<V>) {
                allocated(riffle_copy_structs(type_of<V>(), array, items(), size_));
            } else {
                std::memcpy(static_cast<void *>(array), items(), size_ * sizeof(V));
            }
        }
        items_ = given<storage<V>>(static_cast<storage<V> *>(static_cast<void *>(array)), where);
    }

    member<storage<V>> items_;
    size_t size_ = 0;
    RIFFLE_FIELDS(items_);
};

} // namespace detail

/* As std::vector<V>, for a V that is trivially destructible. V may have RIFFLE_FIELDS. */
template <class V> class value_vector : public detail::array_sequence<value_vector<V>, V, false> {
  public:
    using detail::array_sequence<value_vector, V, false>::array_sequence;
};

/* As a std::vector of member<T>, but it gives memory back as it gets shorter. So any change of its
 * size makes iterators invalid. */
template <class T> class vector : public detail::array_sequence<vector<T>, member<T>, true> {
  public:
    using detail::array_sequence<vector, member<T>, true>::array_sequence;
};

template <class T> vector(std::initializer_list<T *>) -> vector<T>;
template <class V> value_vector(std::initializer_list<V>) -> value_vector<V>;

} // namespace riffle

#endif

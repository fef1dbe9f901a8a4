/* The part of riffle.hpp that keeps the standard library from putting slots in malloc memory, where
 * the collector would not see them. Its containers refuse to, and its algorithms do without. */
#ifndef RIFFLE_STANDARD_HPP
#define RIFFLE_STANDARD_HPP

#include <algorithm>
#include <memory>
#include <vector>

#include "deque.hpp"
#include "map.hpp"
#include "sorted_map.hpp"

/* NOLINTBEGIN(cert-dcl58-cpp, bugprone-macro-parentheses) */

namespace riffle::detail {

/* It is otherwise a whole allocator, so that few other errors follow. */
template <class V> struct refusing_allocator : std::allocator<char> {
    static_assert(never<V>,
                  "riffle: a standard container keeps its elements in malloc memory, where the "
                  "collector cannot see them. Put a riffle::root or a std::string in it, or use "
                  "one of Riffle's containers");
    using value_type = V;
    using std::allocator<char>::allocator;
    V *allocate(size_t);
    void deallocate(V *, size_t);
};

template <class Iterator> using element_of = typename std::iterator_traits<Iterator>::value_type;
template <class Iterator, class Result = void>
using if_slots = std::enable_if_t<has_slots<element_of<Iterator>>, Result>;

} // namespace riffle::detail

/* The template's parameters come first, in parentheses. */
#define RIFFLE_REFUSE_ELEMENT_(parameters, ...)                                                    \
    template <RIFFLE_UNWRAP_ parameters>                                                           \
    class std::allocator<__VA_ARGS__> : public riffle::detail::refusing_allocator<__VA_ARGS__> {   \
      public:                                                                                      \
        using riffle::detail::refusing_allocator<__VA_ARGS__>::refusing_allocator;                 \
    }

/* As an element, and as the value of a map. The last settles a tie with a string as the key. */
#define RIFFLE_REFUSE_(parameters, ...)                                                            \
    RIFFLE_REFUSE_ELEMENT_(parameters, __VA_ARGS__);                                               \
    RIFFLE_REFUSE_ELEMENT_((class K, RIFFLE_UNWRAP_ parameters), std::pair<K, __VA_ARGS__>);       \
    RIFFLE_REFUSE_ELEMENT_(parameters, std::pair<const riffle::string, __VA_ARGS__>)

RIFFLE_REFUSE_((class T), riffle::local<T>);
RIFFLE_REFUSE_((class T), riffle::member<T>);
RIFFLE_REFUSE_((class T), riffle::weak<T>);
RIFFLE_REFUSE_((class T), riffle::vector<T>);
RIFFLE_REFUSE_((class T), riffle::value_vector<T>);
RIFFLE_REFUSE_((class T), riffle::deque<T>);
RIFFLE_REFUSE_((class Key, class T), riffle::map<Key, T>);
RIFFLE_REFUSE_((class Key, class T, class Compare), riffle::sorted_map<Key, T, Compare>);
RIFFLE_REFUSE_ELEMENT_((class V), std::pair<const riffle::string, V>);
RIFFLE_REFUSE_ELEMENT_((class K), std::pair<K, riffle::string>);
#undef RIFFLE_REFUSE_
#undef RIFFLE_REFUSE_ELEMENT_

/* This is no template, so the assertion must wait for one of its functions to be used. */
template <> class std::allocator<riffle::string> : public std::allocator<char> {
  public:
    using value_type = riffle::string;
    template <class V = value_type> allocator() noexcept {
        static_cast<void>(riffle::detail::refusing_allocator<V>());
    }
    template <class Other> allocator(const allocator<Other> &) noexcept {
        static_cast<void>(riffle::detail::refusing_allocator<Other>());
    }
    value_type *allocate(size_t);
    void deallocate(value_type *, size_t);
};

/* The commonest case is refused sooner, so that the error names the line that declares it. */
template <class Allocator>
class std::vector<riffle::string, Allocator> : public std::vector<std::string> {
    static_assert(sizeof(riffle::detail::refusing_allocator<Allocator>) > 0);
};

/* No allocator can be singled out for any struct with slots. But a std::vector of these releases
 * asks this of its element before it grows. A RIFFLE_REF there may have been given to
 * riffle_root_add. */
#if defined(_GLIBCXX_RELEASE) && _GLIBCXX_RELEASE >= 10 && _GLIBCXX_RELEASE <= 14
template <class V>
struct std::__is_bitwise_relocatable<
    V, std::enable_if_t<riffle::detail::has_slots<V> && riffle_traits_<V>::kind == 0>>
    : std::false_type {
    static_assert(riffle::detail::never<V>,
                  "riffle: a std::vector keeps its elements in malloc memory, where the collector "
                  "cannot see their members. Use riffle::value_vector");
};
#endif

/* stable_sort, stable_partition and inplace_merge move their elements to a buffer from malloc. */
#ifdef __GLIBCXX__

/* Each works in place if it is given no buffer. */
template <class Iterator>
class std::_Temporary_buffer<
    Iterator, riffle::detail::if_slots<Iterator, riffle::detail::element_of<Iterator>>> {
  public:
    _Temporary_buffer(Iterator, ptrdiff_t wanted) : wanted_(wanted) {}
    ptrdiff_t size() const { return 0; }
    ptrdiff_t requested_size() const { return wanted_; }
    /* NOLINTNEXTLINE(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
    ptrdiff_t _M_requested_size() const { return wanted_; }
    riffle::detail::element_of<Iterator> *begin() { return nullptr; }
    riffle::detail::element_of<Iterator> *end() { return nullptr; }

  private:
    ptrdiff_t wanted_;
};

#else

/* Other libraries cannot be denied the buffer, so these take the place of their functions. */
namespace riffle::detail {

template <class I, class Compare> void merge_in_place(I first, I middle, I last, Compare &less) {
    const auto before = std::distance(first, middle);
    const auto after = std::distance(middle, last);
    if (before == 0 || after == 0 || !less(*middle, *std::prev(middle))) {
        return;
    }
    I low = std::next(first, before / 2);
    I high = std::next(middle, after / 2);
    if (before >= after) {
        high = std::lower_bound(middle, last, *low, less);
    } else {
        low = std::upper_bound(first, middle, *high, less);
    }
    const I joint = std::rotate(low, middle, high);
    detail::merge_in_place(first, low, joint, less);
    detail::merge_in_place(joint, high, last, less);
}

template <class I, class Compare> void sort_in_place(I first, I last, Compare &less) {
    if (last - first > 1) {
        const I middle = first + (last - first) / 2;
        detail::sort_in_place(first, middle, less);
        detail::sort_in_place(middle, last, less);
        detail::merge_in_place(first, middle, last, less);
    }
}

template <class I, class Predicate> I partition_in_place(I first, I last, Predicate &comes_first) {
    const auto count = std::distance(first, last);
    if (count <= 1) {
        return count == 1 && comes_first(*first) ? last : first;
    }
    const I middle = std::next(first, count / 2);
    const I low = detail::partition_in_place(first, middle, comes_first);
    return std::rotate(low, middle, detail::partition_in_place(middle, last, comes_first));
}

} // namespace riffle::detail

/* An iterator is a pointer or an instance of a template, so either form is the better match. */
#define RIFFLE_IN_PLACE_(I, ...)                                                                   \
    template <__VA_ARGS__, class Compare>                                                          \
    riffle::detail::if_slots<I> stable_sort(I first, I last, Compare before) {                     \
        riffle::detail::sort_in_place(first, last, before);                                        \
    }                                                                                              \
    template <__VA_ARGS__> riffle::detail::if_slots<I> stable_sort(I first, I last) {              \
        std::stable_sort(first, last, less<>());                                                   \
    }                                                                                              \
    template <__VA_ARGS__, class Compare>                                                          \
    riffle::detail::if_slots<I> inplace_merge(I first, I middle, I last, Compare before) {         \
        riffle::detail::merge_in_place(first, middle, last, before);                               \
    }                                                                                              \
    template <__VA_ARGS__> riffle::detail::if_slots<I> inplace_merge(I first, I middle, I last) {  \
        std::inplace_merge(first, middle, last, less<>());                                         \
    }                                                                                              \
    template <__VA_ARGS__, class Predicate>                                                        \
    riffle::detail::if_slots<I, I> stable_partition(I first, I last, Predicate comes_first) {      \
        return riffle::detail::partition_in_place(first, last, comes_first);                       \
    }

namespace std {
RIFFLE_IN_PLACE_(V *, class V)
RIFFLE_IN_PLACE_(Iterator<A...>, template <class...> class Iterator, class... A)
} // namespace std
#undef RIFFLE_IN_PLACE_

#endif

/* NOLINTEND(cert-dcl58-cpp, bugprone-macro-parentheses) */

#endif

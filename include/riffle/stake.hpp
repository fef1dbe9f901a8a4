/* The part of riffle.hpp that says whether a destructor is at stake: whether an object, or any that
 * its members lead to, has one. The compiler walks the graph of the classes to find out. */
#ifndef RIFFLE_STAKE_HPP
#define RIFFLE_STAKE_HPP

#include "fields.hpp"

namespace riffle::detail {

/* It is `possible` where the walk meets a class that is incomplete, or may be a polymorphic base.
 */
enum class stake { none, possible, certain };

/* The compiler remembers each answer, though a class may be completed later. So the templates here
 * take an `Asker`, and a new one makes a new question. */
template <class T, class Asker, class = void> inline constexpr bool is_complete = false;
template <class T, class Asker>
inline constexpr bool is_complete<T, Asker, decltype(static_cast<void>(sizeof(T)))> = true;

template <stake at, class... Next> struct outcome : exactly<types<Next...>> {
    static constexpr stake own = at;
};

/* What is at stake in a T itself, and the types that it leads to. */
template <class T, class Asker, bool = std::is_class_v<T> || std::is_array_v<T>>
struct step : inside<T> {
    /* A destructor that is not public belongs to a base class. */
    static constexpr stake own = std::is_trivially_destructible_v<T> ? stake::none
                                 : std::is_destructible_v<T>         ? stake::certain
                                                                     : stake::possible;
};
template <class T, class Asker> struct step<T, Asker, false> : outcome<stake::none> {};

template <class T, bool may_be_base, bool complete> struct step_to : outcome<stake::possible> {};
template <class T, bool may_be_base>
struct step_to<T, may_be_base, true>
    : outcome<may_be_base && std::is_polymorphic_v<T> && !std::is_final_v<T> ? stake::possible
                                                                             : stake::none,
              T> {};

template <class T, class Asker>
struct step<member<T>, Asker, true> : step_to<T, true, is_complete<T, Asker>> {};
template <class T, class Asker>
struct step<storage<T>, Asker, true> : step_to<T, false, is_complete<T, Asker>> {};

/* The types that have been seen, and those of them that are still to be visited. */
template <class Seen, class Waiting> struct search {};

template <class Search, class List> struct add_types : exactly<Search> {};
template <class... Seen, class... Waiting, class T, class... More>
struct add_types<search<types<Seen...>, types<Waiting...>>, types<T, More...>>
    : add_types<std::conditional_t<std::max({false, std::is_same_v<std::remove_cv_t<T>, Seen>...}),
                                   search<types<Seen...>, types<Waiting...>>,
                                   search<types<Seen..., std::remove_cv_t<T>>,
                                          types<Waiting..., std::remove_cv_t<T>>>>,
                types<More...>> {};

/* More finds a destructor that is further off, and comes nearer to the compilers' own limits. */
inline constexpr size_t most_types_searched = 150;

template <class Asker, class Seen> constexpr stake walk(search<Seen, types<>>) {
    return stake::none;
}
template <class Asker, class... Seen, class T, class... Waiting>
constexpr stake walk(search<types<Seen...>, types<T, Waiting...>>) {
    using here = step<T, Asker>;
    if constexpr (here::own == stake::certain || sizeof...(Seen) > most_types_searched) {
        return std::max(here::own, stake::possible);
    } else {
        using next = add_types<search<types<Seen...>, types<Waiting...>>, typename here::type>;
        return std::max(here::own, detail::walk<Asker>(typename next::type{}));
    }
}

/* For what a member<T> may point to, or with storage<T> for an object that is exactly a T. */
template <class Start, class Asker = Start>
inline constexpr stake stake_in = walk<Asker>(search<types<Start>, types<Start>>{});

} // namespace riffle::detail

#endif

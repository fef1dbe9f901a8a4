/* Riffle for C++17, with coroutines under C++20. docs/cpp.md is the manual.
 *
 * On a stack, hold an object in what riffle::make gives: write `auto`. In an object, use
 * riffle::member and list it in RIFFLE_FIELDS. Anywhere else, use riffle::root.
 *
 * A container may be a listed field, a variable on a stack, or an object of its own. Its iterators
 * live only on a stack. A call that allocates may throw std::bad_alloc. */
#ifndef RIFFLE_HPP
#define RIFFLE_HPP

#if !defined(__cplusplus) || __cplusplus < 201703L
#error "riffle.hpp needs C++17 or later"
#endif

/* GCC would compare the names in each template with the program's own globals. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wshadow"
#include "riffle/coroutine.hpp"
#include "riffle/deque.hpp"
#include "riffle/heap.hpp"
#include "riffle/local.hpp"
#include "riffle/make.hpp"
#include "riffle/map.hpp"
#include "riffle/member.hpp"
#include "riffle/root.hpp"
#include "riffle/sorted_map.hpp"
#include "riffle/standard.hpp"
#include "riffle/string.hpp"
#include "riffle/vector.hpp"
#include "riffle/waiting.hpp"
#pragma GCC diagnostic pop

#endif

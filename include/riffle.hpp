/* Riffle for C++17, with coroutines under C++20. docs/cpp.md is the manual.
 *
 * A raw pointer or reference to an object lives only in locals and arguments. In an object, use
 * riffle::member and list it in RIFFLE_FIELDS. Anywhere else, use riffle::root. */
#ifndef RIFFLE_HPP
#define RIFFLE_HPP

#if !defined(__cplusplus) || __cplusplus < 201703L
#error "riffle.hpp needs C++17 or later"
#endif

#include "riffle/containers.hpp"
#include "riffle/coroutine.hpp"
#include "riffle/heap.hpp"
#include "riffle/make.hpp"
#include "riffle/pointers.hpp"
#include "riffle/waiting.hpp"

#endif

/* What containers.cpp shares with a library that is built with -fvisibility=hidden. */
#ifndef TESTS_CPP_HIDDEN_HPP
#define TESTS_CPP_HIDDEN_HPP

#include <riffle.hpp>

struct identity {
    long id = -1;
};
struct limits {
    long quota;
};

/* A pointer to its second base leads into it, so a map must box that. */
struct tenant : identity, limits {
    explicit tenant(long allowed) : limits{allowed} {}
};
using registry = riffle::map<int, limits>;

/* Adds the tenant `key + 1`, with a quota that is larger by 1. Gives the quota of `key`. */
__attribute__((visibility("default"))) long tenant_add_after(registry *all, int key);

#endif

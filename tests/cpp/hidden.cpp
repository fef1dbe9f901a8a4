#include "hidden.hpp"

long tenant_add_after(registry *all, int key) {
    const long quota = all->get(key)->quota;
    all->put(key + 1, riffle::make<tenant>(quota + 1));
    return quota;
}

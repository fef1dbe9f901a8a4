/* The classes of riffle.hpp, for gdb to look at. It stops in `stop`. */
#include <riffle.hpp>

struct first {
    long filler = 1;
};
struct second {
    long value = 42;
};
struct both : first, second {};

struct node {
    riffle::member<both> whole;
    riffle::member<second> part, none;
    riffle::weak<second> watched;
    RIFFLE_FIELDS(whole, part, none, watched);
};

[[gnu::noinline]] static void stop(const riffle::root<node> &top, const riffle::root<second> &part,
                                   riffle_handle *handle, const riffle::local<second> &held,
                                   const riffle::weak_root<second> &faint) {
    riffle_keep_alive(held == faint);
    riffle_keep_alive(top.get());
    riffle_keep_alive(part.get());
    riffle_handle_free(handle);
}

int main() { /* NOLINT(bugprone-exception-escape) */
    const riffle::heap heap("max_heap=16m");
    const riffle::attachment here(heap);
    both *object = riffle::make<both>();
    const riffle::root<node> top = riffle::make<node>();
    top->whole = object;
    top->part = object;
    top->watched = object;
    stop(top, object, riffle_handle_new(object), object, object);
}

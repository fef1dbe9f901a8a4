/* An out-of-memory callback that throws is called every time, however deep the allocation is, and
 * still never from within itself. */
#include <new>
#include <riffle.h>

#include "../require.h"

static const size_t half = 3 << 20;
static int calls;

static bool refuse(riffle_heap *, size_t, void *) {
    calls++;
    REQUIRE(!riffle_new_bytes(half));
    throw std::bad_alloc();
}

template <int Depth> __attribute__((noinline)) static bool throws_at() {
    volatile char frame[Depth * 1024] = {0};
    try {
        riffle_new_bytes(half + frame[0]);
    } catch (const std::bad_alloc &) {
        return true;
    }
    return false;
}

int main() {
    riffle_heap *heap = riffle_heap_create("max_heap=4m", nullptr);
    REQUIRE(heap && riffle_attach(heap) == 0);
    void *ballast = riffle_new_bytes(half);
    riffle_on_out_of_memory(heap, refuse, nullptr);
    REQUIRE(throws_at<2>() && throws_at<4>() && throws_at<4>() && throws_at<1>() && calls == 4);
    riffle_keep_alive(ballast);
    riffle_heap_destroy(heap);
}

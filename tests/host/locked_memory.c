/* Memory is given back, and only what is used counts as locked, under mlockall and on systems whose
 * madvise knows less than this one's. */
#include <errno.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/support/memory.h"

#define FIRST_NEW_ADVICE 20 /* MADV_COLD */

static bool like_gvisor;

/* The library calls this in place of libc's. gVisor refuses the newer advice, though in some
 * releases not for an empty range. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int madvise(void *start, size_t size, int advice) {
    if (like_gvisor && size && advice >= FIRST_NEW_ADVICE) {
        errno = EINVAL;
        return -1;
    }
    return (int)syscall(SYS_madvise, start, size, advice);
}

static node_slot root;

static NEVER_INLINE void list_fill(size_t bytes) {
    riffle_store(&root, list_new((long)(bytes / 32)));
    REQUIRE(list_is_whole(riffle_load(&root), (long)(bytes / 32)));
}

/* One object stays at the top, so that the pages below it are released and not closed. */
static void heap_fill_and_trim(riffle_heap *heap, size_t bytes) {
    size_t before = process_status("VmRSS");
    list_fill(bytes);
    REQUIRE(resident_above(before) >= bytes / 4 * 3);
    void *top = node_new(1, NULL);
    riffle_pin(top);
    riffle_store(&root, NULL);
    riffle_detach();
    riffle_trim(heap);
    REQUIRE(resident_above(before) < bytes / 2);
    REQUIRE(riffle_attach(heap) == 0);
    riffle_unpin(top);
}

static riffle_heap *heap_with_root(const char *options) {
    riffle_heap *heap = heap_new("workers=1,%s", options);
    REQUIRE(riffle_root_add(heap, &root, 1) == 0);
    return heap;
}

static void run_like_gvisor(void) {
    like_gvisor = true;
    riffle_heap *heap = heap_with_root("max_heap=256m");
    heap_fill_and_trim(heap, 32 * MB);
    REQUIRE(process_status("VmLck") == 0);
}

static void run_locked_like_gvisor(void) {
    like_gvisor = true;
    if (mlockall(MCL_FUTURE) != 0) {
        _exit(77);
    }
    heap_fill_and_trim(heap_with_root("max_heap=64m"), 3 * MB);
}

/* With the usual limit, and without the privilege that lifts it. */
static void run_under_a_limit_on_locking(void) {
    struct __user_cap_header_struct self = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[2] = {{0}};
    if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){8 * MB, 8 * MB}) != 0 ||
        syscall(SYS_capset, &self, none) != 0 || mlockall(MCL_FUTURE) != 0) {
        _exit(77);
    }
    riffle_heap *heap = heap_with_root("max_heap=1g");
    for (int round = 0; round < 3; round++) {
        size_t idle = process_status("VmLck");
        list_fill(MB);
        REQUIRE(process_status("VmLck") >= idle + MB);
        REQUIRE(!riffle_new_bytes(16 * MB) && errno == ENOMEM);
        garbage_make(16 * MB);
        REQUIRE(list_is_whole(riffle_load(&root), MB / 32));
        riffle_store(&root, NULL);
        riffle_detach();
        riffle_trim(heap);
        REQUIRE(riffle_attach(heap) == 0);
    }
}

static void child_succeeds(void **body) {
    struct outcome outcome = in_child((void (*)(void)) * body);
    assert_string_equal(outcome.errors, "");
    if (outcome.status == 77) {
        skip();
    }
    assert_int_equal(outcome.status, 0);
}

int main(void) {
    if (SANITIZED) {
        return skip_for_shadow_memory();
    }
    if (EMULATED) {
        return 77; /* the emulator's own memory would be locked too */
    }
    const struct CMUnitTest tests[] = {
        {"memory_is_given_back_where_new_advice_is_refused", child_succeeds,
         .initial_state = (void *)run_like_gvisor},
        {"locked_memory_is_given_back_there_too", child_succeeds,
         .initial_state = (void *)run_locked_like_gvisor},
        {"only_the_used_part_counts_against_the_limit_on_locking", child_succeeds,
         .initial_state = (void *)run_under_a_limit_on_locking},
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

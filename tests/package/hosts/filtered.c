/* Takes Riffle down each path that makes a system call, under a filter that kills the process for
 * any call that is not named in the arguments. */
#include <errno.h>
#include <pthread.h>
#include <riffle.h>
#include <riffle/containers.h>
#include <seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "../require.h"

struct node {
    RIFFLE_REF(struct node) next;
    RIFFLE_REF(char) bytes;
};
static RIFFLE_TYPE(node_type, struct node, next, bytes);
static RIFFLE_REF(struct node) root;

/* A name that this architecture lacks is a negative number, which libseccomp accepts. */
static void filter_load(char **names) {
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_KILL_PROCESS);
    REQUIRE(filter);
    for (; *names; names++) {
        REQUIRE(seccomp_rule_add(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(*names), 0) ==
                0);
    }
    /* This program's own. */
    REQUIRE(seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(exit_group), 0) == 0);
    REQUIRE(seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(clock_nanosleep), 0) == 0);
    if (seccomp_load(filter) != 0) {
        exit(77);
    }
    seccomp_release(filter);
}

static void *room_need(void *heap) {
    REQUIRE(riffle_attach(heap) == 0 && riffle_new_bytes(20 << 20));
    riffle_detach();
    return NULL;
}

/* Only the thread's log remembers the array afterwards. */
static __attribute__((noinline)) void garbage_make(void) {
    REQUIRE(riffle_new_bytes(20 << 20));
}

static __attribute__((noinline)) void stack_scrub(void) {
    char area[32768];
    explicit_bzero(area, sizeof area);
}

static bool has_warned(void) {
    struct stat errors;
    return fstat(STDERR_FILENO, &errors) == 0 && errors.st_size > 0;
}

/* Waits outside a blocking scope, with room kept for it that another thread needs. That takes a
 * signal, or else a warning. */
static void straggle(int how) {
    riffle_heap *heap = riffle_heap_create("max_heap=32m,late_warning=10ms", NULL);
    REQUIRE(heap && riffle_attach(heap) == 0);
    garbage_make();
    stack_scrub();
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(how, &all, NULL);
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, room_need, heap) == 0);
    while (how == SIG_BLOCK && !has_warned()) {
        nanosleep(&(struct timespec){.tv_nsec = 10000000}, NULL);
    }
    REQUIRE((how == SIG_BLOCK ? RIFFLE_BLOCKING(pthread_join(thread, NULL))
                              : pthread_join(thread, NULL)) == 0);
    riffle_heap_destroy(heap);
}

static void heap_fill(size_t size) {
    for (struct node *node; (node = RIFFLE_NEW(node_type)) != NULL;) {
        riffle_store(&node->next, riffle_load(&root));
        riffle_store(&root, node);
        riffle_store(&node->bytes, riffle_new_bytes(size));
        if (!riffle_load(&node->bytes)) {
            break;
        }
    }
    REQUIRE(errno == ENOMEM);
    while (riffle_load(&root)) {
        riffle_store(&root, riffle_exchange(&riffle_load(&root)->next, NULL));
    }
}

int main(int argc, char **argv) {
    REQUIRE(argc > 1);
    /* The trace outgrows this, and its last record is taken back. */
    REQUIRE(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4001, 4001}) == 0);
    (void)mlockall(MCL_FUTURE | MCL_ONFAULT);
    filter_load(argv + 1);
    straggle(SIG_UNBLOCK);
    straggle(SIG_BLOCK);

    riffle_heap *heap = riffle_heap_create(
        "max_heap=32m,workers=3,uncommit_delay=10ms,log=/dev/"
        "null,log_level=trace,"
        "trace=trace.json,profile=/dev/null,region_map=/dev/null,oom_snapshot=oom.heapsnapshot",
        NULL);
    REQUIRE(heap && riffle_attach(heap) == 0 && riffle_root_add(heap, &root, 1) == 0);
    heap_fill(1000);
    heap_fill(1000000);
    heap_fill(1000000);
    riffle_trim(heap);
    riffle_heap_destroy(heap);

    heap = riffle_heap_create("poison=on,verify=on", NULL);
    REQUIRE(heap && riffle_attach(heap) == 0);
    riffle_table *table = riffle_table_new(0);
    for (int i = 0; i < 100; i++) {
        REQUIRE(table && riffle_table_put(table, &i, sizeof i, riffle_new_bytes(1000)));
    }
    REQUIRE(riffle_table_count(table) == 100);
    riffle_heap_destroy(heap);
    return 0;
}

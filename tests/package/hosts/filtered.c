/* Takes Riffle down each path that makes a system call, under a filter that kills the process for
 * any call that is not named in the arguments. */
#include <errno.h>
#include <pthread.h>
#include <riffle.h>
#include <riffle/containers.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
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

static void *cycle_run(void *heap) {
    riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
    return NULL;
}

/* Sleeps outside a blocking scope while a cycle waits for this thread. */
static void straggle(riffle_heap *heap, int how) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(how, &all, NULL);
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, cycle_run, heap) == 0);
    uint64_t before = riffle_stat(heap, RIFFLE_STAT_STRAGGLERS);
    while (riffle_stat(heap, RIFFLE_STAT_STRAGGLERS) == before) {
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    nanosleep(&(struct timespec){.tv_nsec = how == SIG_BLOCK ? 900000000 : 0}, NULL);
    REQUIRE(RIFFLE_BLOCKING(pthread_join(thread, NULL)) == 0);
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

    riffle_heap *heap = riffle_heap_create(
        "max_heap=32m,workers=3,late_warning=10ms,uncommit_delay=10ms,log=/dev/"
        "null,log_level=trace,"
        "trace=trace.json,profile=/dev/null,region_map=/dev/null,oom_snapshot=oom.heapsnapshot",
        NULL);
    REQUIRE(heap && riffle_attach(heap) == 0 && riffle_root_add(heap, &root, 1) == 0);
    straggle(heap, SIG_UNBLOCK);
    straggle(heap, SIG_BLOCK);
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

#include "tests/support/absentee.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

struct scene scene;

struct node *ballast_new(void) {
    struct node *first = NULL;
    for (long i = 0; i < BALLAST_NODES; i++) {
        first = node_new(i, first);
        riffle_store(&first->other, riffle_new_bytes(100 * KB / BALLAST_NODES - 48));
    }
    return first;
}

static NEVER_INLINE void lists_scatter(void) {
    node_slot *lists = riffle_new_refs(ABSENTEE_LISTS);
    node_slot *ballast = riffle_new_refs(ABSENTEE_LISTS); /* in parts: a stale word keeps little */
    riffle_store(&scene.lists, lists);
    riffle_store(&scene.ballast, ballast);
    for (size_t i = 0; i < ABSENTEE_LISTS; i++) {
        riffle_store(&lists[i], list_new(10));
        riffle_store(&ballast[i], ballast_new());
    }
}

void scene_begin(const char *options) {
    scene = (struct scene){.heap = heap_new("region_size=64k,interrupt_delay=1ms,%s", options)};
    REQUIRE(sem_init(&scene.go, 0, 0) == 0);
    REQUIRE(sem_init(&scene.ready, 0, 0) == 0 && pipe(scene.pipe_ends) == 0);
    REQUIRE(riffle_root_add(scene.heap, &scene.lists, 2) == 0);
    lists_scatter();
    riffle_detach();
    riffle_collect(scene.heap, RIFFLE_COLLECT_CONCURRENT);
}

void scene_drop_ballast(void) {
    REQUIRE(riffle_attach(scene.heap) == 0);
    riffle_store(&scene.ballast, NULL);
    riffle_detach();
}

void scene_end(void) {
    REQUIRE(riffle_attach(scene.heap) == 0);
    riffle_store(&scene.ballast, NULL);
    garbage_make(30 * MB);
    node_slot *lists = riffle_load(&scene.lists);
    for (size_t i = 0; i < ABSENTEE_LISTS; i++) {
        REQUIRE(list_is_whole(riffle_load(&lists[i]), 10));
    }
    riffle_heap_destroy(scene.heap);
    close(scene.pipe_ends[0]);
    close(scene.pipe_ends[1]);
}

static NEVER_INLINE void addresses_scramble(uintptr_t *scrambled) {
    node_slot *lists = riffle_load(&scene.lists);
    for (size_t i = 0; i < ABSENTEE_LISTS; i++) {
        scrambled[i] = ~(uintptr_t)riffle_load(&lists[i]);
    }
}

static void *absentee_run(void *argument) {
    const struct absentee *self = argument;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(self->blocks_signals ? SIG_BLOCK : SIG_UNBLOCK, &all, NULL);
    pthread_setname_np(pthread_self(), self->name ? self->name : "absentee");
    stack_scrub();
    REQUIRE((self->precise ? riffle_attach_precise : riffle_attach)(scene.heap) == 0);
    if (self->unwatched) {
        watch_outlast();
    }
    uintptr_t *scrambled = calloc(ABSENTEE_LISTS, sizeof *scrambled);
    struct node *volatile own = list_new(self->precise ? 1 : 100);
    addresses_scramble(scrambled);
    stack_scrub();
    sem_post(&scene.ready);
    errno = EXDEV;
    self->wait();
    REQUIRE(errno == EXDEV);
    node_slot *lists = riffle_load(&scene.lists);
    for (size_t i = 0; i < ABSENTEE_LISTS; i++) {
        REQUIRE((uintptr_t)riffle_load(&lists[i]) == ~scrambled[i]);
    }
    REQUIRE(list_is_whole(own, self->precise ? 1 : 100));
    free(scrambled);
    riffle_detach();
    return NULL;
}

void absentee_start(struct absentee *absentee) {
    absentee->thread = thread_start(absentee_run, absentee);
    REQUIRE(RIFFLE_BLOCKING(sem_wait(&scene.ready)) == 0);
}

void absentee_release(struct absentee *absentee) {
    STORE(&scene.released, true, RELAXED);
    sem_post(&scene.go);
    REQUIRE(write(scene.pipe_ends[1], "", 1) == 1);
    thread_join(absentee->thread);
}

void wait_computing(void) {
    while (!LOAD(&scene.released, RELAXED)) {
    }
}

void wait_sleeping(void) {
    REQUIRE(poll(&(struct pollfd){.fd = scene.pipe_ends[0], .events = POLLIN}, 1, -1) == 1);
}

void wait_reading(void) {
    char byte = 0;
    REQUIRE(read(scene.pipe_ends[0], &byte, 1) == 1);
}

unsigned handlers_count(void) {
    unsigned count = 0;
    for (int signal = 1; signal <= SIGRTMAX; signal++) {
        struct sigaction action = {0};
        count += sigaction(signal, NULL, &action) == 0 && action.sa_handler != SIG_DFL;
    }
    return count;
}

void child_check(void (*body)(void)) {
    struct outcome outcome = in_child(body);
    assert_string_equal(outcome.errors, "");
    assert_int_equal(outcome.status, 0);
}

size_t warnings_count(void) {
    char text[8192] = "";
    size_t count = 0;
    REQUIRE(pread(STDERR_FILENO, text, sizeof text - 1, 0) >= 0);
    for (const char *at = text; (at = strstr(at, "kept the collector waiting")) != NULL; at++) {
        count++;
    }
    return count;
}

/* Forks while another thread calls malloc with one of Riffle's locks held. If malloc's fork handler
 * ran before Riffle's, the two would wait for each other. */
#include <pthread.h>
#include <riffle.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../require.h"

static bool done; /* atomic */

static void *records_churn(void *heap) {
    static RIFFLE_REF(void) slots[64];
    REQUIRE(riffle_attach(heap) == 0);
    while (!__atomic_load_n(&done, __ATOMIC_RELAXED)) {
        void *objects[512];
        for (size_t i = 0; i < 512; i++) {
            objects[i] = riffle_new_bytes(16);
            riffle_pin(objects[i]);
            REQUIRE(i >= 64 || riffle_root_add(heap, &slots[i], 1) == 0);
        }
        for (size_t i = 0; i < 512; i++) {
            riffle_unpin(objects[i]);
            if (i < 64) {
                riffle_root_remove(heap, &slots[i]);
            }
        }
    }
    riffle_detach();
    return NULL;
}

int main(void) {
    riffle_heap *heap = riffle_heap_create("max_heap=16m", NULL);
    pthread_t thread;
    REQUIRE(heap && pthread_create(&thread, NULL, records_churn, heap) == 0);
    for (int i = 0; i < 500; i++) {
        pid_t child = fork();
        if (child == 0) {
            _exit(0);
        }
        REQUIRE(child > 0 && waitpid(child, NULL, 0) == child);
    }
    __atomic_store_n(&done, true, __ATOMIC_RELAXED);
    return pthread_join(thread, NULL);
}

/* A host that knows Riffle only by dlopen: it must keep its malloc, its threads and its maps. */
#include <dlfcn.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "require.h"

static long status_figure(const char *name) {
    FILE *file = fopen("/proc/self/status", "re");
    REQUIRE(file);
    long value = -1;
    for (char line[256]; fgets(line, sizeof line, file);) {
        if (strncmp(line, name, strlen(name)) == 0) {
            value = strtol(line + strlen(name), NULL, 10);
        }
    }
    (void)fclose(file);
    return value;
}

static void heap_use(const char *path, int handles) {
    void *library = dlopen(path, RTLD_NOW);
    REQUIRE(library);
    void *(*create)(const char *, void *) = dlsym(library, "riffle_heap_create");
    int (*attach)(void *) = dlsym(library, "riffle_attach");
    char *(*duplicate)(const char *) = dlsym(library, "riffle_strdup");
    void *(*handle_new)(const void *) = dlsym(library, "riffle_handle_new");
    void (*collect)(void *, int) = dlsym(library, "riffle_collect");
    void (*destroy)(void *) = dlsym(library, "riffle_heap_destroy");
    void *heap = create("max_heap=256m,workers=2", NULL);
    REQUIRE(heap && attach(heap) == 0);
    const char *text = duplicate("kept");
    size_t before = mallinfo2().uordblks;
    for (int i = 0; i < handles; i++) {
        REQUIRE(handle_new(text));
    }
    REQUIRE(mallinfo2().uordblks >= before + (size_t)handles * sizeof(void *));
    collect(heap, 0);
    REQUIRE(strcmp(text, "kept") == 0 && status_figure("Threads:") >= 3);
    destroy(heap);
    REQUIRE(dlclose(library) == 0);
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    /* Or libc could reserve addresses for another arena in any round. */
    REQUIRE(mallopt(M_ARENA_MAX, 1));
    REQUIRE(status_figure("Threads:") == 1);
    heap_use(argv[1], 1000000);

    long kilobytes = status_figure("VmSize:");
    for (int i = 0; i < 100; i++) {
        heap_use(argv[1], 1);
    }
    REQUIRE(status_figure("VmSize:") < kilobytes + 16L * 1024);
    /* The kernel counts a thread for a moment after it has been joined. */
    for (time_t deadline = time(NULL) + 60; status_figure("Threads:") != 1;) {
        REQUIRE(time(NULL) < deadline);
    }
    return 0;
}

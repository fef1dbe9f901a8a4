/* As a plugin, this has the static library inside it. As a program, it loads and unloads that
 * plugin on threads that end afterwards, and requires that nothing of it is left to be called. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../require.h"

#ifdef PLUGIN
#include <riffle/glue.h>
#include <stdlib.h>

static riffle_heap *heap;

static void heap_end(void) {
    riffle_heap_end_(heap);
}

static void flag_set(void *object, void *flag) {
    *(bool *)flag = object != NULL;
}

/* It does what a riffle::heap at namespace scope would, so dlclose ends the heap. */
void plugin_main(bool *finalized);
void plugin_main(bool *finalized) {
    static RIFFLE_REF(char) root;
    heap = riffle_heap_create("max_heap=8m", NULL);
    REQUIRE(heap && riffle_heap_begin_(heap, true, false) == 0 && atexit(heap_end) == 0);
    REQUIRE(riffle_attach(heap) == 0 && riffle_root_add(heap, &root, 1) == 0);
    riffle_store(&root, riffle_strdup("kept"));
    riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
    REQUIRE(riffle_load(&root)[3] == 't');
    REQUIRE(riffle_add_finalizer(riffle_load(&root), flag_set, finalized) == 0);
    riffle_detach();
}
#else
static void *plugin_close(void *plugin) {
    REQUIRE(dlclose(plugin) == 0);
    return NULL;
}

/* Another thread unloads it, while this one is still running. */
static void *plugin_use(void *path) {
    void *plugin = dlopen(path, RTLD_NOW);
    REQUIRE(plugin);
    void (*run)(bool *) = dlsym(plugin, "plugin_main");
    REQUIRE(run);
    bool finalized = false;
    run(&finalized);
    pthread_t closer;
    REQUIRE(pthread_create(&closer, NULL, plugin_close, plugin) == 0);
    REQUIRE(pthread_join(closer, NULL) == 0);
    REQUIRE(finalized && !dlopen(path, RTLD_NOW | RTLD_NOLOAD));
    return NULL;
}

static pthread_key_t lowest_free_key(void) {
    pthread_key_t key = 0;
    REQUIRE(pthread_key_create(&key, NULL) == 0 && pthread_key_delete(key) == 0);
    return key;
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    pthread_key_t before = lowest_free_key();
    for (int i = 0; i < 20; i++) {
        pthread_t thread;
        REQUIRE(pthread_create(&thread, NULL, plugin_use, argv[1]) == 0);
        REQUIRE(pthread_join(thread, NULL) == 0);
    }
    REQUIRE(lowest_free_key() == before);
    int status = -1;
    pid_t child = fork();
    if (child == 0) {
        _exit(0);
    }
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    return 0;
}
#endif

/* As a plugin, this has the static library inside it. As a program, it loads and unloads that
 * plugin on threads that end afterwards, and requires that nothing of it is left to be called. */
#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../require.h"

#ifdef PLUGIN
#include <riffle.h>

void plugin_main(void);
void plugin_main(void) {
    static RIFFLE_REF(char) root;
    riffle_heap *heap = riffle_heap_create("max_heap=8m", NULL);
    REQUIRE(heap && riffle_attach(heap) == 0 && riffle_root_add(heap, &root, 1) == 0);
    riffle_store(&root, riffle_strdup("kept"));
    riffle_collect(heap, RIFFLE_COLLECT_CONCURRENT);
    REQUIRE(riffle_load(&root)[3] == 't');
    riffle_heap_destroy(heap);
}
#else
static void *plugin_use(void *path) {
    void *plugin = dlopen(path, RTLD_NOW);
    REQUIRE(plugin);
    void (*run)(void) = dlsym(plugin, "plugin_main");
    REQUIRE(run);
    run();
    REQUIRE(dlclose(plugin) == 0 && !dlopen(path, RTLD_NOW | RTLD_NOLOAD));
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

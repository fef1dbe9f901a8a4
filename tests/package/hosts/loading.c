/* Loads a plugin, and runs its plugin_main on a thread that is older than the plugin. */
#include <dlfcn.h>

#include "../require.h"

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    void *plugin = dlopen(argv[1], RTLD_NOW);
    if (!plugin) {
        (void)fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    int (*run)(void) = dlsym(plugin, "plugin_main");
    REQUIRE(run && run() == 0 && dlclose(plugin) == 0);
    return 0;
}

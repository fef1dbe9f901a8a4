#include "os/host.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

/* Weak, so that neither brings its malloc into a program that has another. */
/* NOLINTNEXTLINE(readability-redundant-declaration,readability-inconsistent-declaration-parameter-name):
 * musl has none */
__attribute__((weak, visibility("default"))) int malloc_trim(size_t pad);
__attribute__((weak, visibility("default"))) void MallocExtension_ReleaseFreeMemory(void);

const char *host_name(void) {
    return program_invocation_short_name;
}

char **host_environment(void) {
    return environ;
}

bool host_is_privileged(void) {
    return getauxval(AT_SECURE) != 0;
}

void host_read_mappings(void (*take)(void *argument, const char *text, size_t length),
                        void *argument) {
    int fd = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        char text[4 * KB];
        for (ssize_t length; (length = read(fd, text, sizeof text)) > 0;) {
            take(argument, text, (size_t)length);
        }
        close(fd);
    }
}

struct storage_search {
    size_t skipped; /* modules that are yet to be passed over */
    struct range *found;
};

static int module_find_storage(struct dl_phdr_info *module, size_t size, void *argument) {
    struct storage_search *search = argument;
    (void)size;
    for (size_t i = 0; module->dlpi_tls_data && i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type == PT_TLS && search->skipped-- == 0) {
            uintptr_t start = (uintptr_t)module->dlpi_tls_data;
            *search->found = (struct range){start, start + module->dlpi_phdr[i].p_memsz};
            return 1;
        }
    }
    return 0;
}

bool host_find_thread_storage(size_t index, struct range *storage) {
    return dl_iterate_phdr(module_find_storage, &(struct storage_search){index, storage}) != 0;
}

/* The number in /dev/fd/3 and the like, or -1. */
static int descriptor_named(const char *path) {
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        if (strncmp(path, folders[i], strlen(folders[i])) == 0) {
            const char *digits = path + strlen(folders[i]);
            bool numeric = *digits && !digits[strspn(digits, "0123456789")];
            unsigned long fd = numeric ? strtoul(digits, NULL, 10) : ULONG_MAX;
            return fd <= INT_MAX ? (int)fd : -1;
        }
    }
    return -1;
}

static bool descriptor_is_of(int fd, const char *path) {
    struct stat opened;
    struct stat named;
    return fstat(fd, &opened) == 0 && stat(path, &named) == 0 && opened.st_dev == named.st_dev &&
           opened.st_ino == named.st_ino;
}

int host_descriptor_at(const char *path) {
    static const char *const names[] = {[STDOUT_FILENO] = "stdout", [STDERR_FILENO] = "stderr"};
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        if (strcmp(path + (strncmp(path, "/dev/", 5) == 0 ? 5 : 0), names[fd]) == 0) {
            return fd;
        }
    }
    int fd = descriptor_named(path);
    for (int own = STDOUT_FILENO; fd < 0 && own <= STDERR_FILENO; own++) {
        fd = descriptor_is_of(own, path) ? own : -1;
    }
    return fd;
}

size_t host_block_size(void *block) {
    return malloc_usable_size(block);
}

void host_trim_malloc(void) {
    if (MallocExtension_ReleaseFreeMemory) {
        MallocExtension_ReleaseFreeMemory();
    } else if (malloc_trim) {
        malloc_trim(0);
    }
}

/* /proc/self/cgroup gives the process's group in each hierarchy, and /proc/self/mountinfo says
 * where, and from which group down, each hierarchy is mounted. */
#include "os/machine.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "os/files.h"
#include "os/pages.h"

#define LINE_SIZE (2 * PATH_MAX)

static FILE *file_open(const char *folder, const char *name) {
    char path[LINE_SIZE];
    int length = snprintf(path, sizeof path, "%s/%s", folder, name);
    return length < (int)sizeof path ? fopen(path, "re") : NULL;
}

static void limit_memory(struct machine *machine, size_t bytes, const char *group) {
    if (bytes && bytes < machine->memory) {
        machine->memory = bytes;
        /* A name that is too long leaves none. */
        if (snprintf(machine->group, sizeof machine->group, "%s", group) >=
            (int)sizeof machine->group) {
            *machine->group = '\0';
        }
    }
}

static void limit_cpus(struct machine *machine, size_t quota, size_t period) {
    if (quota && period) {
        machine->cpus = (unsigned)size_min(machine->cpus, (quota - 1) / period + 1);
    }
}

static void group_apply(struct machine *machine, const char *group) {
    limit_memory(machine, file_number(group, "memory.max", ""), group);
    limit_memory(machine, file_number(group, "memory.high", ""), group);
    limit_memory(machine, file_number(group, "memory.limit_in_bytes", ""), group);
    limit_cpus(machine, file_number(group, "cpu.max", ""), file_second_number(group, "cpu.max"));
    limit_cpus(machine, file_number(group, "cpu.cfs_quota_us", ""),
               file_number(group, "cpu.cfs_period_us", ""));
}

static bool list_has(const char *list, const char *word) {
    size_t length = strlen(word);
    for (const char *at = list; at; at = strchr(at, ',')) {
        at += *at == ',';
        if (strncmp(at, word, length) == 0 && (at[length] == ',' || at[length] == '\0')) {
            return true;
        }
    }
    return false;
}

/* mountinfo writes a space, tab, newline or backslash as a backslash and three octal digits. */
static char *path_unescape(char *path) {
    char *to = path;
    for (const char *from = path; *from; from++) {
        if (from[0] == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to++ = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
            from += 3;
        } else {
            *to++ = *from;
        }
    }
    *to = '\0';
    return path;
}

struct mount {
    const char *top_group, *point, *type, *options;
};

static bool mount_parse(struct mount *mount, char *line) {
    char *remaining = strstr(line, " - ");
    char *fields[5];
    for (size_t i = 0; remaining && i < COUNT_OF(fields); i++) {
        fields[i] = strsep(&line, " ");
        if (!line) {
            return false;
        }
    }
    if (!remaining) {
        return false;
    }
    remaining += strlen(" - ");
    mount->top_group = path_unescape(fields[3]);
    mount->point = path_unescape(fields[4]);
    mount->type = strsep(&remaining, " ");
    (void)strsep(&remaining, " ");
    mount->options = strsep(&remaining, " \n");
    return mount->options != NULL;
}

/* In a cgroup namespace, the groups above its root are named "/..", "/../.." and so on. */
static bool group_is_above_root(const char *group) {
    while (strncmp(group, "/..", 3) == 0) {
        group += 3;
    }
    return *group == '\0';
}

/* Applies `group` and each group above it that the mount shows. */
static void mount_apply(struct machine *machine, const char *root, const struct mount *mount,
                        const char *group) {
    size_t shown = strcmp(mount->top_group, "/") == 0 ? 0 : strlen(mount->top_group);
    bool below = strncmp(group, mount->top_group, shown) == 0 &&
                 (group[shown] == '/' || group[shown] == '\0') && !strstr(group + shown, "/..");
    if (!below && !(group_is_above_root(mount->top_group) && !strstr(group, "/.."))) {
        return; /* the process is not in the group that is mounted here */
    }
    char folder[LINE_SIZE];
    int length =
        snprintf(folder, sizeof folder, "%s%s%s", root, mount->point, below ? group + shown : "");
    if (length >= (int)sizeof folder) {
        return;
    }
    char *top = folder + strlen(root) + strlen(mount->point);
    for (char *end = folder + length; end; end = strrchr(top, '/')) {
        *end = '\0';
        group_apply(machine, folder);
    }
    /* In v1 the highest group that the mount shows also knows the limits of those that it hides. */
    limit_memory(machine, file_number(folder, "memory.stat", "hierarchical_memory_limit "), folder);
}

/* `controller` is NULL for the unified hierarchy. */
static void hierarchy_apply(struct machine *machine, const char *root, const char *controller,
                            const char *group) {
    FILE *mounts = file_open(root, "proc/self/mountinfo");
    if (!mounts) {
        return;
    }
    char line[LINE_SIZE];
    while (fgets(line, sizeof line, mounts)) {
        struct mount mount;
        if (mount_parse(&mount, line) &&
            strcmp(mount.type, controller ? "cgroup" : "cgroup2") == 0 &&
            (!controller || list_has(mount.options, controller))) {
            mount_apply(machine, root, &mount, group);
        }
    }
    (void)fclose(mounts);
}

void machine_apply_cgroups(struct machine *machine, const char *root) {
    FILE *groups = file_open(root, "proc/self/cgroup");
    if (!groups) {
        return;
    }
    char line[LINE_SIZE];
    while (fgets(line, sizeof line, groups)) {
        char *remaining = line;
        (void)strsep(&remaining, ":");
        const char *controllers = strsep(&remaining, ":");
        const char *group = strsep(&remaining, "\n");
        if (!group) {
            continue;
        }
        if (!*controllers) {
            hierarchy_apply(machine, root, NULL, group);
        }
        if (list_has(controllers, "memory")) {
            hierarchy_apply(machine, root, "memory", group);
        }
        if (list_has(controllers, "cpu")) {
            hierarchy_apply(machine, root, "cpu", group);
        }
    }
    (void)fclose(groups);
}

struct machine machine_measure(void) {
    struct machine machine = {
        .memory = (size_t)sysconf(_SC_PHYS_PAGES) * pages_size(),
        .cpus = (unsigned)sysconf(_SC_NPROCESSORS_ONLN),
    };
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
        machine.cpus = (unsigned)CPU_COUNT(&allowed);
    }
    machine_apply_cgroups(&machine, "");
    struct rlimit data;
    if (getrlimit(RLIMIT_DATA, &data) == 0) {
        limit_memory(&machine, data.rlim_cur, "");
    }
    return machine;
}

/* The kernel drops cached files before it kills anybody, so they do not count. */
static size_t group_memory_in_use(const char *group) {
    size_t v2 = file_number(group, "memory.current", "");
    size_t used = v2 ? v2 : file_number(group, "memory.usage_in_bytes", "");
    size_t inactive =
        file_number(group, "memory.stat", v2 ? "inactive_file " : "total_inactive_file ");
    size_t active = file_number(group, "memory.stat", v2 ? "active_file " : "total_active_file ");
    return size_less(used, inactive + active);
}

size_t machine_memory_in_use(const struct machine *machine) {
    size_t used = group_memory_in_use(machine->group);
    return used ? used : file_number("/proc/self", "status", "RssAnon:") * KB;
}

/* statm is far quicker to make than status. Its second figure includes its third, the shared pages.
 */
size_t machine_resident_bytes(void) {
    char text[128];
    file_read("/proc/self", "statm", text, sizeof text);
    char *figure = strchr(text, ' ');
    if (!figure) {
        struct rusage usage;
        return getrusage(RUSAGE_SELF, &usage) == 0 ? (size_t)usage.ru_maxrss * KB : 0;
    }
    size_t resident = strtoul(figure, &figure, 10);
    return size_less(resident, strtoul(figure, NULL, 10)) * (size_t)getpagesize();
}

/* /proc/self/cgroup gives the process's group in each hierarchy, and /proc/self/mountinfo says
 * where, and from which group down, each hierarchy is mounted. */
#include "os/machine.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "os/pages.h"

#define LINE_SIZE (2 * PATH_MAX)

static FILE *file_open(const char *folder, const char *name) {
    char path[LINE_SIZE];
    int length = snprintf(path, sizeof path, "%s/%s", folder, name);
    return length < (int)sizeof path ? fopen(path, "re") : NULL;
}

/* The number in a file's first or second column; 0 for "max", -1 or anything else. */
static size_t file_number(const char *folder, const char *name, int column) {
    char line[64] = "";
    FILE *file = file_open(folder, name);
    if (!file) {
        return 0;
    }
    const char *text = fgets(line, sizeof line, file);
    (void)fclose(file);
    if (text && column == 2) {
        text = strchr(text, ' ');
    }
    long long number = text ? strtoll(text, NULL, 10) : 0;
    return number > 0 ? (size_t)number : 0;
}

static void limit_memory(struct machine *machine, size_t bytes) {
    if (bytes) {
        machine->memory = size_min(machine->memory, bytes);
    }
}

static void limit_cpus(struct machine *machine, size_t quota, size_t period) {
    if (quota && period) {
        machine->cpus = (unsigned)size_min(machine->cpus, (quota - 1) / period + 1);
    }
}

static void group_apply(struct machine *machine, const char *group) {
    limit_memory(machine, file_number(group, "memory.max", 1));
    limit_memory(machine, file_number(group, "memory.high", 1));
    limit_memory(machine, file_number(group, "memory.limit_in_bytes", 1));
    limit_cpus(machine, file_number(group, "cpu.max", 1), file_number(group, "cpu.max", 2));
    limit_cpus(machine, file_number(group, "cpu.cfs_quota_us", 1),
               file_number(group, "cpu.cfs_period_us", 1));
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
    char *rest = strstr(line, " - ");
    char *fields[5];
    for (size_t i = 0; rest && i < COUNT_OF(fields); i++) {
        fields[i] = strsep(&line, " ");
        if (!line) {
            return false;
        }
    }
    if (!rest) {
        return false;
    }
    rest += strlen(" - ");
    mount->top_group = path_unescape(fields[3]);
    mount->point = path_unescape(fields[4]);
    mount->type = strsep(&rest, " ");
    (void)strsep(&rest, " ");
    mount->options = strsep(&rest, " \n");
    return mount->options != NULL;
}

/* Applies `group` and each group above it that the mount shows. */
static void mount_apply(struct machine *machine, const char *root, const struct mount *mount,
                        const char *group) {
    size_t shown = strcmp(mount->top_group, "/") == 0 ? 0 : strlen(mount->top_group);
    bool below = strncmp(group, mount->top_group, shown) == 0 &&
                 (group[shown] == '/' || group[shown] == '\0') && !strstr(group, "/..");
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
        char *rest = line;
        (void)strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        const char *group = strsep(&rest, "\n");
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
    return machine;
}

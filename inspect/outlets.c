#include "inspect/outlets.h"

#include <stdio.h>
#include <string.h>

#include "base/native.h"
#include "base/report.h"
#include "base/sink.h"

bool outlets_init(struct outlets *outlets, const struct options *options) {
    const char *const targets[OUTLET_COUNT] = {
        [OUTLET_LOG] = options->log,
        [OUTLET_TRACE] = options->trace,
        [OUTLET_PROFILE] = options->profile,
        [OUTLET_REGION_MAP] = options->region_map,
        [OUTLET_SNAPSHOT] = options->oom_snapshot,
    };
    memcpy(outlets->label, options->name, sizeof options->name);
    for (size_t i = 0; i < OUTLET_COUNT; i++) {
        size_t size = strlen(targets[i]) + 1;
        if (size > 1) {
            outlets->targets[i] = native_alloc(size + LABEL_SIZE); /* for path_insert_label */
            if (!outlets->targets[i]) {
                return false;
            }
            memcpy(outlets->targets[i], targets[i], size);
        }
    }
    return true;
}

void outlets_destroy(struct outlets *outlets) {
    for (size_t i = 0; i < OUTLET_COUNT; i++) {
        native_free(outlets->targets[i]);
    }
}

static bool label_is_claimed(const struct outlets_list *claimed, const char *label) {
    bool found = false;
    const struct outlets *other = NULL;
    LIST_FOREACH (other, claimed, link) {
        found |= strcmp(other->label, label) == 0;
    }
    return found;
}

static bool target_is_claimed(const struct outlets_list *claimed, enum outlet outlet,
                              const char *target) {
    bool found = false;
    const struct outlets *other = NULL;
    LIST_FOREACH (other, claimed, link) {
        found |= other->targets[outlet] && strcmp(other->targets[outlet], target) == 0;
    }
    return found;
}

/* Before the extension, by which viewers know the file. An empty label counts as "1". */
static void path_insert_label(char *path, const char *label) {
    char *slash = strrchr(path, '/');
    char *name = slash ? slash + 1 : path;
    char *dot = strrchr(name, '.');
    char *remaining = dot && dot != name ? dot : name + strlen(name);
    label = *label ? label : "1";
    size_t length = strlen(label);
    memmove(remaining + 1 + length, remaining, strlen(remaining) + 1);
    *remaining = '.';
    memcpy(remaining + 1, label, length); /* NOLINT(bugprone-not-null-terminated-result) */
}

void outlets_claim(struct outlets *outlets, struct outlets_list *claimed) {
    size_t length = strlen(outlets->label);
    for (unsigned number = 2; label_is_claimed(claimed, outlets->label); number++) {
        (void)snprintf(outlets->label + length, LABEL_SIZE - length, "%s%u", length ? "-" : "",
                       number);
    }
    for (enum outlet outlet = 0; outlet < OUTLET_COUNT; outlet++) {
        char *target = outlets->targets[outlet];
        if (!target || !target_is_claimed(claimed, outlet, target)) {
            continue;
        }
        if (!sink_is_stream(target)) {
            path_insert_label(target, outlets->label);
        } else if (outlet == OUTLET_TRACE) {
            report_warning("this heap is not traced, since another writes its trace to %s; name a "
                           "regular file, and each heap gets its own",
                           target);
            native_free(target);
            outlets->targets[outlet] = NULL;
        }
    }
    LIST_INSERT_HEAD(claimed, outlets, link);
}

#include "object/runs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/native.h"
#include "object/ref_map.h"

static size_t run_end(const struct ref_run *run) {
    return run->offset + run->count * slot_size(run->kind);
}

void runs_add(struct runs *runs, size_t offset, size_t count, slot_kind_t kind, const char *name) {
    struct ref_run *last = runs->count ? &runs->list[runs->count - 1] : NULL;
    if (last && last->name == name && last->kind == kind && run_end(last) == offset) {
        last->count += (uint32_t)count;
        return;
    }
    if (!runs->list || runs->count == runs->capacity) {
        struct ref_run *list = native_alloc((2 * runs->capacity + 8) * sizeof *list);
        if (!list) {
            runs->failed = true;
            return;
        }
        if (last) {
            memcpy(list, runs->list, runs->count * sizeof *list);
        }
        native_free(runs->list);
        runs->list = list;
        runs->capacity = 2 * runs->capacity + 8;
    }
    /* An offset that is cut here is still beyond any struct's end. */
    runs->list[runs->count++] = (struct ref_run){(uint32_t)size_min(offset, RIFFLE_MAX_STRUCT_),
                                                 (uint32_t)count, kind, name};
}

void runs_add_runs(struct runs *runs, size_t offset, const struct ref_run *from, size_t count,
                   const char *name) {
    for (size_t i = 0; i < count; i++) {
        runs_add(runs, offset + from[i].offset, from[i].count, from[i].kind,
                 name ? name : from[i].name);
    }
}

/* The area that is visited starts at the runs, so a slot's distance from them is its offset. */
static void slot_add(void *runs, void *slot, slot_kind_t kind) {
    runs_add(runs, (uintptr_t)slot - (uintptr_t)runs, 1, kind, NULL);
}

void runs_add_map(struct runs *runs, const riffle_map *map) {
    ref_map_visit(map, runs, slot_add, runs);
}

static int run_compare(const void *left, const void *right) {
    const struct ref_run *a = left;
    const struct ref_run *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

int runs_finish(struct runs *runs, size_t size, size_t *offset, const char **problem) {
    if (runs->failed) {
        return ENOMEM;
    }
    if (runs->count) {
        qsort(runs->list, runs->count, sizeof *runs->list, run_compare);
    }
    size_t kept = 0;
    for (size_t i = 0; i < runs->count; i++) {
        struct ref_run run = runs->list[i];
        struct ref_run *last = kept ? &runs->list[kept - 1] : NULL;
        bool overlaps = last && run.offset < run_end(last);
        *offset = run.offset;
        if (run.offset % slot_size(run.kind)) {
            *problem = "is misaligned";
        } else if (run_end(&run) > size) {
            *problem = "lies beyond the end";
        } else if (overlaps && run.kind != last->kind) {
            *problem = "overlaps one of another kind";
        } else if (overlaps) {
            last->count +=
                (uint32_t)(size_less(run_end(&run), run_end(last)) / slot_size(run.kind));
            continue;
        } else {
            runs->list[kept++] = run;
            continue;
        }
        return EINVAL;
    }
    runs->count = kept;
    return 0;
}

void runs_destroy(struct runs *runs) {
    native_free(runs->list);
}

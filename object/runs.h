/* The runs of a struct or of an array's element, gathered from descriptors, offsets and maps. */
#ifndef OBJECT_RUNS_H
#define OBJECT_RUNS_H

#include "object/slot.h"

/* `count` adjacent slots of one kind. */
struct ref_run {
    uint32_t offset, count;
    slot_kind_t kind;
    const char *name; /* of the field, or NULL */
};

/* Zeroed, it is empty. After a failure to grow, additions are dropped and runs_finish says so. */
struct runs {
    struct ref_run *list;
    size_t count, capacity;
    bool failed;
};

void runs_add(struct runs *runs, size_t offset, size_t count, slot_kind_t kind, const char *name);

/* Adds those of a struct that lies at `offset`. They keep their own names if `name` is NULL. */
void runs_add_runs(struct runs *runs, size_t offset, const struct ref_run *from, size_t count,
                   const char *name);

void runs_add_map(struct runs *runs, const riffle_map *map);

/* Sorts them, and checks them against a struct of `size` bytes. Gives 0, ENOMEM, or EINVAL with
 * the offset and what is wrong with it. A slot that is listed twice counts once. */
int runs_finish(struct runs *runs, size_t size, size_t *offset, const char **problem);

void runs_destroy(struct runs *runs);

#endif

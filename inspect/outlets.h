/* What tells one heap's output from another's: its label, and the files that it writes.
 *
 * Every heap in a process reads the same environment flags, so two may be given the same path. The
 * later one then puts its label into the file's name. */
#ifndef INSPECT_OUTLETS_H
#define INSPECT_OUTLETS_H

#include <sys/queue.h>

#include "base/options.h"

enum outlet {
    OUTLET_LOG,
    OUTLET_TRACE,
    OUTLET_PROFILE,
    OUTLET_REGION_MAP,
    OUTLET_SNAPSHOT,
    OUTLET_COUNT
};

#define LABEL_SIZE (NAME_SIZE + 16)

/* Constant from outlets_claim on. */
struct outlets {
    /* The option `name`, with a number from 2 up if another heap has the same. So it is empty for
     * the first heap without a name. */
    char label[LABEL_SIZE];
    char *targets[OUTLET_COUNT]; /* as sink_open takes them; NULL for nowhere */
    LIST_ENTRY(outlets) link;
};

LIST_HEAD(outlets_list, outlets);

/* `outlets` is zeroed. Gives false if the process is out of memory; it must be destroyed either
 * way. */
bool outlets_init(struct outlets *outlets, const struct options *options);
void outlets_destroy(struct outlets *outlets);

/* Makes the label and the paths differ from all in `claimed`, and joins that list. The caller
 * holds the list's lock. */
void outlets_claim(struct outlets *outlets, struct outlets_list *claimed);

#endif

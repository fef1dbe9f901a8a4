/* What this process may use of the machine: the least of what the hardware, the affinity mask and
 * every control group above it allow. */
#ifndef OS_MACHINE_H
#define OS_MACHINE_H

#include <stddef.h>

struct machine {
    size_t memory;
    unsigned cpus;
};

struct machine machine_measure(void);

/* Lowers `machine` to the limits of the cgroups, v1 and v2, that the files under `root` describe.
 * `root` is "" for the real ones. A file that is missing or malformed sets no limit. */
void machine_apply_cgroups(struct machine *machine, const char *root);

#endif

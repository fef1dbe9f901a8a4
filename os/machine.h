/* What this process may use of the machine: the least of what the hardware, the affinity mask,
 * `ulimit -d` and every control group above it allow. */
#ifndef OS_MACHINE_H
#define OS_MACHINE_H

#include <stddef.h>

struct machine {
    size_t memory;
    unsigned cpus;
    char group[512]; /* the folder of the control group that limits `memory`, or "" */
};

struct machine machine_measure(void);

/* Lowers `machine` to the limits of the cgroups, v1 and v2, that the files under `root` describe.
 * `root` is "" for the real ones. A file that is missing or malformed sets no limit. */
void machine_apply_cgroups(struct machine *machine, const char *root);

/* How much of `memory` is taken now by all that the group holds, or by this process if the group
 * does not say. There must be a group. It reads files, and gives 0 if it cannot. */
size_t machine_memory_in_use(const struct machine *machine);

/* The process's resident memory, without mapped files. Where there is no /proc, the most that it
 * has had. */
size_t machine_resident_bytes(void);

#endif

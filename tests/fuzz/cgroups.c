/* Whatever the cgroup files hold, the limits only fall, and never to nothing. The input is the
 * files' contents, with a zero byte between them. They are made in the working directory. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/fixture.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const folders[] = {"root", "root/proc", "root/proc/self", "root/c",
                                          "root/c/a"};
    static const char *const files[] = {"root/proc/self/cgroup",       "root/proc/self/mountinfo",
                                        "root/c/memory.max",           "root/c/a/cpu.max",
                                        "root/c/cpu.cfs_quota_us",     "root/c/cpu.cfs_period_us",
                                        "root/c/memory.limit_in_bytes"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        mkdir(folders[i], 0700);
    }
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        size_t length = strnlen((const char *)data, size);
        int file = open(files[i], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
        REQUIRE(file >= 0 && write(file, data, length) == (ssize_t)length && close(file) == 0);
        data += size_min(length + 1, size);
        size = size_less(size, length + 1);
    }
    struct machine machine = {.memory = 64 * GB, .cpus = 16};
    machine_apply_cgroups(&machine, "root");
    REQUIRE(machine.memory <= 64 * GB && machine.cpus >= 1 && machine.cpus <= 16);
    return 0;
}

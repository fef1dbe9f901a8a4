/* Limits from control groups, on files laid out as the kernel's documentation describes them. */
#include <ftw.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "tests/support/fixture.h"

#define V2_MOUNT "35 24 0:30 / /sys/fs/cgroup rw,nosuid shared:9 - cgroup2 cgroup2 rw,nsdelegate\n"
#define ROOT_MOUNT "24 1 8:1 / / rw,relatime - ext4 /dev/sda1 rw\n"

static int entry_remove(const char *path, const struct stat *info, int kind, struct FTW *walk) {
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

/* `files` holds paths and contents in turn, up to a NULL. The machine has 64 GB and 16 CPUs. Gives
 * the memory that is in use under the limit. */
static size_t assert_limits(const char *const *files, size_t memory, unsigned cpus) {
    char root[] = "cgroups-XXXXXX";
    assert_non_null(mkdtemp(root));
    for (; *files; files += 2) {
        char path[256];
        (void)snprintf(path, sizeof path, "%s%s", root, files[0]);
        for (char *slash = path; (slash = strchr(slash + 1, '/')) != NULL; *slash = '/') {
            *slash = '\0';
            mkdir(path, 0700);
        }
        FILE *file = fopen(path, "we");
        assert_true(file && fputs(files[1], file) >= 0 && fclose(file) == 0);
    }
    struct machine machine = {.memory = 64 * GB, .cpus = 16};
    machine_apply_cgroups(&machine, root);
    size_t in_use = *machine.group ? machine_memory_in_use(&machine) : 0;
    nftw(root, entry_remove, 8, FTW_DEPTH | FTW_PHYS);
    assert_int_equal(machine.memory, memory);
    assert_int_equal(machine.cpus, cpus);
    return in_use;
}

/* NOLINTBEGIN(bugprone-suspicious-missing-comma) */
#define FILES(...) ((const char *const[]){__VA_ARGS__, NULL})

static void v2_takes_the_least_limit_of_nested_groups(void **state) {
    (void)state;
    assert_limits(FILES("/proc/self/cgroup", "0::/pods/a/b\n",             //
                        "/proc/self/mountinfo", ROOT_MOUNT V2_MOUNT,       //
                        "/sys/fs/cgroup/pods/memory.max", "2147483648\n",  //
                        "/sys/fs/cgroup/pods/a/memory.max", "536870912\n", //
                        "/sys/fs/cgroup/pods/a/b/memory.max", "max\n",     //
                        "/sys/fs/cgroup/pods/cpu.max", "250000 100000\n",  //
                        "/sys/fs/cgroup/pods/a/b/cpu.max", "max 100000\n"),
                  512 * MB, 3);
}

static void v2_in_a_namespace_reads_the_mount_s_root(void **state) {
    (void)state;
    assert_limits(FILES("/proc/self/cgroup", "0::/\n", "/proc/self/mountinfo", V2_MOUNT,
                        "/sys/fs/cgroup/memory.max", "268435456\n", //
                        "/sys/fs/cgroup/cpu.max", "20000 100000\n"),
                  256 * MB, 1);
}

static void v1_finds_each_controller_under_a_container_s_mounts(void **state) {
    (void)state;
    assert_limits(
        FILES(
            "/proc/self/cgroup",
            "5:cpuset:/docker/c1\n4:memory:/docker/c1/job\n3:cpu,cpuacct:/docker/c1\n0::/\n",
            "/proc/self/mountinfo",
            "40 30 0:31 /docker/c1 /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
            "41 30 0:32 /docker/c1 /sys/fs/cgroup/memory ro master:1 - cgroup cgroup rw,memory\n"
            "42 30 0:33 /docker/c1 /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n",
            "/sys/fs/cgroup/memory/memory.limit_in_bytes", "1073741824\n",
            "/sys/fs/cgroup/memory/job/memory.limit_in_bytes", "9223372036854771712\n",
            "/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000\n",
            "/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "50000\n"),
        GB, 2);
}

static void v1_sees_the_limit_of_a_parent_that_the_mount_hides(void **state) {
    (void)state;
    size_t in_use = assert_limits(
        FILES("/proc/self/cgroup", "4:memory:/pod/c1\n", //
              "/proc/self/mountinfo", "41 30 0:32 /pod/c1 /cg ro - cgroup cgroup rw,memory\n",
              "/cg/memory.limit_in_bytes", "9223372036854771712\n", //
              "/cg/memory.usage_in_bytes", "9000\n",                //
              "/cg/memory.stat",
              "inactive_file 1\nactive_file 2\nhierarchical_memory_limit 268435456\n"
              "total_inactive_file 600\ntotal_active_file 400\n"),
        256 * MB, 16);
    assert_int_equal(in_use, 8000);
}

static void memory_high_is_a_limit_and_its_group_says_what_is_in_use(void **state) {
    (void)state;
    size_t in_use = assert_limits(FILES("/proc/self/cgroup", "0::/a/b\n", "/proc/self/mountinfo",
                                        V2_MOUNT, "/sys/fs/cgroup/a/b/memory.max", "536870912\n", //
                                        "/sys/fs/cgroup/a/b/memory.current", "5\n",               //
                                        "/sys/fs/cgroup/a/memory.high", "268435456\n",            //
                                        "/sys/fs/cgroup/a/memory.current", "70000\n",             //
                                        "/sys/fs/cgroup/a/memory.stat",
                                        "file 9\ninactive_file 3000\nactive_file 2000\n"),
                                  256 * MB, 16);
    assert_int_equal(in_use, 65000);
}

static void the_mount_of_an_unrelated_group_sets_no_limit(void **state) {
    (void)state;
    assert_limits(FILES("/proc/self/cgroup", "0::/mine\n", "/proc/self/mountinfo",
                        "36 24 0:30 /other /mnt/a rw - cgroup2 cgroup2 rw\n"
                        "37 24 0:30 /mi /mnt/b rw - cgroup2 cgroup2 rw\n"
                        "38 24 0:30 /../sibling /mnt/c rw - cgroup2 cgroup2 rw\n" V2_MOUNT,
                        "/mnt/a/memory.max", "1048576\n", "/mnt/b/memory.max", "1048576\n",
                        "/mnt/c/cpu.max", "100000 100000\n", //
                        "/sys/fs/cgroup/mine/memory.max", "1073741824\n"),
                  GB, 16);
}

static void absent_unlimited_and_malformed_files_set_no_limit(void **state) {
    (void)state;
    assert_limits(FILES("/unrelated", ""), 64 * GB, 16);
    assert_limits(FILES("/proc/self/cgroup", "1:cpu:/\n", "/proc/self/mountinfo",
                        "42 30 0:33 / /cg rw - cgroup cgroup rw,cpu\n", //
                        "/cg/cpu.cfs_quota_us", "-1\n", "/cg/cpu.cfs_period_us", "100000\n"),
                  64 * GB, 16);
    assert_limits(FILES("/proc/self/cgroup", "nonsense\n0::/\n", "/proc/self/mountinfo",
                        "nonsense\n" V2_MOUNT, "/sys/fs/cgroup/memory.max", "",
                        "/sys/fs/cgroup/cpu.max", "5 0\n"),
                  64 * GB, 16);
}

/* NOLINTEND(bugprone-suspicious-missing-comma) */

static void measure_on_one_cpu(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
    REQUIRE(machine_measure().cpus == 1);
}

static void the_affinity_mask_limits_the_cpus(void **state) {
    (void)state;
    assert_int_equal(in_child(measure_on_one_cpu).status, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(v2_takes_the_least_limit_of_nested_groups),
        cmocka_unit_test(v2_in_a_namespace_reads_the_mount_s_root),
        cmocka_unit_test(v1_finds_each_controller_under_a_container_s_mounts),
        cmocka_unit_test(v1_sees_the_limit_of_a_parent_that_the_mount_hides),
        cmocka_unit_test(memory_high_is_a_limit_and_its_group_says_what_is_in_use),
        cmocka_unit_test(the_mount_of_an_unrelated_group_sets_no_limit),
        cmocka_unit_test(absent_unlimited_and_malformed_files_set_no_limit),
        cmocka_unit_test(the_affinity_mask_limits_the_cpus),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

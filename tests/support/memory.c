#include "tests/support/memory.h"

#include <stdio.h>
#include <stdlib.h>

size_t resident_peak_reset(void) {
    FILE *file = fopen("/proc/self/clear_refs", "we");
    REQUIRE(file && fputs("5", file) >= 0 && fclose(file) == 0);
    return process_status("VmRSS");
}

size_t resident_above(size_t before) {
    return size_less(process_status("VmRSS"), before);
}

size_t resident_peak_above(size_t before) {
    return size_less(process_status("VmHWM"), before);
}

size_t mappings_sum(const char *flag, bool has, size_t (*measure)(struct range)) {
    FILE *file = fopen("/proc/self/smaps", "re");
    REQUIRE(file);
    size_t sum = 0;
    struct range mapping = {0, 0};
    for (char line[512]; fgets(line, sizeof line, file);) {
        char *rest = NULL;
        uintptr_t start = strtoul(line, &rest, 16);
        if (*rest == '-') {
            mapping = (struct range){start, strtoul(rest + 1, NULL, 16)};
        } else if (strstr(line, "VmFlags:") && (strstr(line, flag) != NULL) == has) {
            sum += measure(mapping);
        }
    }
    (void)fclose(file);
    return sum;
}

int skip_for_shadow_memory(void) {
    puts("Skipped: a sanitizer's shadow memory is part of the resident size.");
    return 77;
}

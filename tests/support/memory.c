#include "tests/support/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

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

static size_t resident_in(uintptr_t start, size_t size) {
    unsigned char pages[4096];
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t count = 0;
    for (size_t done = 0; done < size; done += sizeof pages * page) {
        size_t piece = size_min(size - done, sizeof pages * page);
        REQUIRE(mincore((void *)(start + done), piece, pages) == 0);
        for (size_t i = 0; i * page < piece; i++) {
            count += pages[i] & 1U;
        }
    }
    return count * page;
}

size_t resident_of_heap(riffle_heap *heap) {
    const struct space *space = &heap->collector.space;
    size_t side_tables = space_table_bytes(space, riffle_stat(heap, RIFFLE_STAT_COMMITTED_BYTES));
    side_tables += LOAD(&heap->collector.marker.pool.overflow.bytes, RELAXED) +
                   LOAD(&heap->collector.old_marker.pool.overflow.bytes, RELAXED);
    return resident_in(space->base, space->size) +
           resident_in((uintptr_t)space->tables, space->tables_size) +
           size_less(riffle_stat(heap, RIFFLE_STAT_TABLE_BYTES), side_tables) +
           riffle_stat(heap, RIFFLE_STAT_RECORD_BYTES);
}

size_t mappings_sum(const char *flag, bool has, size_t (*measure)(struct range)) {
    FILE *file = fopen("/proc/self/smaps", "re");
    REQUIRE(file);
    size_t sum = 0;
    struct range mapping = {0, 0};
    for (char line[512]; fgets(line, sizeof line, file);) {
        char *remaining = NULL;
        uintptr_t start = strtoul(line, &remaining, 16);
        if (*remaining == '-') {
            mapping = (struct range){start, strtoul(remaining + 1, NULL, 16)};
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

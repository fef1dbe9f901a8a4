#include "os/pages.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

size_t pages_size(void) {
    return (size_t)getpagesize();
}

void *pages_reserve(size_t size) {
    size = align_up(size, HUGE_PAGE);
    char *raw = mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (raw == MAP_FAILED) {
        return NULL;
    }
    size_t lead = align_up((uintptr_t)raw, HUGE_PAGE) - (uintptr_t)raw;
    if (lead) {
        munmap(raw, lead);
    }
    munmap(raw + lead + size, HUGE_PAGE - lead);
    /* Side tables are touched sparsely, and must not swell where huge pages are always on. */
    madvise(raw + lead, size, MADV_NOHUGEPAGE);
    return raw + lead;
}

void pages_unreserve(void *start, size_t size) {
    if (start) {
        munmap(start, align_up(size, HUGE_PAGE));
    }
}

void pages_prefer_huge(void *start, size_t size) {
    madvise(start, size, MADV_HUGEPAGE);
}

void pages_populate(void *start, size_t size) {
    uintptr_t from = align_down((uintptr_t)start, pages_size());
    madvise((void *)from, (uintptr_t)start + size - from, MADV_POPULATE_WRITE);
}

void pages_allow(void *start, size_t size, bool allowed) {
    uintptr_t from = align_up((uintptr_t)start, pages_size());
    uintptr_t to = align_down((uintptr_t)start + size, pages_size());
    if (from < to) {
        mprotect((void *)from, to - from, allowed ? PROT_READ | PROT_WRITE : PROT_NONE);
    }
}

void pages_release(void *start, size_t size) {
    uintptr_t from = align_up((uintptr_t)start, pages_size());
    uintptr_t to = align_down((uintptr_t)start + size, pages_size());
    /* MADV_FREE would leave RSS high. The call fails where the host has locked its memory. */
    if (from < to && madvise((void *)from, to - from, MADV_DONTNEED) != 0) {
        memset((void *)from, 0, to - from);
    }
}

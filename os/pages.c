#include "os/pages.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/cancelling.h"

#include "os/files.h"

/* The kernel may be newer than libc's headers. */
#ifndef MADV_COLD
#define MADV_COLD 20 /* Linux 5.4 */
#endif
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* Linux 5.14 */
#endif
#ifndef MADV_DONTNEED_LOCKED
#define MADV_DONTNEED_LOCKED 24 /* Linux 5.18 */
#endif

#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

/* pages_zero clears less than the first by hand, since asking the system would cost more. It never
 * does so from the second up, or one full use of such a range would make every later use pay. */
#define ZERO_BY_HAND (512 * KB)
#define ZERO_BY_SYSTEM (32 * MB)

/* In between, it looks at this many pages. Each costs a page fault if it was never touched. */
#define ZERO_SAMPLES 5

/* Barriers come here too, and the program does not expect a load or a store to change errno. */
#define KEEP_ERRNO __attribute__((cleanup(errno_restore), unused)) const int kept_errno = errno

static void errno_restore(const int *kept) {
    errno = *kept;
}

size_t pages_size(void) {
    return (size_t)getpagesize();
}

static struct range pages_inside(const void *start, size_t size) {
    uintptr_t from = align_up((uintptr_t)start, pages_size());
    return (struct range){from, size_max(align_down((uintptr_t)start + size, pages_size()), from)};
}

static struct range pages_around(const void *start, size_t size) {
    return (struct range){align_down((uintptr_t)start, pages_size()),
                          align_up((uintptr_t)start + size, pages_size())};
}

static int closure_protection(enum closure closure) {
    return closure == CLOSED_READS_ZERO ? PROT_READ : PROT_NONE;
}

/* Side tables are touched sparsely, and must not swell where huge pages are always on. */
static void closed_advise(void *start, size_t size) {
    madvise(start, size, MADV_NOHUGEPAGE);
    madvise(start, size, MADV_DONTDUMP);
}

/* Atomic: addresses have been reserved while mlockall was locking each new mapping. */
static bool locking_seen;

/* One new page, which the caller unmaps. NULL if the system refuses. */
static char *probe_map(uintptr_t hint, enum closure closure) {
    char *probe = mmap((void *)hint, pages_size(), closure_protection(closure), ANONYMOUS, -1, 0);
    return probe == MAP_FAILED ? NULL : probe;
}

/* The system refuses to discard locked memory. */
static bool probe_is_locked(char *probe) {
    return madvise(probe, pages_size(), MADV_DONTNEED) != 0 && errno == EINVAL;
}

/* After mlockall a new mapping counts in full against `ulimit -l`, even if it is closed. So one
 * page is mapped and unlocked, and that is grown. Gives MAP_FAILED if the system refuses. */
static char *closed_map(uintptr_t hint, size_t size, enum closure closure) {
    char *probe = probe_map(hint, closure);
    char *raw = MAP_FAILED;
    if (probe && probe_is_locked(probe) && munlock(probe, pages_size()) == 0) {
        STORE(&locking_seen, true, RELAXED);
        raw = mremap(probe, pages_size(), size, MREMAP_MAYMOVE);
    }
    if (raw == MAP_FAILED) {
        pages_unreserve(probe, pages_size());
        raw = mmap((void *)hint, size, closure_protection(closure), ANONYMOUS, -1, 0);
    }
    return raw;
}

static void *pages_reserve_near(uintptr_t hint, size_t size, enum closure closure) {
    size = align_up(size, pages_size());
    char *raw = closed_map(hint, size + HUGE_PAGE, closure);
    if (raw == MAP_FAILED) {
        return NULL;
    }
    size_t lead = align_up((uintptr_t)raw, HUGE_PAGE) - (uintptr_t)raw;
    if (lead) {
        munmap(raw, lead);
    }
    munmap(raw + lead + size, HUGE_PAGE - lead);
    closed_advise(raw + lead, size);
    return raw + lead;
}

void *pages_reserve_closed(size_t size, enum closure closure) {
    return pages_reserve_near(0, size, closure);
}

/* The kernel takes a hint if the place is free, and otherwise chooses as it would have. */
void *pages_reserve_below(size_t size, uintptr_t limit) {
    size_t step = align_up(size_max(size + HUGE_PAGE, limit / 4096), HUGE_PAGE);
    void *start = pages_reserve_near(0, size, CLOSED_FAULTS);
    for (uintptr_t hint = align_down(limit / 2, HUGE_PAGE);
         start && (uintptr_t)start + size > limit;) {
        pages_unreserve(start, size);
        hint = size_less(hint, step);
        errno = ENOMEM;
        start = hint ? pages_reserve_near(hint, size, CLOSED_FAULTS) : NULL;
    }
    return start;
}

void *pages_reserve(size_t size) {
    void *start = pages_reserve_closed(size, CLOSED_FAULTS);
    if (start && !pages_open(start, size)) {
        pages_unreserve(start, size);
        return NULL;
    }
    return start;
}

void pages_unreserve(void *start, size_t size) {
    if (start) {
        munmap(start, align_up(size, pages_size()));
    }
}

/* Whether the host wants these closed pages locked: mlockall has locked them already, or it locks
 * each new mapping. MADV_COLD changes no contents, and is refused for locked memory. Old kernels
 * and gVisor refuse it always, which only a call on a page that is not locked can show: gVisor may
 * accept any advice for an empty range. */
static bool pages_want_locking(void *start) {
    bool refused = madvise(start, pages_size(), MADV_COLD) != 0;
    if (!refused && !LOAD(&locking_seen, RELAXED)) {
        return false;
    }
    char *probe = probe_map(0, CLOSED_FAULTS);
    if (!probe) {
        return errno == EAGAIN; /* the limit on locked memory has been reached */
    }
    bool wanted =
        probe_is_locked(probe) || (refused && madvise(probe, pages_size(), MADV_COLD) == 0);
    munmap(probe, pages_size());
    return wanted;
}

bool pages_open(void *start, size_t size) {
    KEEP_ERRNO;
    struct range pages = pages_around(start, size);
    start = (void *)pages.start;
    /* They are locked only once they are touched. Otherwise mprotect would fill them. */
    if (pages_want_locking(start) && mlock2(start, range_size(pages), MLOCK_ONFAULT) != 0 &&
        errno == ENOMEM) {
        return false;
    }
    if (mprotect(start, range_size(pages), PROT_READ | PROT_WRITE) != 0) {
        return false;
    }
    madvise(start, range_size(pages), MADV_DODUMP);
    return true;
}

/* A new mapping, since mprotect would keep the page tables and the overcommit charge. */
bool pages_close(void *start, size_t size, enum closure closure) {
    KEEP_ERRNO;
    /* Under mlockall, the old mapping and the new one would both count against the limit. */
    bool unlocks = LOAD(&locking_seen, RELAXED) && pages_want_locking(start);
    if (unlocks) {
        munlock(start, size);
    }
    if (mmap(start, size, closure_protection(closure), ANONYMOUS | MAP_FIXED, -1, 0) != start) {
        if (unlocks) {
            mlock2(start, size, MLOCK_ONFAULT);
        }
        return false;
    }
    if (unlocks) {
        munlock(start, size);
    }
    closed_advise(start, size);
    return true;
}

bool pages_may_be_huge(void) {
    size_t size = file_number("/sys/kernel/mm/transparent_hugepage", "hpage_pmd_size", "");
    /* Where sysfs is hidden: a huge page is what one page of 8-byte entries maps. */
    return (size ? size : pages_size() / 8 * pages_size()) <= HUGE_PAGE;
}

void pages_advise_huge(void *start, size_t size, bool huge) {
    KEEP_ERRNO;
    madvise(start, size, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

void pages_populate(void *start, size_t size) {
    struct range pages = pages_around(start, size);
    madvise((void *)pages.start, range_size(pages), MADV_POPULATE_WRITE);
}

void pages_allow(void *start, size_t size, bool allowed) {
    struct range pages = pages_inside(start, size);
    if (range_size(pages)) {
        mprotect((void *)pages.start, range_size(pages),
                 allowed ? PROT_READ | PROT_WRITE : PROT_NONE);
    }
}

/* For a system that has no MADV_DONTNEED_LOCKED. Gives whether the pages were discarded. */
static bool locked_release(void *start, size_t size) {
    if (errno != EINVAL || munlock(start, size) != 0) {
        return false;
    }
    bool released = madvise(start, size, MADV_DONTNEED) == 0;
    mlock2(start, size, MLOCK_ONFAULT);
    return released;
}

/* MADV_FREE would leave RSS high. */
void pages_release(void *start, size_t size) {
    KEEP_ERRNO;
    struct range pages = pages_inside(start, size);
    start = (void *)pages.start;
    size = range_size(pages);
    if (size && madvise(start, size, MADV_DONTNEED) != 0 &&
        madvise(start, size, MADV_DONTNEED_LOCKED) != 0 && !locked_release(start, size)) {
        memset(start, 0, size);
    }
}

void pages_discard(void *start, size_t size) {
    struct range pages = pages_inside(start, size);
    uintptr_t end = (uintptr_t)start + size;
    memset(start, 0, size_min(pages.start, end) - (uintptr_t)start);
    memset((void *)pages.end, 0, size_less(end, pages.end));
    pages_release(start, size);
}

/* A page that nobody has written holds only zeros, and reading it takes no memory. mincore would
 * know better, but systemd's usual filter of system calls forbids it. */
static bool pages_are_mostly_written(struct range pages) {
    size_t stride = align_down(range_size(pages) / ZERO_SAMPLES, pages_size());
    size_t written = 0;
    for (size_t i = 0; i < ZERO_SAMPLES; i++) {
        const char *page =
            (const char *)(pages.start + i * stride + align_down(stride / 2, pages_size()));
        written += page[0] || memcmp(page, page + 1, pages_size() - 1) != 0;
    }
    return 2 * written > ZERO_SAMPLES;
}

/* How much of a range was touched last time is the best guess at how much will be. */
void pages_zero(void *start, size_t size) {
    if (size < ZERO_BY_HAND ||
        (size < ZERO_BY_SYSTEM && pages_are_mostly_written(pages_inside(start, size)))) {
        memset(start, 0, size);
    } else {
        pages_discard(start, size);
    }
}

/* The page's entry in pagemap says that only this process maps it. */
#define PAGEMAP_EXCLUSIVE (UINT64_C(1) << 56)

bool pages_may_be_shared(uintptr_t address) {
    KEEP_ERRNO;
    TASK_DEFER_CANCELLING();
    uint64_t entry = 0;
    int file = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return true;
    }
    ssize_t count =
        pread(file, &entry, sizeof entry, (off_t)(address / pages_size() * sizeof entry));
    close(file);
    return count != sizeof entry || !(entry & PAGEMAP_EXCLUSIVE);
}

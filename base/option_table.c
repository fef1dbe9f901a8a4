#include "base/option_table.h"

#include "base/gang.h"
#include "os/clock.h"

/* A forwarded header reaches 8 TB, and a heap takes four times its size in addresses. */
#define MAX_HEAP_SIZE (2048 * GB)

static const char *const modes[] = {"generational", "satb", "passive", NULL};
static const char *const heuristics[] = {"adaptive", "static", "compact", "aggressive", NULL};
static const char *const log_levels[] = {"info", "debug", "trace", NULL};

#define OPTION(field, option_kind)                                                                 \
    .name = #field, .kind = (option_kind), .offset = offsetof(struct options, field)

const struct option option_table[] = {
    {OPTION(max_heap, OPTION_HEAP_SIZE), .min = MIN_HEAP_SIZE, .max = MAX_HEAP_SIZE,
     .worked_out = "75% of the memory limit",
     .meaning = "The most memory that objects may take. Given, it is a budget that the heap uses "
                "to collect less often; left out, the heap follows its live data."},
    {OPTION(min_heap, OPTION_HEAP_SIZE), .max = MAX_HEAP_SIZE, .preset = "0",
     .meaning = "The heap may always grow this far, and does not shrink below it unless trimmed."},
    {OPTION(soft_max_heap, OPTION_HEAP_SIZE), .min = MIN_HEAP_SIZE, .max = MAX_HEAP_SIZE,
     .worked_out = "max_heap",
     .meaning = "The size that the heap tries to stay under. It goes beyond rather than fail."},
    {OPTION(headroom, OPTION_PERCENT), .min = 25, .max = 1000,
     .worked_out = "100%; 50% with heuristics=compact",
     .meaning = "Scales the room that the heap keeps above its live data. Less saves memory, and "
                "more saves CPU time. A heap with a max_heap heeds it only if it is given."},
    {OPTION(region_size, OPTION_SIZE), .min = 64 * KB, .max = 32 * MB,
     .worked_out = "512k; less under 16m, more over 32g; 64k with poison",
     .meaning = "The unit of evacuation. A heap needs at least 8 regions."},
    {OPTION(mode, OPTION_CHOICE), .choices = modes, .preset = "generational",
     .meaning = "generational mostly collects young objects only; satb traces the whole heap in "
                "every cycle; passive collects only in pauses, when the heap is full."},
    {OPTION(heuristics, OPTION_CHOICE), .choices = heuristics, .preset = "adaptive",
     .meaning = "When a cycle starts: adaptive by the allocation rate; static at fixed shares of "
                "the heap; compact early, to stay small; aggressive back to back, moving all that "
                "it can, for testing."},
    {OPTION(workers, OPTION_COUNT), .min = 1, .max = GANG_MAX_THREADS,
     .worked_out = "one for each CPU, up to 64", .meaning = "Threads that collect in a pause."},
    {OPTION(concurrent_workers, OPTION_COUNT), .min = 1, .max = GANG_MAX_THREADS,
     .worked_out = "a quarter of workers, and more while they fall behind and CPUs are idle",
     .meaning = "Threads that collect beside the program."},
    {OPTION(affinity, OPTION_SWITCH), .preset = "off",
     .meaning = "Keep the collector's main thread off the CPU of the thread that wakes it, with "
                "sched_setaffinity. Some system-call filters forbid that call, and it may undo a "
                "later taskset."},
    {OPTION(uncommit_delay, OPTION_TIME), .max = 8760 * (3600 * SECOND), .preset = "3s",
     .meaning = "How long memory lies unused before it goes back to the system, and how long the "
                "program is quiet before the heap is compacted for that."},
    {OPTION(interrupt, OPTION_SWITCH), .preset = "on",
     .meaning = "As a last resort, send a signal to an absent thread for which much garbage is "
                "kept, to learn what it holds."},
    {OPTION(interrupt_delay, OPTION_TIME), .max = 8760 * (3600 * SECOND), .preset = "8ms",
     .meaning = "How long a thread computes or sleeps outside a blocking scope, while the "
                "collector waits for it, before the collector may go on without it."},
    {OPTION(interrupt_signal, OPTION_SIGNAL), .preset = "auto",
     .meaning = "The signal of that last resort. auto takes SIGURG, or else SIGWINCH. A signal "
                "that the host handles, ignores or blocks is never taken."},
    {OPTION(late_warning, OPTION_TIME), .max = 8760 * (3600 * SECOND), .preset = "1s",
     .meaning = "How long a late thread keeps collections or allocations waiting before a warning "
                "says where it is and what that costs. 0 turns the warning off."},
    {OPTION(check, OPTION_SWITCH), .preset = "off",
     .meaning = "Catch a program's mistakes: turns on poison and verify, which together also find "
                "any slot that is written without a barrier. Very slow."},
    {OPTION(poison, OPTION_SWITCH), .preset = "off",
     .meaning =
         "Move every object all the time, poison what is vacated and delay its reuse, so "
         "that a stale pointer fails where it is used. Sets mode and heuristics. Very slow."},
    {OPTION(move_every, OPTION_COUNT), .max = UINT32_MAX, .preset = "0",
     .meaning = "Move the objects at every Nth allocation, and turn poison on. With 0, poison "
                "moves them at each of the first allocations, and then less often."},
    {OPTION(fail_allocation, OPTION_COUNT), .max = INT64_MAX, .preset = "0",
     .meaning = "The Nth allocation of the heap fails with ENOMEM, once, for tests of error paths. "
                "0 fails none."},
    {OPTION(verify, OPTION_SWITCH), .preset = "off",
     .meaning = "Check the whole heap at every phase boundary, and abort on damage. Slow."},
    {OPTION(log, OPTION_TARGET), .preset = "off",
     .meaning = "Write a line for each phase, in the style of HotSpot's -Xlog:gc, and a summary at "
                "the end."},
    {OPTION(log_level, OPTION_CHOICE), .choices = log_levels, .preset = "info",
     .meaning = "info logs causes, pauses and the main phases; debug adds the lesser phases, the "
                "forecast and each time to safepoint; trace adds each stall."},
    {OPTION(trace, OPTION_TARGET), .preset = "off",
     .meaning = "Write a timeline as Trace Event JSON, which Perfetto opens."},
    {OPTION(profile, OPTION_TARGET), .preset = "off",
     .meaning = "Sample allocations, and at the end write a profile that pprof reads."},
    {OPTION(profile_interval, OPTION_SIZE), .max = GB,
     .worked_out = "1m with profile, or else no sampling",
     .meaning = "The mean number of bytes between samples. Given alone, it samples for "
                "riffle_write_report."},
    {OPTION(region_map, OPTION_TARGET), .preset = "off",
     .meaning = "At the end, write a picture of the regions over the run, as SVG."},
    {OPTION(oom_snapshot, OPTION_TARGET), .preset = "off",
     .meaning = "The first time that the heap is out of memory, write a .heapsnapshot, which "
                "Chrome's DevTools open."},
    {OPTION(help, OPTION_SWITCH), .preset = "off",
     .meaning = "Print every flag with its value in force when the heap is created."},
    {OPTION(name, OPTION_NAME), .preset = "none",
     .meaning = "Tells this heap from the others of its process: in the metrics, in a log that "
                "they share and in file names. Only in the program's string."},
    {OPTION(env_prefix, OPTION_PREFIX), .preset = "RIFFLE",
     .meaning = "What this heap's environment flags start with. Only in the program's string."},
    {.name = NULL},
};

size_t option_default_region_size(size_t max_heap) {
    size_t size = size_max(size_clamp(max_heap / 32, 64 * KB, 512 * KB), max_heap / (64 * KB));
    return (size_t)1 << floor_log2(size);
}

void option_table_work_out(struct options *options) {
    options->max_heap_given = options->max_heap != 0;
    if (!options->max_heap_given) {
        size_t share = align_down(options->machine.memory / 4 * 3, MB);
        options->max_heap =
            size_max(size_clamp(share, MIN_HEAP_SIZE, MAX_HEAP_SIZE), options->min_heap);
    }
    options->headroom_given = options->headroom != 0;
    if (!options->headroom_given) {
        options->headroom = options->heuristics == HEURISTICS_COMPACT ? 50 : 100;
    }
    if (!options->soft_max_heap) {
        options->soft_max_heap = options->max_heap;
    }
    options->soft_max_heap =
        size_clamp(options->soft_max_heap, options->min_heap, options->max_heap);
    options->poison = options->poison || options->move_every;
    options->check = options->check || (options->poison && options->verify);
    if (options->check) {
        options->poison = options->verify = true;
    }
    if (options->poison) {
        options->mode = MODE_SATB;
        options->heuristics = HEURISTICS_AGGRESSIVE;
    }
    if (!options->region_size) {
        /* Under poison, every cycle leaves a region behind. */
        options->region_size =
            options->poison ? 64 * KB : option_default_region_size(options->max_heap);
    }
    if (!options->profile_interval && *options->profile) {
        options->profile_interval = MB;
    }
    if (!options->workers) {
        options->workers = size_clamp(options->machine.cpus, 1, 64);
    }
    options->concurrent_workers_given = options->concurrent_workers != 0;
    if (!options->concurrent_workers) {
        options->concurrent_workers = size_max(options->workers / 4, 1);
    }
}

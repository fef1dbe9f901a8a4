/* Why a collection runs. */
#ifndef BASE_CAUSES_H
#define BASE_CAUSES_H

/* The constant, the label in the metrics, and the sentence in the log. Those before CAUSE_QUIET
 * come of allocation. */
#define CAUSES(X)                                                                                  \
    X(CAUSE_NONE, "", "")                                                                          \
    X(CAUSE_NURSERY_FULL, "nursery_full", "The nursery is full")                                   \
    X(CAUSE_OLD_FULL, "old_full", "Old objects leave too little room for young cycles")            \
    X(CAUSE_HEAP_FULL, "heap_full", "Free memory is down to what a cycle needs")                   \
    X(CAUSE_SOFT_CACHE, "soft_cache", "Soft references may be filling the heap")                   \
    X(CAUSE_OUTSIDE, "outside", "Old objects own more memory outside the heap")                    \
    X(CAUSE_ABSENT_THREAD, "absent_thread", "Garbage has been kept for an absent thread")          \
    X(CAUSE_PERIODIC, "periodic", "No whole-heap cycle for a long time")                           \
    X(CAUSE_AGGRESSIVE, "aggressive", "Aggressive")                                                \
    X(CAUSE_QUIET, "quiet", "The program is quiet")                                                \
    X(CAUSE_ALLOCATION_FAILURE, "allocation_failure", "Allocation failure")                        \
    X(CAUSE_COLLECT, "collect", "riffle_collect")                                                  \
    X(CAUSE_TRIM, "trim", "riffle_trim")

#define AS_CAUSE(cause, label, sentence) cause,
enum cause { CAUSES(AS_CAUSE) CAUSE_COUNT };

#endif

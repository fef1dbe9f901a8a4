/* The phases of the collections. */
#ifndef BASE_PHASES_H
#define BASE_PHASES_H

/* What the verifier checks as a phase ends, if there is any of these. Beyond them, every reference
 * always leads to an object. */
enum expectation {
    EXPECT_CARDS = 1,      /* each reference from an old object to a young one has a dirty card */
    EXPECT_MARKED = 2,     /* every condemned object that is reachable has a mark */
    EXPECT_FORWARDING = 4, /* a slot may lead to a forwarded original */
    EXPECT_EVACUATED = 8,  /* everything in the collection set is forwarded, or stays */
    EXPECT_TIDY = 16       /* no object has a mark, or stays */
};

/* The constant, the name in the log and the trace, and what holds afterwards. PHASE_CYCLE and
 * PHASE_FULL each surround the phases that follow them here. Old marking also runs by itself,
 * between cycles. PHASE_DEGENERATED is the pause in which a cycle is finished. */
#define PHASES(X)                                                                                  \
    X(PHASE_CYCLE, "Cycle", 0)                                                                     \
    X(PHASE_OLD_MARK, "Concurrent old marking", 0)                                                 \
    X(PHASE_INIT_MARK, "Concurrent init mark", EXPECT_CARDS)                                       \
    X(PHASE_MARK, "Concurrent marking", EXPECT_CARDS)                                              \
    X(PHASE_FINAL_MARK, "Concurrent final mark", EXPECT_CARDS | EXPECT_MARKED)                     \
    X(PHASE_WEAK, "Concurrent weak references", EXPECT_CARDS | EXPECT_MARKED)                      \
    X(PHASE_PIN, "Concurrent thread roots", EXPECT_MARKED | EXPECT_FORWARDING)                     \
    X(PHASE_SWEEP, "Concurrent sweep", EXPECT_FORWARDING)                                          \
    X(PHASE_EVACUATE, "Concurrent evacuation", EXPECT_FORWARDING | EXPECT_EVACUATED)               \
    X(PHASE_UPDATE_REFS, "Concurrent update references", EXPECT_CARDS | EXPECT_EVACUATED)          \
    X(PHASE_FINAL_UPDATE_REFS, "Concurrent final update references",                               \
      EXPECT_CARDS | EXPECT_EVACUATED)                                                             \
    X(PHASE_CLEANUP, "Concurrent cleanup", EXPECT_CARDS | EXPECT_TIDY)                             \
    X(PHASE_DEGENERATED, "Pause Degenerated GC", 0)                                                \
    X(PHASE_FULL, "Pause Full", 0)                                                                 \
    X(PHASE_FULL_PROLOGUE, "Prologue", 0)                                                          \
    X(PHASE_FULL_MARK, "Mark", EXPECT_MARKED)                                                      \
    X(PHASE_FULL_ADDRESSES, "Compute addresses", 0)                                                \
    X(PHASE_FULL_ADJUST, "Adjust pointers", 0)                                                     \
    X(PHASE_FULL_MOVE, "Move", 0)                                                                  \
    X(PHASE_FULL_EPILOGUE, "Epilogue", EXPECT_CARDS | EXPECT_TIDY)

#define AS_PHASE(phase, name, expected) phase,
enum phase { PHASES(AS_PHASE) PHASE_COUNT };

#endif

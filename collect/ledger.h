/* The ledger of the option `check`: what each slot of the heap should hold. Every store takes the
 * barrier's slow path, which enters its value. The verifier compares each slot with its entry at
 * each phase boundary, and so finds a slot that was written in any other way. It then enters the
 * slot afresh, so an entry lasts only from one boundary to the next. A slot with no entry is a new
 * object's, and should be NULL.
 *
 * If two threads store to one slot between boundaries, their entries may be in the other order, and
 * so the slot is not compared. Nor is one that a JIT's code has stored to, since it gives no value.
 */
#ifndef COLLECT_LEDGER_H
#define COLLECT_LEDGER_H

#include "regions/space.h"

struct ledger_entry {
    uintptr_t word;
    uint32_t period; /* it counts only in this one */
    pid_t writer;
};

struct ledger {
    const struct space *space;
    struct ledger_entry
        *books[2]; /* by slot; NULL without the option. One is empty but in a review. */

    /* These change only while the program is stopped. */
    unsigned open;   /* the book in use */
    uint32_t period; /* counts the boundaries */
    bool turning;    /* this review fills the other book, so that the first can be given back */
    bool
        out_of_date; /* slots have moved or changed with no entry, so the next review only enters */
};

/* Gives false if the system refuses the addresses. */
bool ledger_init(struct ledger *ledger, const struct space *space);
void ledger_destroy(struct ledger *ledger);

/* `writer` is the thread's id, or this if the word is not known. A slot outside the heap is
 * ignored. */
#define LEDGER_UNKNOWN (-1)
void ledger_enter(struct ledger *ledger, const void *slot, uintptr_t word, pid_t writer);

/* A review, in a pause: ledger_agrees is called once for each slot of each reachable object. */
void ledger_begin_review(struct ledger *ledger, bool turns);
bool ledger_agrees(struct ledger *ledger, const void *slot, slot_kind_t kind);
void ledger_end_review(struct ledger *ledger);

#endif

/* The ledger of the option `check`: what each slot should hold. Every store takes the
 * barrier's slow path, which enters its value. The verifier compares each slot with its entry at
 * each phase boundary, and so finds a slot that was written in any other way. It then enters the
 * slot afresh. A slot with no entry is a new object's, and should be NULL.
 *
 * Two kinds of slot are not compared. One that two threads have stored to since the last boundary,
 * because their entries may be in the other order. And one whose entry is older than the last
 * boundary: its object was dead then, and a stale word on a stack has led to it since.
 *
 * The program's roots have entries too, in a table of fixed size in which each slot has one place.
 * A root whose place another has taken is not compared. */
#ifndef CHECK_LEDGER_H
#define CHECK_LEDGER_H

#include "collect/collector.h"

struct ledger_entry {
    uintptr_t word;
    uint32_t period; /* it counts only in this one */
    pid_t writer;
};

struct ledger_root {
    uintptr_t slot; /* atomic; 0 while the place is free */
    struct ledger_entry entry;
};

struct ledger {
    const struct space *space;
    struct ledger_entry *entries; /* by slot; NULL without the option */
    struct ledger_root *roots;

    /* These change only while the program is stopped. */
    uint32_t period;  /* counts the boundaries */
    bool out_of_date; /* slots have changed with no entry, so the next review only enters */
};

/* Gives false if the system refuses the addresses. */
bool ledger_init(struct ledger *ledger, const struct space *space);
void ledger_destroy(struct ledger *ledger);

/* What the barriers call. It ignores a slot that has no entry, such as a local. */
struct auditor ledger_auditor(struct ledger *ledger);

/* For a range of roots that has just been added or removed. */
void ledger_add_roots(struct ledger *ledger, struct range slots);
void ledger_remove_roots(struct ledger *ledger, struct range slots);

/* In the child of a fork. Some roots go without being removed there, and a thread that is gone may
 * have entered a store that it never made. */
void ledger_forked(struct ledger *ledger);

/* A review, in a pause: ledger_agrees is called at most once for each slot. */
void ledger_begin_review(struct ledger *ledger);
bool ledger_agrees(struct ledger *ledger, const void *slot, slot_kind_t kind);
void ledger_end_review(struct ledger *ledger);

/* Between collections: gives back the entries of the regions that hold nothing. */
void ledger_trim(struct ledger *ledger);

#endif

/* The verifier. At each phase boundary it stops the program, traces all that is reachable, and
 * aborts on the first slot that breaks what should hold at that point. Its stops are not counted
 * as pauses. Under the option `check` it also compares each slot with the ledger. */
#ifndef CHECK_VERIFIER_H
#define CHECK_VERIFIER_H

#include "check/ledger.h"
#include "inspect/census.h"

struct verifier {
    struct collector *collector;
    struct census census;
    struct ledger ledger;
    const struct notice *boundary; /* NULL at the heap's end */
    unsigned expected;             /* what holds at this boundary */
    ref_t holder;                  /* whose slots are being checked; 0 for the roots */
    uint64_t runs;                 /* atomic */
};

/* `verifier` is zeroed. Under `check` it takes the ledger's memory, and gives false if there is
 * none; it must be destroyed either way. */
bool verifier_init(struct verifier *verifier, struct collector *collector, bool checks);
void verifier_destroy(struct verifier *verifier);

struct listener verifier_listener(struct verifier *verifier);

/* Under `check`, once the heap's threads have ended: compares every object with the ledger. It
 * reads no root, since the program may have freed those. */
void verifier_finish(struct verifier *verifier);

#endif

/* Threads to run beside the model: a precise one, one that switches among fibers, an inspector, and
 * one that sleeps and computes with no blocking scope and no safepoint. Each checks its own
 * objects. */
#ifndef TESTS_COMPANY_H
#define TESTS_COMPANY_H

#include "tests/support/fixture.h"

struct company {
    riffle_heap *heap;
    uint64_t longest_lapse; /* for which the careless one computes or sleeps */
    bool done;              /* atomic */
    pthread_t threads[4];
};

void company_start(struct company *company, riffle_heap *heap, uint64_t longest_lapse);
void company_stop(struct company *company);

#endif

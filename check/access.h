/* The checking build: what -DRIFFLE_CHECK calls before each barrier and each unpin.
 *
 * It finds objects while the collector is changing its tables, so an object can be missing for a
 * moment: a copy before it has its bit, or a region as it is settled. None of those moments waits
 * for this thread, so an object is declared missing only once it has stayed so. The search may also
 * pass over dead objects as their memory is reused, so it trusts no header that it has not tested.
 */
#ifndef CHECK_ACCESS_H
#define CHECK_ACCESS_H

#include "collect/collector.h"

struct access {
    uintptr_t slot; /* 0 for an unpin, as is the kind */
    slot_kind_t kind;
    const char *file; /* NULL if the caller does not know its line */
    int line;
    uintptr_t caller;
    bool (*is_in_a_heap)(uintptr_t address); /* any heap of the process */

    /* access_check fills in these. */
    struct thread *thread;
    const struct space *space;
    ref_t holder; /* the object that the slot is in, or 0 */
};

/* Aborts, with the cause, unless the calling thread may use the slot so and give it `value`. */
void access_check(struct access access, const void *value);

/* Aborts unless the slot, a riffle::local that is given `value`, is where a scan will find it. */
void access_check_local(struct access access, const void *value);

/* For the code at `caller`, which is in a destructor and has followed a pointer to `object`. */
_Noreturn void access_refuse_destroyed(uintptr_t caller, ref_t object);

#endif

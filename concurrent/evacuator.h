/* Moving the collection set's objects while the program runs.
 *
 * Anybody may copy an object; a CAS on its header picks the one copy that counts. Forwarding it to
 * itself competes in the same CAS, and is the answer to every difficulty: no room, a pin, a large
 * object met in a barrier, or stacks that have not been read yet. Until the header is settled no
 * thread holds the object, so no write to it can be lost. */
#ifndef CONCURRENT_EVACUATOR_H
#define CONCURRENT_EVACUATOR_H

#include "collect/collector.h"

struct worker_gclab {
    _Alignas(CACHE_LINE) struct gclab gclab;
};

struct evacuator {
    struct free_set *free_set;
    struct world *world;
    const struct collection_set *set;
    const struct listeners *listeners;
    unsigned workers;

    struct claims regions;
    bool may_copy;        /* atomic: every stack has pinned what it holds */
    unsigned fail_one_in; /* atomic; for tests: this share of the copies find no room */

    struct worker_gclab gclabs[];
};

/* NULL if the process is out of memory. Free it with native_free. */
struct evacuator *evacuator_new(struct collector *collector);

/* Before any load barrier is on. */
void evacuator_begin(struct evacuator *evacuator);

/* Every stack has pinned what it holds. Without this call, the job leaves each object in place. */
void evacuator_allow_copies(struct evacuator *evacuator);

struct job evacuator_job(struct evacuator *evacuator);

/* Retires the workers' GCLABs, and gives the bytes that they have copied since the last call. */
size_t evacuator_retire(struct evacuator *evacuator);

/* The load barrier: where a live object of the collection set is from now on. */
ref_t evacuator_resolve(struct evacuator *evacuator, struct thread *thread, ref_t object);

#endif

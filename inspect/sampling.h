/* Choosing the allocations that the profile records, at no cost to inline code.
 *
 * A thread's `sample_at` is the address that its buffer's top would have at the next sample, and
 * its limit is held at or below that. So the object that covers the point takes the slow path.
 * Since that path may change the buffer, it turns the address into a distance, and back at its end.
 */
#ifndef INSPECT_SAMPLING_H
#define INSPECT_SAMPLING_H

#include "inspect/profile.h"

/* The bytes that may be allocated before the next sample. */
size_t sampling_suspend(struct profile *profile, struct thread *thread);

struct sampled {
    ref_t object;
    size_t size;
    const void *caller; /* heap_allocate's return address */
};

/* Records the object if it is larger than `distance`. Not a safepoint. */
void sampling_resume(struct profile *profile, struct thread *thread, size_t distance,
                     struct sampled candidate);

#endif

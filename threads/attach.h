/* Attaching, detaching and blocking scopes. riffle_detach and the riffle_blocking_ functions are
 * defined here too, because the library itself calls them.
 *
 * A thread has one record on each heap that it is attached to, however often it has attached. At
 * most one of those records is running. The others are suspended, exactly as in a blocking scope.
 */
#ifndef THREADS_ATTACH_H
#define THREADS_ATTACH_H

#include "threads/safepoint.h"

/* As riffle_attach, or riffle_attach_precise. */
int attach_to(struct world *world, bool precise);

/* Whether the calling thread is attached, now or in a call that a nested attach has put aside. */
bool attach_includes(const struct world *world);

/* For callers that cannot fail: waits for memory if there is none. */
void attach_insist(struct world *world);

/* The thread key that attaching needs. It exists while there is a heap. Gives 0 or an errno value.
 */
int attach_key_create(void);
void attach_key_delete(void);

#endif

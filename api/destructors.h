/* The C++ destructor that a thread is running, and the mistakes that only show there. */
#ifndef API_DESTRUCTORS_H
#define API_DESTRUCTORS_H

#include "api/heap.h"

/* Whether a pointer leads into an object whose destructor is due or has run, other than the one
 * that this thread is destroying. Gives that object, or 0. Outside a destructor it does not look.
 */
ref_t destructor_finds_destroyed(const void *pointer);

/* A root is about to be freed. Warns, once, if that shows it to be a link in a chain of roots. */
void destructor_note_root(const riffle_handle *root);

#endif

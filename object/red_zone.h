/* Red zones, which let AddressSanitizer and Valgrind catch an access past the end of an object.
 *
 * Under either tool every type is 16 bytes larger, and the tool is told that nothing may touch
 * an object's bytes beyond its last field or element. Inline code would leave no such room, so
 * every allocation takes the slow path. The red zones of dead objects stay until their memory is
 * used again. Call these functions only if `sanitizers.bounds` is set. */
#ifndef OBJECT_RED_ZONE_H
#define OBJECT_RED_ZONE_H

#include "object/object.h"
#include "os/sanitizers.h"

/* Of an object whose whole extent is allowed. */
void red_zone_add(ref_t object);

/* memmove for a whole object, from the start of its extent to `start`, red zone included. */
void red_zone_copy(uintptr_t start, ref_t object);

#endif

/* Headers that forwarding would destroy: those with a hash or user bits. Each slice has a stack of
 * its own, with a bound. An entry names the object's new address, so it needs no adjusting. */
#ifndef FULLGC_PRESERVED_H
#define FULLGC_PRESERVED_H

#include "object/header.h"
#include "os/area.h"

struct preserved_stack {
    struct area entries; /* reserved by the first push, since most heaps need none */
    size_t count;
    size_t limit; /* the most entries */
};

/* Gives false if the stack is at its limit, or cannot grow. */
bool preserved_push(struct preserved_stack *stack, ref_t destination, header_t header);

/* Writes every header back, and gives the stack's memory back. */
void preserved_restore(struct preserved_stack *stack);

#endif

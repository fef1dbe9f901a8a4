/* Clearing what a call has left on the dead part of the stack, and in the scratch registers.
 *
 * Taking a buffer or helping the collector leaves pointers to other threads' objects there. The
 * program's next uninitialised array would cover them, and keep those objects for as long as the
 * thread waits. One node of a linked queue then keeps every later node. */
#ifndef OS_WIPE_H
#define OS_WIPE_H

#include <string.h>

#include "os/sanitizers.h"

#if __has_attribute(zero_call_used_regs)
#define WIPES_REGISTERS __attribute__((zero_call_used_regs("all")))
#else
#define WIPES_REGISTERS
#endif

/* Defines a function that clears `bytes` below its caller's frame. So that no stack needs more room
 * for this, give no more than the call before it may use. An alloca would leave a gap on top. */
#define STACK_WIPER(name, bytes)                                                                   \
    static NEVER_INLINE UNSANITIZED WIPES_REGISTERS void name(void) {                              \
        char dead[bytes];                                                                          \
        memset(dead, 0, sizeof dead);                                                              \
        __asm__ volatile("" : : "r"(dead) : "memory");                                             \
    }

#endif

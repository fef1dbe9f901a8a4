/* Whether a call that the thread once made is still under way. A function that is left by an
 * exception or by longjmp has no chance to say so itself. */
#ifndef OS_CALLERS_H
#define OS_CALLERS_H

#include "os/util.h"

/* All zeros stands for no call. */
struct call_site {
    uintptr_t frame, return_address;
};

/* Of the function in which it stands, which must not be inlined. */
#define CALL_SITE()                                                                                \
    ((struct call_site){(uintptr_t)__builtin_frame_address(0),                                     \
                        (uintptr_t)__builtin_return_address(0)})

/* Gives true in doubt: when a frame in between has no unwind table. */
bool callers_include(struct call_site call);

#endif

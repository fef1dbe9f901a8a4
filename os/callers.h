/* The calls that the running thread is inside, from the unwind tables. */
#ifndef OS_CALLERS_H
#define OS_CALLERS_H

#include <unwind.h>

#include "os/util.h"

/* With musl, Riffle uses the unwinder only if the program links one, as any in C++ does. The one
 * that Debian's musl-gcc would supply needs glibc. */
#ifndef __GLIBC__
#pragma weak _Unwind_Backtrace
#pragma weak _Unwind_GetCFA
#pragma weak _Unwind_GetIP
#pragma weak _Unwind_GetRegionStart
#endif

/* Calls `visit` for each frame from the innermost outwards, as far as they can be found. */
void callers_walk(_Unwind_Trace_Fn visit, void *argument);

/* All zeros stands for no call. */
struct call_site {
    uintptr_t frame, return_address;
};

/* Of the function in which it stands, which must not be inlined. */
#define CALL_SITE()                                                                                \
    ((struct call_site){(uintptr_t)__builtin_frame_address(0),                                     \
                        (uintptr_t)__builtin_return_address(0)})

/* Whether that call is still under way: one that is left by an exception or by longjmp has no
 * chance to say so. Gives true if the frames in between cannot be found. */
bool callers_include(struct call_site call);

#endif

/* Private to riffle.h: keeps the locals that are used after a longjmp where the collector finds
 * them.
 *
 * setjmp saves registers in the jmp_buf, which may be static or come from malloc, and glibc
 * scrambles one of them. If the only copy of a pointer were there, its object would be freed. So
 * each setjmp is wrapped in a macro that makes the calling function keep a copy of those registers
 * in its frame. It emits no call. */
#ifndef RIFFLE_JUMPS_H
#define RIFFLE_JUMPS_H

#include <setjmp.h>

/* gcc keeps none of the function's own values in a register across setjmp. clang must be told that
 * the registers are lost. The frame pointer is asked for so that it holds no value either. */
#if defined(__clang__) && defined(__x86_64__)
#define RIFFLE_SAVED_REGISTERS_ "rbx", "r12", "r13", "r14", "r15",
#elif defined(__clang__) && defined(__aarch64__)
#define RIFFLE_SAVED_REGISTERS_                                                                    \
    "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28", "d8", "d9", "d10",       \
        "d11", "d12", "d13", "d14", "d15",
#else
#define RIFFLE_SAVED_REGISTERS_
#endif

/* The callers' values are saved too, since a callee that never returns need not save them. It goes
 * in the argument, so that the call itself stands where the standard allows it. */
#define RIFFLE_SPILLING_(buffer)                                                                   \
    (__extension__({                                                                               \
         __builtin_unwind_init();                                                                  \
         __asm__ volatile(""                                                                       \
                          :                                                                        \
                          : "r"(__builtin_frame_address(0))                                        \
                          : RIFFLE_SAVED_REGISTERS_ "memory");                                     \
     }),                                                                                           \
     (buffer))

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#ifndef _setjmp
#define _setjmp(buffer) _setjmp(RIFFLE_SPILLING_(buffer))
#endif
#if defined(__GLIBC__) /* whose setjmp and sigsetjmp are macros for _setjmp and this */
#ifndef __sigsetjmp
#define __sigsetjmp(buffer, mask) __sigsetjmp(RIFFLE_SPILLING_(buffer), mask)
#endif
#else
#undef setjmp
#undef sigsetjmp
#define setjmp(buffer) setjmp(RIFFLE_SPILLING_(buffer))
#define sigsetjmp(buffer, mask) sigsetjmp(RIFFLE_SPILLING_(buffer), mask)
#endif
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

#endif

/* Entries to the barriers' slow paths that save every general register but rax, for x86-64.
 *
 * The far functions of riffle/fast_paths.h call them from assembly. So GCC sees that those
 * functions leave the registers alone, and a function with a barrier need not save any. What a stub
 * saves lies on the stack, where a safepoint's capture finds it.
 *
 * The caller has moved the stack pointer past its red zone, and the return moves it back. The stack
 * may have any alignment. */
#include <riffle.h>

#ifdef __x86_64__

#define STUB(name, target)                                                                         \
    __attribute__((visibility("hidden"))) void name(void);                                         \
    __asm__(".pushsection .text\n"                                                                 \
            ".p2align 4\n"                                                                         \
            ".type " #name ", @function\n" #name ":\n"                                             \
            ".cfi_startproc\n"                                                                     \
            ".cfi_def_cfa_offset 136\n"                                                            \
            ".cfi_offset %rip, -136\n"                                                             \
            "endbr64\n"                                                                            \
            "push %rbp\n"                                                                          \
            ".cfi_def_cfa_offset 144\n"                                                            \
            ".cfi_offset %rbp, -144\n"                                                             \
            "mov %rsp, %rbp\n"                                                                     \
            ".cfi_def_cfa_register %rbp\n"                                                         \
            "and $-16, %rsp\n"                                                                     \
            ".irp saved, rdi, rsi, rdx, rcx, r8, r9, r10, r11\n"                                   \
            "push %\\saved\n"                                                                      \
            ".endr\n"                                                                              \
            "call *" #target "@GOTPCREL(%rip)\n"                                                   \
            ".irp saved, r11, r10, r9, r8, rcx, rdx, rsi, rdi\n"                                   \
            "pop %\\saved\n"                                                                       \
            ".endr\n"                                                                              \
            "leave\n"                                                                              \
            ".cfi_def_cfa %rsp, 136\n"                                                             \
            ".cfi_restore %rbp\n"                                                                  \
            "ret $128\n"                                                                           \
            ".cfi_endproc\n"                                                                       \
            ".size " #name ", . - " #name "\n"                                                     \
            ".popsection")

STUB(stub_load, riffle_load_from_);
STUB(stub_store, riffle_store_from_);
STUB(stub_poll, riffle_poll_from_);

void (*const riffle_stubs_[])(void) = {stub_load, stub_store, stub_poll};

#else

void (*const riffle_stubs_[])(void) = {NULL, NULL, NULL};

#endif

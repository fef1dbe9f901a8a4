/* Makes fork safe in a program that links tcmalloc, on every architecture.
 *
 * tcmalloc 2.10 registers its fork handlers only if the loader finds a pthread_atfork for it. glibc
 * exports that name on x86-64, but not on aarch64. There a child hangs if another thread of its
 * parent was inside malloc. Compiled into the executable, this file supplies the name. */
#include <pthread.h>
#include <stddef.h>

/* From the Linux Standard Base. `library` names one whose unloading removes the handlers. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
                      void *library);

int pthread_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void)) {
    return __register_atfork(prepare, parent, child, NULL);
}

/* Bits that nobody outside the process can guess. */
#ifndef OS_ENTROPY_H
#define OS_ENTROPY_H

#include <stdint.h>

/* The same at every call. It never waits for the kernel to gather randomness. */
uint64_t entropy_secret(void);

#endif

/* The entry point of the checking build. */
#include "api/process.h"
#include "check/access.h"

void riffle_check_(const void *slot, uint64_t kind, const void *value, const char *file, int line) {
    THREAD_CALL();
    access_check((struct access){.slot = (uintptr_t)slot,
                                 .kind = kind,
                                 .file = file,
                                 .line = line,
                                 .caller = (uintptr_t)__builtin_return_address(0) - 1,
                                 .is_in_a_heap = process_is_in_a_heap},
                 value);
}

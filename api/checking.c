/* The entry points of the checking build. */
#include <riffle/glue.h>

#include "api/destructors.h"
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

void riffle_check_local_(const void *place, const void *value, const char *file, int line) {
    THREAD_CALL();
    access_check_local((struct access){.slot = (uintptr_t)place,
                                       .kind = SLOT_LOOSE,
                                       .file = file,
                                       .line = line,
                                       .caller = (uintptr_t)__builtin_return_address(0) - 1,
                                       .is_in_a_heap = process_is_in_a_heap},
                       value);
}

void riffle_check_intact_(const void *pointer) {
    THREAD_CALL();
    ref_t object = destructor_finds_destroyed(pointer);
    if (object) {
        access_refuse_destroyed((uintptr_t)__builtin_return_address(0) - 1, object);
    }
}

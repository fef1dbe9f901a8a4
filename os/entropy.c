#include "os/entropy.h"

#include <errno.h>
#include <sys/random.h>

#include "os/clock.h"
#include "os/task.h"

uint64_t entropy_secret(void) {
    static uint64_t secret; /* atomic */
    uint64_t known = LOAD(&secret, RELAXED);
    if (known) {
        return known;
    }
    /* Where getrandom fails, the clock and the randomised addresses have to do. */
    uint64_t drawn = bits_mix(bits_mix(clock_now()) + (uintptr_t)&secret) + (uintptr_t)&known;
    TASK_DEFER_CANCELLING();
    int saved_errno = errno;
    (void)!getrandom(&drawn, sizeof drawn, GRND_NONBLOCK);
    errno = saved_errno;
    return CAS(&secret, &known, drawn, RELAXED, RELAXED) ? drawn : known;
}

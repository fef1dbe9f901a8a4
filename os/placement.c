#include "os/placement.h"

void placement_init(struct placement *placement, pthread_t thread) {
    placement->thread = thread;
    placement->avoided = -1;
    CPU_ZERO(&placement->given);
    STORE(&placement->ready, true, RELEASE);
}

void placement_update(struct placement *placement, bool avoid) {
    if (!EXCHANGE(&placement->ready, false, ACQUIRE)) {
        return;
    }
    int cpu = avoid ? sched_getcpu() : -1;
    cpu_set_t now;
    if (cpu != placement->avoided &&
        pthread_getaffinity_np(placement->thread, sizeof now, &now) == 0) {
        if (!CPU_EQUAL(&now, &placement->given)) {
            placement->allowed = now;
        }
        cpu_set_t wanted = placement->allowed;
        if (cpu >= 0) {
            CPU_CLR((size_t)cpu, &wanted);
        }
        /* Fails, harmlessly, if that leaves no CPU. */
        bool set = pthread_setaffinity_np(placement->thread, sizeof wanted, &wanted) == 0;
        placement->given = set ? wanted : now;
        placement->avoided = cpu;
    }
    STORE(&placement->ready, true, RELEASE);
}

#include "base/gang.h"

#include <stdio.h>

#include "os/clock.h"
#include "os/sanitizers.h"
#include "os/task.h"

#define GATE_OPEN (1U << 31)

static bool gate_enter(struct gang *gang) {
    unsigned gate = LOAD(&gang->gate, RELAXED);
    while (gate & GATE_OPEN) {
        if (CAS(&gang->gate, &gate, gate + 1, ACQUIRE, RELAXED)) {
            return true;
        }
    }
    return false;
}

static bool gang_interrupted(const struct gang *gang) {
    return gang->interrupt && LOAD(gang->interrupt, RELAXED) != 0;
}

static void job_leave(const struct job *job, unsigned worker) {
    if (job->leave) {
        job->leave(job->argument, worker);
    }
}

static bool gang_work(struct gang *gang, unsigned worker, uint64_t deadline) {
    SANITIZER_LOOK_AWAY();
    if (!gate_enter(gang)) {
        return false;
    }
    bool worked = false;
    uint64_t start = gang->worked && worker != 0 && worker < gang->threads ? clock_now() : 0;
    uint64_t cpu_before = worker != 0 ? task_own_cpu_ns() : 0;
    while (!gang_interrupted(gang) && gang->job.step(gang->job.argument, worker)) {
        worked = true;
        if (deadline != NEVER && clock_now() >= deadline) {
            break;
        }
    }
    job_leave(&gang->job, worker);
    if (worked && worker != 0) {
        FETCH_ADD(&gang->helped_ns, task_own_cpu_ns() - cpu_before, RELAXED);
    }
    if (worked && start) {
        gang->worked(gang->worked_argument, start);
    }
    if (!worked && worker >= gang->threads) {
        STORE(&gang->guest_idle, true, RELAXED);
    }
    bool last = FETCH_SUB(&gang->gate, 1, RELEASE) == GATE_OPEN + 1;
    if (worker != 0 && (last || worked)) {
        event_signal(&gang->members[0].wake);
    }
    return worked;
}

static void *gang_thread_run(void *argument) {
    struct gang_thread *self = argument;
    for (;;) {
        uint32_t seen = event_value(&self->wake);
        if (LOAD(&self->gang->quit, ACQUIRE)) {
            return NULL;
        }
        if (self->worker < LOAD(&self->gang->wanted, RELAXED)) {
            task_follow_profilers();
            gang_work(self->gang, self->worker, NEVER);
        }
        STORE(&self->idle, true, RELAXED);
        (void)event_wait(&self->wake, seen, NEVER);
    }
}

static void gang_wake(struct gang *gang, unsigned from, unsigned to) {
    for (unsigned worker = from; worker < to; worker++) {
        STORE(&gang->members[worker].idle, false, RELAXED);
        event_signal(&gang->members[worker].wake);
    }
}

bool gang_run(struct gang *gang, struct job job, unsigned workers, const unsigned *interrupt) {
    struct event *wake = &gang->members[0].wake;
    workers = (unsigned)size_min(workers, LOAD(&gang->started, ACQUIRE));
    gang->job = job;
    gang->interrupt = interrupt;
    STORE(&gang->wanted, workers, RELAXED);
    STORE(&gang->guest_idle, false, RELAXED);
    bool more = true;
    while (more && !gang_interrupted(gang)) {
        STORE(&gang->gate, GATE_OPEN, RELEASE);
        gang_wake(gang, 1, workers);
        for (;;) {
            uint32_t seen = event_value(wake);
            gang_work(gang, 0, NEVER);
            unsigned empty = GATE_OPEN;
            if (CAS(&gang->gate, &empty, 0, ACQUIRE, RELAXED)) {
                break;
            }
            STORE(&gang->members[0].idle, true, RELAXED);
            (void)event_wait(wake, seen, NEVER);
            STORE(&gang->members[0].idle, false, RELAXED);
        }
        more = job.step(job.argument, 0);
        job_leave(&job, 0);
    }
    return !more;
}

bool gang_assist(struct gang *gang, uint64_t deadline) {
    /* Guests that kept coming in to find nothing would never let the gate be empty. */
    if (LOAD(&gang->guest_idle, RELAXED)) {
        return false;
    }
    for (unsigned seat = 0; seat < gang->guests; seat++) {
        uint64_t bit = UINT64_C(1) << seat;
        if (!(LOAD(&gang->seats, RELAXED) & bit) && !(FETCH_OR(&gang->seats, bit, ACQUIRE) & bit)) {
            bool worked = gang_work(gang, gang->threads + seat, deadline);
            FETCH_AND(&gang->seats, ~bit, RELEASE);
            return worked;
        }
    }
    return false;
}

bool gang_hungry(const struct gang *gang) {
    unsigned guests = (unsigned)__builtin_popcountl(LOAD(&gang->seats, RELAXED));
    unsigned inside = LOAD(&gang->gate, RELAXED) & ~GATE_OPEN;
    return inside < LOAD(&gang->wanted, RELAXED) + guests || LOAD(&gang->guest_idle, RELAXED);
}

void gang_offer(struct gang *gang) {
    STORE(&gang->guest_idle, false, RELAXED);
    for (unsigned worker = 0, end = LOAD(&gang->wanted, RELAXED); worker < end; worker++) {
        if (LOAD(&gang->members[worker].idle, RELAXED)) {
            gang_wake(gang, worker, worker + 1);
            return;
        }
    }
}

void gang_init(struct gang *gang, unsigned threads, unsigned guests) {
    *gang = (struct gang){.threads = threads, .guests = guests, .started = 1};
    for (unsigned worker = 0; worker < threads; worker++) {
        gang->members[worker] = (struct gang_thread){.gang = gang, .worker = worker};
    }
}

int gang_start(struct gang *gang) {
    for (; gang->started < gang->threads; STORE(&gang->started, gang->started + 1, RELEASE)) {
        struct gang_thread *member = &gang->members[gang->started];
        char name[24];
        (void)snprintf(name, sizeof name, "riffle-gc-%u", gang->started);
        int status = task_spawn(&member->id, name, gang_thread_run, member);
        if (status != 0) {
            return status;
        }
    }
    return 0;
}

void gang_stop(struct gang *gang) {
    STORE(&gang->quit, true, RELEASE);
    gang_wake(gang, 1, gang->started);
    while (gang->started > 1) {
        pthread_join(gang->members[--gang->started].id, NULL);
    }
}

void gang_forget_threads(struct gang *gang) {
    gang_init(gang, gang->threads, gang->guests);
}

/* What threads are waiting for the control thread to do.
 *
 * The word that interrupts a cycle is never set or cleared on its own. It is worked out from the
 * list, under the lock, after each change; so a demand that arrives as another is answered cannot
 * be lost. */
#ifndef CONTROL_DEMANDS_H
#define CONTROL_DEMANDS_H

#include "concurrent/cycle.h"
#include "control/absentees.h"

/* Each kind is also met by the collections that meet the later ones. */
enum demand_kind { DEMAND_ROOM, DEMAND_CYCLE, DEMAND_FULL, DEMAND_TRIM };

/* An object that is wanted, and what has been found for it. */
struct allocation {
    struct thread *thread;
    header_t header;
    size_t length, size;
    ref_t object;             /* once a small one exists */
    struct large_claim claim; /* once a large one has pages */

    /* For the explanation of a refusal. */
    enum large_status large_status; /* of the last attempt that needed pages */
    size_t given_to_others;         /* in the pause that refused it */
    struct blame blame;             /* if it is refused */
};

enum demand_state {
    DEMAND_WAITING,
    DEMAND_TAKEN,  /* the collection under way answers it */
    DEMAND_MET,    /* for room: it has been allocated */
    DEMAND_STALE,  /* for room: a collection ended as it was made, so try again */
    DEMAND_REFUSED /* for room: there is none */
};

/* On the stack of the thread that waits. */
struct demand {
    enum demand_kind kind;
    struct allocation *allocation;
    uint64_t collections; /* how many had ended before the allocation was tried */
    enum demand_state state;
    bool answered; /* atomic */
    struct demand *next;
};

struct demands {
    struct event answered;
    unsigned interrupt;   /* atomic; an enum interrupt */
    uint64_t collections; /* atomic: how many have ended */
    struct lock lock;     /* guards the list, and each demand's state */
    bool forking;         /* a fork waits for the cycle to be suspended, or is under way */
    struct demand *list;
    struct demand *served; /* the part of the list that demands_serve last saw */
};

void demands_init(struct demands *demands);

/* Wakes the control thread and waits for its answer. The caller must be blocked or unattached. */
void demands_submit(struct demands *demands, struct demand *demand, struct event *wake);

void demands_set_forking(struct demands *demands, bool forking);

/* The rest is for the control thread. */

/* A bit for each kind that is waiting. Answers stale demands for room first. */
unsigned demands_waiting(struct demands *demands);

/* A whole-heap collection begins, which meets the demands up to `kind`. Gives whether one of them
 * is for a trim. */
bool demands_take(struct demands *demands, enum demand_kind kind);

/* In a pause. Allocates for those that wait for room, and gives whether all of them got it. */
bool demands_serve(struct demands *demands, struct free_set *free_set);

/* Refuses those that the last demands_serve could not help, or all that wait for room. */
void demands_refuse(struct demands *demands, bool untried_too);

/* A collection has ended: wakes the threads whose demands it settled. */
void demands_answer(struct demands *demands);

/* One attempt, by the thread itself or for it in a pause. */
bool allocation_try(struct allocation *allocation, struct free_set *free_set);

#endif

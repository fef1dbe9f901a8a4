/* Work that the control thread does as a thread of the program would, after each whole-heap
 * collection. It attaches for a short turn at a time, and holds `collecting` throughout. So no
 * request and no fork meets it attached, and its allocations must fail rather than wait. */
#ifndef CONTROL_CHORE_H
#define CONTROL_CHORE_H

#include "threads/world.h"

enum chore_progress { CHORE_DONE, CHORE_GOES_ON, CHORE_MADE_GARBAGE };

/* Does a small piece. With `afresh`, it starts from the beginning. */
typedef enum chore_progress chore_step(struct thread *thread, bool afresh);

struct chore {
    chore_step *step; /* atomic; NULL while there is no chore */
    pid_t taker;      /* atomic: the control thread's id during a turn, and otherwise 0 */

    /* The control thread's. */
    bool due, begun;
};

/* Gives the furthest progress of the turn's steps. */
enum chore_progress chore_take_turn(struct chore *chore, struct world *world);

/* Under the world's lock: the attached threads, but for the control thread. */
unsigned chore_others_attached(const struct chore *chore, const struct world *world);

#endif

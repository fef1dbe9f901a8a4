/* Handshakes of two rounds, and pauses, against threads that attach, detach, block, poll and
 * move their limit. For a request, a thread that goes absent is as one that opens a blocking scope;
 * absence.pml has the rest.
 *
 * Mirrors threads/world.c, handshake.c and safepoint.c, thread_publish_limit and stragglers_remind;
 * each inline has the name of its function.
 *
 * Holds: no thread uses the heap in a pause, or with barriers older than the last finished round;
 * a round collects every buffer that was filled before it; each answer is counted once; and every
 * request ends, even if a thread does nothing but poll, or stays blocked for good.
 *
 * BROKEN_NO_REMINDER   the requester zeroes a thread's limit only once
 * BROKEN_NO_OWN_COUNT  the requester does not count itself, so a round ends while it still asks
 * BROKEN_LATE_COUNT    a thread is asked before it is counted
 * BROKEN_STALE_CONTEXT a thread that was parked keeps its old barriers (trap 7)
 * BROKEN_DETACH_KEEPS  a detaching thread takes its buffer with it (trap 8)
 * BROKEN_DETACH_SILENT a thread that was asked detaches without answering */

#define THREADS 2
#define REQUESTS 2

mtype = { RUNNING, ASKED, BLOCKED, PARKED };
mtype = { NONE, HANDSHAKE, PAUSE, EMPTY, FILLED, OVERDUE };

bool locked, complete = true, has_next_round;
mtype request = NONE;
byte pending;

mtype state[THREADS] = PARKED;
mtype buffer[THREADS] = EMPTY; /* OVERDUE: filled before the round under way */
bit limit[THREADS] = 1;

/* How many changes of the barriers a thread has missed, up to two. */
byte missed[THREADS];
bool stopped, in_round; /* for the assertions only */

inline lock() { atomic { !locked -> locked = true } }
inline unlock() { locked = false }

inline barriers_change() {
    missed[0] = (missed[0] -> 2 : 1);
    missed[1] = (missed[1] -> 2 : 1)
}

inline world_park(t) { state[t] = PARKED; buffer[t] = EMPTY }

inline thread_ask(t) {
    if
    :: state[t] == PARKED /* it is not on the list */
    :: else ->
#ifndef BROKEN_LATE_COUNT
       pending++;
#endif
       if
       :: d_step { state[t] == RUNNING -> state[t] = ASKED }
#ifdef BROKEN_LATE_COUNT
          pending++;
#endif
          limit[t] = 0
       :: d_step {
              state[t] != RUNNING -> assert(state[t] == BLOCKED);
              world_park(t);
#ifndef BROKEN_LATE_COUNT
              pending--
#endif
          }
       fi
    fi
}

/* Drops the lock. */
inline world_ask(kind) {
    d_step {
        request = kind;
        complete = false;
#ifndef BROKEN_NO_OWN_COUNT
        pending = 1;
#endif
        if
        :: kind == HANDSHAKE ->
           barriers_change();
           in_round = true;
           buffer[0] = (buffer[0] == FILLED -> OVERDUE : buffer[0]);
           buffer[1] = (buffer[1] == FILLED -> OVERDUE : buffer[1])
        :: else
        fi
    }
    thread_ask(0);
    thread_ask(1);
#ifdef BROKEN_NO_OWN_COUNT
    pending++;
#endif
    unlock()
}

inline world_count_answer() {
    do
    :: d_step { pending != 1 -> assert(pending > 1); pending-- } break
    :: d_step { /* the round's conclusion */
           pending == 1 -> pending = 0;
           assert(!complete && state[0] != ASKED && state[1] != ASKED);
           assert(buffer[0] != OVERDUE && buffer[1] != OVERDUE);
           in_round = false
       }
       lock();
       if
       :: d_step { has_next_round -> has_next_round = false } world_ask(HANDSHAKE)
       :: d_step {
              !has_next_round -> request = (request == PAUSE -> PAUSE : NONE);
              complete = true;
              unlock()
          }
          break
       fi
    od
}

/* With no fence, the state may be read before the limit is stored. */
inline thread_publish_limit() {
    if
    :: state[me] == ASKED -> limit[me] = 0
    :: else -> limit[me] = 1
    fi
}

/* The lock makes it one step. */
inline world_unpark() {
    d_step {
        !locked && request != PAUSE -> state[me] = RUNNING;
#ifndef BROKEN_STALE_CONTEXT
        missed[me] = 0
#endif
    }
}

/* Each way of answering jumps to `count`, which goes on to where `then` says. */
mtype = { TO_RUN, TO_REST, TO_RESUME };

active [THREADS] proctype thread() {
    byte me = _pid;
    mtype then;
rest: /* not attached, or in a blocking scope */
    if
    :: true -> goto end_idle
    :: true
    fi;
resume:
    if
    :: d_step { state[me] == BLOCKED -> state[me] = RUNNING }
    :: state[me] == PARKED -> world_unpark()
    fi;
    thread_publish_limit();
running:
    do
    :: d_step { /* a barrier */
           assert(!stopped && missed[me] <= in_round);
           buffer[me] = (buffer[me] == EMPTY -> FILLED : buffer[me])
       }
    :: thread_publish_limit() /* a new buffer */
    :: d_step { state[me] == RUNNING -> state[me] = BLOCKED } goto rest
    :: d_step { state[me] == ASKED && !locked -> world_park(me); then = TO_REST } goto count
    :: true -> /* world_dismiss */
#ifndef BROKEN_DETACH_KEEPS
       buffer[me] = EMPTY;
#endif
       if
#ifndef BROKEN_DETACH_SILENT
       :: d_step { !locked && state[me] == ASKED -> state[me] = PARKED; then = TO_REST } goto count
       :: d_step { !locked && state[me] != ASKED -> state[me] = PARKED } goto rest
#else
       :: d_step { !locked -> state[me] = PARKED } goto rest
#endif
       fi
    :: true -> /* a loop around riffle_poll */
end_polling:
       limit[me] == 0;
       if
       :: state[me] != ASKED -> thread_publish_limit()
       :: state[me] == ASKED && request == PAUSE ->
          d_step { !locked -> world_park(me); then = TO_RESUME } goto count
       :: state[me] == ASKED && request != PAUSE -> /* round_answer */
          d_step { missed[me] = 0; buffer[me] = EMPTY; state[me] = RUNNING; then = TO_RUN }
          thread_publish_limit();
          goto count
       fi
    od;
count:
    world_count_answer();
    if
    :: d_step { then == TO_RUN -> then = 0 } goto running
    :: d_step { then == TO_REST -> then = 0 } goto rest
    :: d_step { then == TO_RESUME -> then = 0 } goto resume
    fi;
end_idle:
    false
}

#define needs_reminder(t) (!locked && state[t] == ASKED && limit[t])

inline request_make(kind) {
    lock();
    has_next_round = (kind == HANDSHAKE);
    world_ask(kind);
    world_count_answer();
    do /* answers_await */
    :: complete -> break
#ifndef BROKEN_NO_REMINDER
    :: d_step { needs_reminder(0) -> limit[0] = 0 }
    :: d_step { needs_reminder(1) -> limit[1] = 0 }
#endif
    od;
    skip
}

active proctype control() {
    byte made;
    for (made : 1 .. REQUESTS) {
        if
        :: request_make(HANDSHAKE)
        :: request_make(PAUSE);
           atomic {
               assert(state[0] == PARKED && state[1] == PARKED);
               assert(buffer[0] == EMPTY && buffer[1] == EMPTY);
               stopped = true;
               barriers_change()
           }
           d_step { !locked -> request = NONE; stopped = false } /* world_release */
        fi
    }
}

/* The gate before the tables' latches. Two threads change a table or rebuild a segment, while a
 * third forks twice. Either writer may be cancelled at any time, and then ends at its next
 * cancellation point.
 *
 * Mirrors threads/latch.h and latch.c, stay_begin and stay_end (containers/stay.h), rebuild_run
 * (containers/directory.c), and fork_begin and fork_end (api/fork.c); each inline has the name of
 * its function. handshake.pml vouches for the pause, and fork.pml has the rest of a fork.
 *
 * Holds: a writer finds every earlier stay in its segment counted; the child of a fork gets no
 * latch taken, and a count that agrees with the entries; a thread that is cancelled holds no latch;
 * every fork ends, whether or not it stops the threads; and every writer gets in afterwards.
 *
 * BROKEN_READ_FIRST    a writer reads the fork's flag before it writes its own, which any order
 *                      weaker than SEQ_CST would allow
 * BROKEN_DRAIN_FIRST   a fork reads the writers' flags before it writes its own
 * BROKEN_WAIT_INSIDE   a writer waits for the fork with its own flag still set
 * BROKEN_WAIT_RUNNING  a writer waits for the fork outside a blocking scope
 * BROKEN_LATE_SEEN     a writer reads the event after it has read the fork's flag
 * BROKEN_NO_RECHECK    a writer that has been woken does not look for another fork
 * BROKEN_LATE_COUNT    a writer changes the table's count after it has left the latch
 * BROKEN_CANCELLABLE   the wait for a latch is a cancellation point */

#define WRITERS 2
#define CHANGES 2
#define FORKS 2

bool barred, latching[WRITERS];
bool unbarred[WRITERS]; /* the event has changed since this writer read it */
bool running[WRITERS], stopping;

/* Each holds its writer's number plus one, or 0 if it is open. */
byte segment_latch[WRITERS], table_latch;

bool uncounted[WRITERS]; /* a segment has a change that the table's count does not include yet */

inline blocking_end() { d_step { !stopping -> running[_pid] = true } }

inline latching_await_fork() {
    unbarred[_pid] = false;
    do
    :: !barred -> break
    :: else ->
#ifndef BROKEN_WAIT_INSIDE
       latching[_pid] = false;
#endif
#ifdef BROKEN_LATE_SEEN
       unbarred[_pid] = false;
#endif
#ifdef BROKEN_WAIT_RUNNING
       unbarred[_pid];
#else
       running[_pid] = false;
       unbarred[_pid];
       blocking_end();
#endif
       unbarred[_pid] = false;
       latching[_pid] = true;
#ifdef BROKEN_NO_RECHECK
       break
#endif
    od
}

inline latching_begin() {
#ifdef BROKEN_READ_FIRST
    if
    :: barred -> latching[_pid] = true; latching_await_fork()
    :: !barred -> latching[_pid] = true
    fi
#else
    latching[_pid] = true;
    if
    :: barred -> latching_await_fork()
    :: else
    fi
#endif
}

inline latch_take(latch) {
    if
    :: atomic { !latch -> latch = _pid + 1 }
#ifdef BROKEN_CANCELLABLE
    :: latch -> goto ended
#endif
    fi
}

inline stay() {
    latching_begin();
    latch_take(segment_latch[segment]);
    assert(!uncounted[segment]);
    uncounted[segment] = true;
#ifdef BROKEN_LATE_COUNT
    segment_latch[segment] = 0;
    uncounted[segment] = false;
#else
    uncounted[segment] = false;
    segment_latch[segment] = 0;
#endif
    latching[_pid] = false
}

/* It waits for the table's latch while it holds the segment's. */
inline rebuild_run() {
    latching_begin();
    latch_take(segment_latch[segment]);
    latch_take(table_latch);
    table_latch = 0;
    segment_latch[segment] = 0;
    latching[_pid] = false
}

active [WRITERS] proctype writer() {
    byte changes, segment;
    do
    :: changes < CHANGES ->
       blocking_end();
       if
       :: segment = 0
       :: segment = _pid
       fi;
       if
       :: stay()
       :: rebuild_run()
       fi;
       d_step { running[_pid] = false; changes++; segment = 0 } /* a safepoint */
    :: break /* it is done, or is cancelled in the program's own code */
    od;
ended:
    atomic {
        assert(segment_latch[0] != _pid + 1 && segment_latch[1] != _pid + 1);
        assert(table_latch != _pid + 1);
        latching[_pid] = false; running[_pid] = false; changes = 0
    }
}

inline latches_drain() { !latching[0]; !latching[1] }

active proctype forker() {
    byte forks;
    do
    :: forks < FORKS ->
#ifdef BROKEN_DRAIN_FIRST
       latches_drain();
       barred = true;
#else
       barred = true;
       latches_drain();
#endif
       if
       :: stopping = true; !running[0] && !running[1] /* a cycle is suspended */
       :: skip
       fi;
       /* What the child gets. */
       assert(!segment_latch[0] && !segment_latch[1] && !table_latch);
       assert(!uncounted[0] && !uncounted[1]);
       stopping = false;
       barred = false;
       d_step { unbarred[0] = true; unbarred[1] = true; forks++ }
    :: break
    od
}

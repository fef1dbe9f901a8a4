/* Two ephemerons in a chain: the value of the first is the key of the second. Two workers trace,
 * while a thread reads the ephemerons, and so may keep a key at any moment until marking closes.
 *
 * Mirrors ephemeron_trace, ephemerons_trace and marker_review_ephemerons (collect/marker.c),
 * ephemerons_await_key, queued_trace (concurrent/cycle.c), discovered_clear (collect/weak.c) and
 * riffle_ephemeron_value. marking.pml vouches for the gang and for the gate, so here a barrier
 * marks and queues in one step.
 *
 * Holds: a value is marked if its key is; an ephemeron is cleared just if its key is dead; and the
 * thread gets a value only together with its key, and never NULL for a key that lives.
 *
 * BROKEN_EARLY_BIT     a worker sets the key's bit itself, while others are tracing
 * BROKEN_BLIND_REVIEW  the review does not look at the key's mark again
 * BROKEN_ONE_REVIEW    marking closes without tracing what the review has revived
 * BROKEN_VALUE_ALONE   reading a value does not read the key first */

#define WORKERS 2

/* Ephemeron e has the key KEY(e) and the value KEY(e + 1). Objects 0 and 1 are the ephemerons. */
#define KEY(e) (2 + (e))
#define VALUE(e) (3 + (e))
#define ROOT 5 /* an object that may hold either key, or the last value */
#define BIT(object) (1 << (object))

/* Sets of objects. */
byte marked = BIT(0) | BIT(1) | BIT(ROOT), queued = BIT(0) | BIT(1) | BIT(ROOT);
byte pending, awaited, cleared;

bool job_open, closed;
byte inside;

#define is_marked(object) ((marked & BIT(object)) != 0)

inline mark(object) {
    queued = queued | (BIT(object) & ~marked);
    marked = marked | BIT(object)
}

inline object_trace(object) {
    if
    :: object < KEY(0) -> /* ephemeron_trace */
       if
       :: is_marked(KEY(object)) -> d_step { mark(VALUE(object)) }
       :: else ->
#ifdef BROKEN_EARLY_BIT
          awaited = awaited | BIT(KEY(object))
#else
          pending = pending | BIT(object)
#endif
       fi
    :: object == ROOT ->
       if
       :: d_step { mark(KEY(0)) }
       :: d_step { mark(KEY(1)) }
       :: d_step { mark(VALUE(1)) }
       :: true
       fi
    :: else ->
       if
       :: awaited & BIT(object) -> d_step { mark(object + 1) }
       :: else
       fi
    fi
}

active [WORKERS] proctype worker() {
    byte object;
end:
    do
    :: atomic {
           job_open && queued -> inside++;
           if
           :: queued & BIT(0) -> object = 0
           :: queued & BIT(1) -> object = 1
           :: queued & BIT(2) -> object = 2
           :: queued & BIT(3) -> object = 3
           :: queued & BIT(4) -> object = 4
           :: queued & BIT(5) -> object = 5
           fi;
           queued = queued & ~BIT(object)
       }
       object_trace(object);
       d_step { inside--; object = 0 }
    od
}

/* Sets `found` unless the load gives NULL. */
inline weak_load(object) {
    found = !(cleared & BIT(e));
    d_step {
        if
        :: found && !closed -> mark(object)
        :: else
        fi;
        found = found && is_marked(object)
    }
}

active proctype thread() {
    byte e;
    bool found = true;
    select (e : 0 .. 1);
#ifndef BROKEN_VALUE_ALONE
    weak_load(KEY(e));
#endif
    if
    :: found -> weak_load(VALUE(e))
    :: else
    fi;
    closed;
    assert(found == is_marked(KEY(e)))
}

inline review(e) {
    if
    :: pending & BIT(e) ->
       if
#ifndef BROKEN_BLIND_REVIEW
       :: is_marked(KEY(e)) -> d_step { mark(VALUE(e)) }
#endif
       :: else -> awaited = awaited | BIT(KEY(e))
       fi
    :: else
    fi
}

inline clear(e) {
    assert(!is_marked(KEY(e)) || is_marked(VALUE(e)));
    cleared = cleared | ((awaited & BIT(KEY(e))) && !is_marked(KEY(e)) -> BIT(e) : 0);
    assert(is_marked(KEY(e)) == !(cleared & BIT(e)))
}

active proctype control() {
    do
    :: job_open = true;
       d_step { !queued && !inside -> job_open = false }
       if
       :: pending ->
          review(0);
          review(1);
          pending = 0;
#ifdef BROKEN_ONE_REVIEW
          closed = true;
          break
#endif
       :: else ->
          if
          :: d_step { !queued -> closed = true } break
          :: queued
          fi
       fi
    od;
    atomic { clear(0); clear(1) }
}

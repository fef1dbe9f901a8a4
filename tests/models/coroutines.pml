/* Marking a coroutine's frame, over several young cycles. Two threads resume and suspend the
 * coroutine, and move an object between its frame and their stacks. The object is allocated at any
 * moment.
 *
 * Mirrors riffle_coroutine_enter_ (api/coroutines.c); coroutines_note_run and coroutines_capture
 * (roots/coroutines.c); coroutines_follow (threads/capture.c); and the call of note_coroutines in
 * stack_catch_up. The pass that pins has the same three readers.
 *
 * Holds: if anything holds the object when marking ends, it is marked or is not condemned.
 *
 * BROKEN_NO_SCAN       a thread resumes the coroutine without reading its frame
 * BROKEN_NO_FOLLOW     a stack's capture leaves out the frame that it is running
 * BROKEN_READ_EARLY    the collector reads the frame before every thread has answered
 * BROKEN_NO_NOTE       a frame that runs on through a handshake is not noted to have run
 * BROKEN_RESUME_UNSEEN nor is one that is resumed
 * BROKEN_OLD_TOO_SOON  young cycles skip a frame one cycle sooner */

#define THREADS 2
#define NOBODY THREADS
#define CYCLES 5

#ifdef BROKEN_OLD_TOO_SOON
#define CYCLES_UNTIL_OLD 2
#else
#define CYCLES_UNTIL_OLD 3
#endif

mtype = { OFF, ENTERING, ON, UNBORN, NEWBORN, YOUNG, AGED, OLD };

/* Each of these says whether it holds the object. */
bool in_frame, held[THREADS];

mtype age = UNBORN; /* a newborn object is not condemned until the next cycle */
bool marked;
byte runner = NOBODY;
byte cycle, ran_in;
mtype marking = OFF, sees[THREADS] = OFF;
bool asked[THREADS];

inline keep(holds_it) { marked = marked || (holds_it) }

inline coroutine_enter() {
    runner = _pid;
#ifndef BROKEN_RESUME_UNSEEN
    ran_in = cycle;
#endif
#ifndef BROKEN_NO_SCAN
    keep(in_frame && sees[_pid] != OFF);
#endif
}

/* Only the round that begins the pass makes a capture. */
inline round_answer() {
    asked[_pid] = false;
    sees[_pid] = marking;
    keep(marking == ON && held[_pid]);
#ifndef BROKEN_NO_FOLLOW
    keep(marking == ON && runner == _pid && in_frame);
#endif
#ifndef BROKEN_NO_NOTE
    ran_in = (marking == ON && runner == _pid -> cycle : ran_in);
#endif
}

active [THREADS] proctype thread() {
end:
    do
    :: d_step { runner == NOBODY -> coroutine_enter() }
    :: d_step { runner == _pid -> runner = NOBODY }
    :: d_step { runner == _pid -> in_frame = held[_pid] }
    :: d_step { runner == _pid -> held[_pid] = in_frame }
    :: d_step { runner == _pid -> in_frame = false }
    :: d_step { held[_pid] -> held[_pid] = false }
    :: d_step { age == UNBORN -> age = (marking == ON -> NEWBORN : YOUNG); held[_pid] = true }
    :: d_step { asked[_pid] -> round_answer() }
    od
}

inline round(state) {
    d_step { marking = state; asked[0] = true; asked[1] = true }
    !asked[0] && !asked[1]
}

inline coroutines_capture() { keep(in_frame && ran_in + CYCLES_UNTIL_OLD >= cycle) }

active proctype control() {
    do
    :: d_step { cycle < CYCLES -> cycle++; marked = false }
       round(ENTERING);
#ifdef BROKEN_READ_EARLY
       coroutines_capture();
       round(ON);
#else
       round(ON);
       coroutines_capture();
#endif
       d_step {
           assert(age != YOUNG && age != AGED || marked || !(in_frame || held[0] || held[1]));
           age = (age == AGED -> OLD : (age == YOUNG -> AGED : (age == NEWBORN -> YOUNG : age)));
           marking = OFF
       }
       round(OFF)
    :: cycle == CYCLES -> break
    od
}

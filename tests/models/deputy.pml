/* The deputy of deep stacks, over a pass that marks and a pass that pins. Each of two threads holds
 * one object in its stack alone. It answers by reading its stack, or by copying its words to the
 * deputy. The deputy may be dormant, and may be read while answers still come in.
 *
 * Mirrors deputy_stand_in (threads/deputy.c), round_answer (threads/safepoint.c), and stack_claim
 * and stacks_step (threads/stack.c).
 *
 * Holds: when a pass ends, each thread's object has been visited in it.
 *
 * BROKEN_NO_LOCK        two threads copy their words at once
 * BROKEN_NOT_BEHIND     new words do not make the deputy due again
 * BROKEN_STAYS_DORMANT  nor do they wake it for a young pass
 * BROKEN_FULL           a thread that finds no room does not read its stack either */

byte pass, answers;
bool young, visited[2];

bool locked, dormant; /* the deputy's */
byte read_in, count, capacity, words[2];

inline lock() { atomic { !locked -> locked = true } }
inline unlock() { locked = false }

inline deputy_read() {
    lock();
    if
    :: read_in != pass && !(dormant && young) ->
       read_in = pass;
       do
       :: count > 0 -> count--; visited[words[count]] = true
       :: else -> break
       od
    :: else
    fi;
    unlock()
}

proctype thread(byte own) {
    byte answered, at;
    bool fits;
end:
    do
    :: pass != answered ->
       answered = pass;
       if
       :: fits = false /* its stack is shallow */
       ::
#ifndef BROKEN_NO_LOCK
          lock();
#endif
          at = count;
          fits = at < capacity;
          if
          :: fits ->
#ifndef BROKEN_NOT_BEHIND
             read_in = 0;
#endif
#ifndef BROKEN_STAYS_DORMANT
             dormant = false;
#endif
             words[at] = own;
             count = at + 1
          :: else
          fi;
#ifdef BROKEN_FULL
          fits = true;
#endif
#ifndef BROKEN_NO_LOCK
          unlock()
#endif
       fi;
       visited[own] = visited[own] || !fits;
       answers++
    od
}

init {
    atomic {
        select (capacity : 0 .. 2);
        if :: young = true :: true fi;
        if :: dormant = true :: true fi;
        run thread(0);
        run thread(1)
    }
    do
    :: pass < 2 ->
       d_step { visited[0] = false; visited[1] = false; answers = 0; pass++ }
       if :: deputy_read() :: true fi;
       answers == 2;
       deputy_read();
       assert(visited[0] && visited[1])
    :: else -> break
    od
}

/* The buffer that a thread leaves when it detaches, for the next that attaches. Two threads attach,
 * allocate and detach, while the collector asks for handshakes in which buffers are retired.
 *
 * Mirrors world_dismiss, world_lend_buffers and world_ask (threads/world.c). Each step that holds
 * the world's lock is one step here.
 *
 * Holds: no two threads have one buffer, and none that was taken before a handshake is in use, or
 * on offer, after it.
 *
 * BROKEN_KEPT         a request does not retire the buffer that has been left
 * BROKEN_ASKED_LEAVES a thread leaves its buffer although it has been asked to retire it
 * BROKEN_STILL_THERE  a buffer stays on offer after a thread has taken it */

#define NONE 0
#define ROUNDS 2

mtype = { DETACHED, RUNNING, ASKED };

/* A buffer is known by its first owner, and by the number of requests made before it was taken. */
#define BUFFER(owner) (1 + (owner) + 2 * requests)
#define IS_OLD(buffer) (buffer != NONE && buffer < BUFFER(0))

mtype state[2] = DETACHED;
byte requests, left, own[2];
bool has_taken[2];

active [2] proctype thread() {
end:
    do
    :: d_step { state[_pid] == DETACHED -> state[_pid] = RUNNING }
    :: d_step { state[_pid] == RUNNING && own[_pid] == NONE && left != NONE ->
           own[_pid] = left;
#ifndef BROKEN_STILL_THERE
           left = NONE;
#endif
           assert(own[0] != own[1])
       }
    :: d_step { state[_pid] == RUNNING && own[_pid] == NONE && !has_taken[_pid] ->
           own[_pid] = BUFFER(_pid);
           has_taken[_pid] = true
       }
    :: state[_pid] == ASKED -> own[_pid] = NONE; state[_pid] = RUNNING
    :: d_step { state[_pid] != DETACHED ->
#ifdef BROKEN_ASKED_LEAVES
           left = (left == NONE -> own[_pid] : left);
#else
           left = (left == NONE && state[_pid] != ASKED -> own[_pid] : left);
#endif
           own[_pid] = NONE;
           state[_pid] = DETACHED
       }
    od
}

active proctype control() {
    do
    :: requests < ROUNDS ->
       d_step {
#ifndef BROKEN_KEPT
           left = NONE;
#endif
           requests++;
           has_taken[0] = false;
           has_taken[1] = false;
           state[0] = (state[0] == RUNNING -> ASKED : state[0]);
           state[1] = (state[1] == RUNNING -> ASKED : state[1])
       }
       state[0] != ASKED && state[1] != ASKED;
       assert(!IS_OLD(left) && !IS_OLD(own[0]) && !IS_OLD(own[1]))
    :: else -> break
    od
}

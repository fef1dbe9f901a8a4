/* The visitors: those threads of the program that have attached to some heap, and have not ended.
 *
 * `exit` destroys a riffle::heap that has static storage, and stops no thread first. A visitor may
 * be using the heap, or be about to attach again. So the heap is then left as it is. */
#ifndef API_VISITORS_H
#define API_VISITORS_H

#include <stdbool.h>

/* The thread key that counting needs. It exists while there is a heap. Gives 0 or an errno value.
 */
int visitors_key_create(void);
void visitors_key_delete(void);

/* For a riffle::heap. */
void visitors_note_new_heap(void);

/* As a thread attaches. */
void visitors_add_caller(void);

/* For a thread that runs destructors, and so ends with its heap. */
void visitors_exempt_caller(void);

/* Whether the process is exiting, and some thread that may use a heap will not have ended. */
bool visitors_outlive_caller(void);

/* In the child of a fork. */
void visitors_forget_others(void);

#endif

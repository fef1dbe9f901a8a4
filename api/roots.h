/* The thread key by which a thread that ends loses the roots in its thread-local storage. */
#ifndef API_ROOTS_H
#define API_ROOTS_H

/* It exists while there is a heap. Gives 0 or an errno value. */
int root_key_create(void);
void root_key_delete(void);

#endif

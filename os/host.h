/* What Linux and its C libraries tell about the process, beyond POSIX. */
#ifndef OS_HOST_H
#define OS_HOST_H

#include "os/util.h"

/* The last part of the path that the program was started by. */
const char *host_name(void);

/* Up to a NULL. It may itself be NULL. */
char **host_environment(void);

/* Whether it has rights that its user lacks, as with setuid. Then it must not trust its
 * environment. */
bool host_is_privileged(void);

/* Passes on the list of its mappings, in the text form that pprof reads, a piece at a time. */
void host_read_mappings(void (*take)(void *argument, const char *text, size_t length),
                        void *argument);

/* The calling thread's local storage, of the `index`th loaded file that has any. False if there are
 * no more. */
bool host_find_thread_storage(size_t index, struct range *storage);

/* The descriptor that a path stands for, or -1. That is the number in /dev/fd/3 and the like, or
 * stdout or stderr, if the path names one or leads to the same file. */
int host_descriptor_at(const char *path);

/* The bytes that a block from malloc takes. */
size_t host_block_size(void *block);

/* Asks the process's malloc to give its free pages back, if it is one that can be asked. */
void host_trim_malloc(void);

#endif

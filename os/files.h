/* Reading the small text files of /proc and /sys. Not through stdio, since a thread that holds its
 * locks may be waiting for the collector. */
#ifndef OS_FILES_H
#define OS_FILES_H

#include <stddef.h>

/* Reads as much of the file as fits, as a string. Leaves "" if it fails. */
void file_read(const char *folder, const char *name, char *text, size_t size);

/* The number that follows `key` on the first line that starts with it. A key of "" gives the
 * file's first number. Gives 0 for a missing file or line, "max", -1 or anything else. */
size_t file_number(const char *folder, const char *name, const char *key);

/* The number after the first blank of a file, or 0. */
size_t file_second_number(const char *folder, const char *name);

#endif

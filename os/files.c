#include "os/files.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "os/cancelling.h"

/* The lines that Riffle looks for come well within this much of their files. */
#define TEXT_SIZE 4096

void file_read(const char *folder, const char *name, char *text, size_t size) {
    TASK_DEFER_CANCELLING();
    char path[PATH_MAX];
    int fd = snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path
                 ? open(path, O_RDONLY | O_CLOEXEC)
                 : -1;
    ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);
    text[length < 0 ? 0 : length] = '\0';
    if (fd >= 0) {
        close(fd);
    }
}

static size_t text_number(const char *text) {
    long long number = text ? strtoll(text, NULL, 10) : 0;
    return number > 0 ? (size_t)number : 0;
}

size_t file_number(const char *folder, const char *name, const char *key) {
    char text[TEXT_SIZE];
    file_read(folder, name, text, sizeof text);
    const char *found = strstr(text, key);
    while (found && found != text && found[-1] != '\n') {
        found = strstr(found + 1, key);
    }
    return found ? text_number(found + strlen(key)) : 0;
}

size_t file_second_number(const char *folder, const char *name) {
    char text[64];
    file_read(folder, name, text, sizeof text);
    return text_number(strchr(text, ' '));
}

#include "containers/strings.h"

#include <riffle/containers.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *bytes_duplicate(struct thread *thread, const char *bytes, size_t size, bool terminated) {
    THREAD_GUARD(thread);
    char *copy = riffle_new_raw_bytes(size + terminated);
    if (!copy) {
        return NULL;
    }
    for (size_t done = 0; done < size; done += POLLED_BYTES) {
        memcpy(copy + done, bytes + done, size_min(size - done, POLLED_BYTES));
        thread_poll(thread);
    }
    if (terminated) {
        copy[size] = '\0';
    }
    riffle_keep_alive(bytes);
    return copy;
}

char *riffle_strdup(const char *text) {
    THREAD_ENTER(thread, "allocate");
    return is_given(text) ? bytes_duplicate(thread, text, strlen(text), true) : NULL;
}

char *riffle_strndup(const char *text, size_t n) {
    THREAD_ENTER(thread, "allocate");
    return !n || is_given(text) ? bytes_duplicate(thread, text, n ? strnlen(text, n) : 0, true)
                                : NULL;
}

/* The text is complete before the first safepoint, at which a precise thread's arguments may move.
 */
char *riffle_vasprintf(const char *format, va_list arguments) {
    THREAD_ENTER(thread, "allocate");
    char *text = NULL;
    int length = is_given(format) ? vasprintf(&text, format, arguments) : -1;
    if (length < 0) {
        return NULL;
    }
    char *copy = bytes_duplicate(thread, text, (size_t)length, true);
    free(text);
    return copy;
}

char *riffle_asprintf(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = riffle_vasprintf(format, arguments);
    va_end(arguments);
    return text;
}

#include "text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

char *text_new(const char *bytes, size_t length) {
    char *text = riffle_new_raw_bytes(length);
    return text ? memcpy(text, bytes, length) : NULL;
}

bool word_is(const char *bytes, size_t length, const char *word) {
    return length == strlen(word) && strncasecmp(bytes, word, length) == 0;
}

bool text_is(const char *text, const char *word) {
    return word_is(text, riffle_length(text), word);
}

bool integer_parse(const char *bytes, size_t length, long long *value) {
    bool negative = length > 0 && bytes[0] == '-';
    size_t first = negative ? 1 : 0;
    if (first == length || (bytes[first] == '0' && length > 1)) {
        return false;
    }
    *value = 0;
    for (size_t i = first; i < length; i++) {
        int digit = bytes[i] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, negative ? -digit : digit, value)) {
            return false;
        }
    }
    return true;
}

/* `*cursor` is just past a backslash, and before `end`. */
static char escape_decode(char **cursor, const char *end) {
    static const char letters[] = "nrtba";
    char letter = *(*cursor)++;
    const char *next = *cursor;
    if (letter == 'x' && end - next >= 2 && isxdigit((unsigned char)next[0]) &&
        isxdigit((unsigned char)next[1])) {
        *cursor += 2;
        return (char)strtol((char[]){next[0], next[1], '\0'}, NULL, 16);
    }
    const char *known = memchr(letters, letter, sizeof letters - 1);
    return (char)(known ? "\n\r\t\b\a"[known - letters] : letter);
}

ptrdiff_t word_decode(char **cursor, const char *end) {
    char *word = *cursor;
    ptrdiff_t length = 0;
    char quote = '\0';
    while (*cursor < end && (quote || !isspace((unsigned char)**cursor))) {
        char byte = *(*cursor)++;
        if (quote && byte == quote) {
            return *cursor == end || isspace((unsigned char)**cursor) ? length : -1;
        }
        if (!quote && (byte == '"' || byte == '\'')) {
            quote = byte;
        } else if (quote && byte == '\\' && *cursor < end && (quote == '"' || **cursor == '\'')) {
            word[length++] = escape_decode(cursor, end);
        } else {
            word[length++] = byte;
        }
    }
    return quote ? -1 : length;
}

/* Keys, values and arguments are texts: byte arrays in the heap, with no terminator, whose size is
 * their riffle_length. A text never changes, so any number of threads may share it. */
#ifndef KV_TEXT_H
#define KV_TEXT_H

#include <riffle.h>

typedef RIFFLE_REF(char) text_ref;

/* NULL if the heap is full. */
char *text_new(const char *bytes, size_t length);

/* Whether the bytes or the text are `word`, in any letter case. */
bool word_is(const char *bytes, size_t length, const char *word);
bool text_is(const char *text, const char *word);

/* Takes what Redis takes: 64 bits in decimal, with no spaces, plus sign or leading zeros. */
bool integer_parse(const char *bytes, size_t length, long long *value);

/* Decodes the word that starts at `*cursor` over its own bytes, with Redis's quotes and escapes,
 * and moves the cursor past it. Gives its length, or -1 if its quotes are unbalanced. */
ptrdiff_t word_decode(char **cursor, const char *end);

#endif

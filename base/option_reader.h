/* Works out a heap's settings: the defaults, then the program's string, then the environment. */
#ifndef BASE_OPTION_READER_H
#define BASE_OPTION_READER_H

#include "base/options.h"

/* `text` may be NULL. On success every option has a value, and they agree with each other. */
bool options_read(struct options *options, const char *text, struct machine machine,
                  riffle_error *error);

/* Halves max_heap. Gives false, and changes nothing, if the other options leave no room for it. */
bool options_halve_heap(struct options *options);

#endif

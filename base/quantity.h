/* Sizes, times, counts and switches, to and from text as people type them. */
#ifndef BASE_QUANTITY_H
#define BASE_QUANTITY_H

#include "os/util.h"

/* Each takes trimmed text in any letter case, and gives false if it is malformed. A value too
 * large to hold becomes UINT64_MAX. The locale plays no part. */

/* Units are powers of 1024. "60%" is that share of `whole`, and malformed if `whole` is 0. */
bool quantity_parse_size(const char *text, size_t whole, uint64_t *bytes);

/* Needs a unit, unless it is 0. */
bool quantity_parse_time(const char *text, uint64_t *nanoseconds);
bool quantity_parse_percent(const char *text, uint64_t *percent);
bool quantity_parse_count(const char *text, uint64_t *count);
bool quantity_parse_switch(const char *text, uint64_t *on);

/* Text that parses back to the same value. */
struct quantity_text {
    char text[32];
};
struct quantity_text quantity_size_text(uint64_t bytes);
struct quantity_text quantity_time_text(uint64_t nanoseconds);

#endif

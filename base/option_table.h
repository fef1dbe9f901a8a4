/* The one table of options. It drives parsing, ranges, defaults, the help text and the reference
 * page. */
#ifndef BASE_OPTION_TABLE_H
#define BASE_OPTION_TABLE_H

#include "base/options.h"

enum option_kind {
    OPTION_HEAP_SIZE, /* a size, or a share of the memory limit */
    OPTION_SIZE,      /* a power of two */
    OPTION_TIME,
    OPTION_COUNT,
    OPTION_PERCENT,
    OPTION_SWITCH,
    OPTION_CHOICE,
    OPTION_SIGNAL,
    OPTION_TARGET, /* where output goes */
    OPTION_NAME,
    OPTION_PREFIX
};

struct option {
    const char *name;
    enum option_kind kind;
    size_t offset; /* in struct options */
    uint64_t min, max;
    const char *const *choices; /* up to a NULL */
    const char *preset;         /* the default, as text to parse; NULL where it is worked out */
    const char *worked_out;     /* how, in words */
    const char *meaning;
};

/* Up to a NULL name. */
extern const struct option option_table[];

/* Fills in the defaults that depend on the machine or on other options. */
void option_table_work_out(struct options *options);
size_t option_default_region_size(size_t max_heap);

static inline bool option_has_flag(const struct option *option) {
    return option->kind != OPTION_NAME && option->kind != OPTION_PREFIX;
}

struct option_text {
    char text[256];
};

/* The environment flag of an option, its legal values in words, and its value in force. */
struct option_text option_flag(const struct option *option, const char *prefix);
struct option_text option_allowed(const struct option *option);
struct option_text option_value(const struct option *option, const struct options *options);

/* Sets an option from trimmed text. Gives false, and changes nothing, if that is not allowed. */
bool option_set(const struct option *option, struct options *options, const char *text);

/* Every flag with its value in force, on stderr. */
void option_table_print_help(const struct options *options);

#endif

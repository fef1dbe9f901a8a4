#include "base/option_reader.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/option_table.h"
#include "base/quantity.h"
#include "base/report.h"

#define BLANKS " \t\r\n\v\f"
#define MAX_NAME 64
#define MIN_REGIONS 8

/* Room for any legal value. A longer one is cut, and then refused for its length. */
struct word {
    char text[PATH_MAX + 2];
};

/* Drops the blanks, and a pair of quotes, around a name or a value. */
static void word_trim(struct word *word, const char *text, size_t length) {
    for (; length && strchr(BLANKS, *text); length--) {
        text++;
    }
    while (length && strchr(BLANKS, text[length - 1])) {
        length--;
    }
    if (length >= 2 && strchr("\"'", *text) && text[length - 1] == *text) {
        text++;
        length -= 2;
    }
    length = size_min(length, sizeof word->text - 1);
    memcpy(word->text, text, length);
    word->text[length] = '\0';
}

static bool letters_match(char typed, char real) {
    return typed == real || (typed == '-' && real == '_') ||
           (typed >= 'A' && typed <= 'Z' && typed - 'A' + 'a' == real);
}

/* The fewest insertions, deletions and changes that turn what was typed into a real name. */
static size_t name_distance(const char *typed, const char *real) {
    size_t row[MAX_NAME];
    size_t length = strlen(real);
    for (size_t j = 0; j <= length; j++) {
        row[j] = j;
    }
    for (; *typed; typed++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t changed = diagonal + !letters_match(*typed, real[j - 1]);
            diagonal = row[j];
            row[j] = size_min(changed, size_min(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

static const struct option *option_nearest(const char *typed, size_t *distance) {
    const struct option *nearest = option_table;
    *distance = SIZE_MAX;
    for (const struct option *option = option_table; option->name; option++) {
        size_t candidate = name_distance(typed, option->name);
        if (candidate < *distance) {
            *distance = candidate;
            nearest = option;
        }
    }
    return nearest;
}

static bool option_take(const struct option *option, struct options *options, const char *named,
                        const char *value, riffle_error *error) {
    bool unset = !*value && option->kind != OPTION_PREFIX;
    return unset || option_set(option, options, value) ||
           report_error(error, "%s=%.200s is not allowed: %s takes %s", named, value, option->name,
                        option_allowed(option).text);
}

static bool item_read(struct options *options, const char *item, size_t length,
                      riffle_error *error) {
    const char *equals = memchr(item, '=', length);
    struct word word;
    word_trim(&word, item, equals ? (size_t)(equals - item) : length);
    if (!*word.text && !equals) {
        return true;
    }
    size_t distance = 0;
    const struct option *option = option_nearest(word.text, &distance);
    if (distance > 0) {
        return report_error(error, "unknown option \"%.100s\"; the nearest is %s", word.text,
                            option->name);
    }
    if (!equals) {
        return option->kind == OPTION_SWITCH
                   ? option_set(option, options, "on")
                   : report_error(error, "%s has no value: write %s=..., which takes %s",
                                  option->name, option->name, option_allowed(option).text);
    }
    word_trim(&word, equals + 1, length - (size_t)(equals + 1 - item));
    return option_take(option, options, option->name, word.text, error);
}

static bool string_read(struct options *options, const char *text, riffle_error *error) {
    while (*text) {
        size_t length = strcspn(text, ",");
        if (!item_read(options, text, length, error)) {
            return false;
        }
        text += length + (text[length] == ',');
    }
    return true;
}

/* Under a library's own prefix most variables are that library's, so only a near miss counts. */
static void environment_warn_of_unknown(const char *prefix) {
    size_t tolerated = strcmp(prefix, "RIFFLE") == 0 ? SIZE_MAX : 2;
    size_t skip = strlen(prefix);
    for (char **entry = environ; entry && *entry; entry++) {
        if (strncmp(*entry, prefix, skip) != 0 || (*entry)[skip] != '_') {
            continue;
        }
        struct word name;
        word_trim(&name, *entry, strcspn(*entry, "="));
        size_t distance = 0;
        const struct option *nearest = option_nearest(name.text + skip + 1, &distance);
        struct option_text flag = option_flag(nearest, prefix);
        if (nearest->kind == OPTION_PREFIX && distance == 0) {
            report_warning("%s is ignored: only the program sets env_prefix", name.text);
        } else if (strcmp(name.text, flag.text) != 0 && distance <= tolerated) {
            report_warning("unknown flag %.100s is ignored; the nearest is %s", name.text,
                           flag.text);
        }
    }
}

static bool environment_read(struct options *options, riffle_error *error) {
    if (!*options->env_prefix || getauxval(AT_SECURE)) {
        return true;
    }
    environment_warn_of_unknown(options->env_prefix);
    for (const struct option *option = option_table; option->name; option++) {
        struct option_text flag = option_flag(option, options->env_prefix);
        const char *raw = option->kind == OPTION_PREFIX ? NULL : secure_getenv(flag.text);
        if (raw) {
            struct word value;
            word_trim(&value, raw, strlen(raw));
            if (!option_take(option, options, flag.text, value.text, error)) {
                return false;
            }
        }
    }
    return true;
}

static size_t default_region_size(size_t max_heap) {
    size_t size = size_max(size_clamp(max_heap / 32, 64 * KB, 512 * KB), max_heap / (64 * KB));
    return (size_t)1 << floor_log2(size);
}

static void defaults_work_out(struct options *options) {
    options->max_heap_given = options->max_heap != 0;
    if (!options->max_heap_given) {
        size_t share = align_down(options->machine.memory / 4 * 3, MB);
        options->max_heap =
            size_max(size_clamp(share, MIN_HEAP_SIZE, 2048 * GB), options->min_heap);
    }
    if (!options->soft_max_heap) {
        options->soft_max_heap = options->max_heap;
    }
    options->soft_max_heap =
        size_clamp(options->soft_max_heap, options->min_heap, options->max_heap);
    if (options->poison) {
        options->mode = MODE_SATB;
        options->heuristics = HEURISTICS_AGGRESSIVE;
    }
    if (!options->region_size) {
        /* Under poison, every cycle leaves a region behind. */
        options->region_size = options->poison ? 64 * KB : default_region_size(options->max_heap);
    }
    if (!options->profile_interval && *options->profile) {
        options->profile_interval = MB;
    }
    if (!options->workers) {
        options->workers = size_clamp(options->machine.cpus, 1, 64);
    }
    options->concurrent_workers_given = options->concurrent_workers != 0;
    if (!options->concurrent_workers) {
        options->concurrent_workers = size_max(options->workers / 4, 1);
    }
}

static bool options_agree(const struct options *options, riffle_error *error) {
    struct quantity_text max_heap = quantity_size_text(options->max_heap);
    if (options->min_heap > options->max_heap) {
        return report_error(error, "min_heap=%s is not allowed: it may be at most max_heap, %s",
                            quantity_size_text(options->min_heap).text, max_heap.text);
    }
    if (options->region_size * MIN_REGIONS > options->max_heap) {
        return report_error(
            error, "region_size=%s is not allowed: max_heap, %s, must hold %d regions",
            quantity_size_text(options->region_size).text, max_heap.text, MIN_REGIONS);
    }
    return true;
}

bool options_read(struct options *options, const char *text, struct machine machine,
                  riffle_error *error) {
    *options = (struct options){.machine = machine};
    for (const struct option *option = option_table; option->name; option++) {
        CHECK(!option->preset || option_set(option, options, option->preset),
              "the default of %s should be allowed", option->name);
    }
    if (!string_read(options, text ? text : "", error) || !environment_read(options, error)) {
        return false;
    }
    defaults_work_out(options);
    return options_agree(options, error);
}

bool options_halve_heap(struct options *options) {
    size_t half = align_down(options->max_heap / 2, MB);
    size_t region_size = size_min(options->region_size, default_region_size(size_max(half, MB)));
    if (half < size_max(MIN_HEAP_SIZE, options->min_heap)) {
        return false;
    }
    options->max_heap = half;
    options->soft_max_heap = size_min(options->soft_max_heap, half);
    options->region_size = region_size;
    return true;
}

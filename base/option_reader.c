#include "base/option_reader.h"

#include <ctype.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/option_table.h"
#include "base/quantity.h"
#include "base/report.h"
#include "os/host.h"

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
    return tolower((unsigned char)typed) == real || (typed == '-' && real == '_');
}

/* The fewest insertions, deletions and changes that turn what was typed into a real name. */
static size_t name_distance(const char *typed, const char *real) {
    size_t row[2 * MAX_NAME] = {0};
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

static const struct option *option_nearest(const char *typed, bool flags_only, size_t *distance) {
    const struct option *nearest = option_table;
    *distance = SIZE_MAX;
    for (const struct option *option = option_table; option->name; option++) {
        size_t candidate = name_distance(typed, option->name);
        if (candidate < *distance && (option_has_flag(option) || !flags_only)) {
            *distance = candidate;
            nearest = option;
        }
    }
    return nearest;
}

/* A bare word, such as "debug" or "2", is seldom meant as the name of a file. */
static void target_warn_of_word(const char *named, const char *target) {
    if (*target && !strpbrk(target, "/.%") && strcmp(target, "stderr") != 0 &&
        strcmp(target, "stdout") != 0) {
        report_warning("%s=%.100s writes to a file of that name; if that is meant, say ./%.100s, "
                       "and if not, say stderr, stdout or off",
                       named, target, target);
    }
}

static bool option_take(const struct option *option, struct options *options, const char *named,
                        const char *value, riffle_error *error) {
    if (!*value && option->kind != OPTION_PREFIX) {
        return true;
    }
    if (!option_set(option, options, value)) {
        return report_error(error, "%s=%.200s is not allowed: %s takes %s", named, value,
                            option->name, option_allowed(option).text);
    }
    if (option->kind == OPTION_TARGET) {
        target_warn_of_word(named, (const char *)options + option->offset);
    }
    return true;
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
    const struct option *option = option_nearest(word.text, false, &distance);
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

/* Whether a variable, whose name is not exactly a flag's, was probably meant as `flag`. Under a
 * library's own prefix most variables are that library's, so only a near miss counts. */
static bool variable_is_meant_as(const char *name, const char *prefix, const char *flag) {
    char real[2 * MAX_NAME] = "";
    for (size_t i = 0; flag[i]; i++) {
        real[i] = (char)tolower((unsigned char)flag[i]);
    }
    if (strcmp(prefix, "RIFFLE") == 0) {
        return strncmp(name, "RIFFLE_", 7) == 0 || name_distance(name, real) <= 2;
    }
    return strncasecmp(name, prefix, strlen(prefix)) == 0 && name_distance(name, real) <= 2;
}

static void variable_warn_if_ignored(const char *entry, const char *prefix) {
    int length = (int)size_min(strcspn(entry, "="), 100);
    struct word name;
    word_trim(&name, entry, (size_t)length);
    const char *typed = name.text + strnlen(name.text, strlen(prefix) + 1);
    size_t distance = 0;
    struct option_text flag = option_flag(option_nearest(typed, true, &distance), prefix);
    if (strlen(flag.text) == (size_t)length && strcmp(name.text, flag.text) == 0) {
        return;
    }
    const struct option *option = option_nearest(typed, false, &distance);
    if (!option_has_flag(option) && strcmp(name.text, option_flag(option, "RIFFLE").text) == 0 &&
        strcmp(prefix, "RIFFLE") == 0) {
        report_warning("%s is ignored: only the program sets %s", name.text, option->name);
    } else if (variable_is_meant_as(name.text, prefix, flag.text)) {
        const char *quote = strlen(name.text) == (size_t)length ? "" : "\"";
        report_warning("unknown flag %s%.*s%s is ignored; the nearest is %s", quote, length, entry,
                       quote, flag.text);
    }
}

static bool environment_read(struct options *options, riffle_error *error) {
    if (!*options->env_prefix || host_is_privileged()) {
        return true;
    }
    for (char **entry = host_environment(); entry && *entry; entry++) {
        variable_warn_if_ignored(*entry, options->env_prefix);
    }
    for (const struct option *option = option_table; option->name; option++) {
        struct option_text flag = option_flag(option, options->env_prefix);
        const char *raw = option_has_flag(option) ? getenv(flag.text) : NULL;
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

static bool options_fill(struct options *options, const char *text, riffle_error *error) {
    for (const struct option *option = option_table; option->name; option++) {
        CHECK(!option->preset || option_set(option, options, option->preset),
              "the default of %s should be allowed", option->name);
    }
    if (!string_read(options, text ? text : "", error) || !environment_read(options, error)) {
        return false;
    }
    if (options->log_level != LEVEL_INFO && !*options->log) {
        report_warning("log_level has no effect, since log is off");
    }
    option_table_work_out(options);
    return options_agree(options, error);
}

/* In the C locale, for this thread only: in a Turkish one, "I" is not the capital of "i". libc has
 * that locale built in, so asking for it cannot fail. */
bool options_read(struct options *options, const char *text, struct machine machine,
                  riffle_error *error) {
    *options = (struct options){.machine = machine};
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    locale_t before = uselocale(plain);
    bool filled = options_fill(options, text, error);
    uselocale(before);
    freelocale(plain);
    return filled;
}

bool options_halve_heap(struct options *options) {
    size_t half = align_down(options->max_heap / 2, MB);
    size_t region_size =
        size_min(options->region_size, option_default_region_size(size_max(half, MB)));
    if (half < size_max(MIN_HEAP_SIZE, options->min_heap)) {
        return false;
    }
    options->max_heap = half;
    options->soft_max_heap = size_min(options->soft_max_heap, half);
    options->region_size = region_size;
    return true;
}

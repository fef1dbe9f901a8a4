/* The values of options as text, in both directions, by their kinds. */
#include "base/option_table.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/quantity.h"
#include "os/signals.h"

/* ASCII only: the host's locale must not change a flag's name. */
static void text_upper(char *text) {
    for (; *text; text++) {
        if (*text >= 'a' && *text <= 'z') {
            *text = (char)(*text - 'a' + 'A');
        }
    }
}

struct option_text option_flag(const struct option *option, const char *prefix) {
    struct option_text flag;
    (void)snprintf(flag.text, sizeof flag.text, "%s%s%s", prefix, *prefix ? "_" : "", option->name);
    text_upper(flag.text);
    return flag;
}

struct option_text option_allowed(const struct option *option) {
    struct option_text result = {""};
    char *text = result.text;
    size_t size = sizeof result.text;
    switch (option->kind) {
    case OPTION_HEAP_SIZE:
    case OPTION_SIZE:
        (void)snprintf(text, size, "a %s from %s to %s%s",
                       option->kind == OPTION_SIZE ? "size that is a power of two" : "size",
                       quantity_size_text(option->min).text, quantity_size_text(option->max).text,
                       option->kind == OPTION_SIZE
                           ? ""
                           : " such as 512m or 1.5g, or a share of the memory limit such as 60%");
        break;
    case OPTION_TIME:
        (void)snprintf(text, size, "a time up to %s with its unit, such as 250ms or 2s",
                       quantity_time_text(option->max).text);
        break;
    case OPTION_COUNT:
        (void)snprintf(text, size, "a whole number from %" PRIu64 " to %" PRIu64, option->min,
                       option->max);
        break;
    case OPTION_PERCENT:
        (void)snprintf(text, size, "a percentage from %" PRIu64 "%% to %" PRIu64 "%%", option->min,
                       option->max);
        break;
    case OPTION_SWITCH:
        return (struct option_text){"on or off (also 1/0, true/false, yes/no)"};
    case OPTION_CHOICE:
        for (const char *const *choice = option->choices; *choice; choice++) {
            const char *joint = choice[1] ? ", " : " or ";
            size_t length = strlen(text);
            (void)snprintf(text + length, size - length, "%s%s", length ? joint : "", *choice);
        }
        break;
    case OPTION_SIGNAL:
        return (struct option_text){
            "auto, or the name or number of SIGURG, SIGUSR1, SIGUSR2, SIGPWR, SIGWINCH, SIGVTALRM, "
            "SIGPROF, SIGXCPU, SIGIO or a real-time signal such as SIGRTMIN+3"};
    case OPTION_TARGET:
        return (struct option_text){
            "stderr (or on), stdout, off, or a path in which %p is the process id"};
    case OPTION_NAME:
    case OPTION_PREFIX:
        return (struct option_text){"up to 63 letters, digits and underscores, or none"};
    }
    return result;
}

struct option_text option_value(const struct option *option, const struct options *options) {
    const void *field = (const char *)options + option->offset;
    struct option_text result;
    size_t size = sizeof result.text;
    if (option->kind == OPTION_TARGET || !option_has_flag(option)) {
        const char *text = field;
        const char *nothing = option->kind == OPTION_TARGET ? "off" : "none";
        (void)snprintf(result.text, size, "%.250s", *text ? text : nothing);
        return result;
    }
    uint64_t value = *(const uint64_t *)field;
    if (option->kind == OPTION_CHOICE) {
        (void)snprintf(result.text, size, "%s", option->choices[value]);
    } else if (option->kind == OPTION_SWITCH) {
        (void)snprintf(result.text, size, "%s", value ? "on" : "off");
    } else if (option->kind == OPTION_SIGNAL && !value) {
        (void)snprintf(result.text, size, "auto");
    } else if (option->kind == OPTION_COUNT || option->kind == OPTION_SIGNAL) {
        (void)snprintf(result.text, size, "%" PRIu64, value);
    } else if (option->kind == OPTION_PERCENT) {
        (void)snprintf(result.text, size, "%" PRIu64 "%%", value);
    } else if (option->kind == OPTION_TIME) {
        (void)snprintf(result.text, size, "%s", quantity_time_text(value).text);
    } else {
        (void)snprintf(result.text, size, "%s", quantity_size_text(value).text);
    }
    return result;
}

static bool target_set(char target[PATH_MAX], const char *text) {
    uint64_t on = 0;
    if (quantity_parse_switch(text, &on) || strcasecmp(text, "none") == 0) {
        text = on ? "stderr" : "";
    } else if (strcasecmp(text, "stderr") == 0) {
        text = "stderr";
    } else if (strcasecmp(text, "stdout") == 0) {
        text = "stdout";
    }
    return strlen(text) < PATH_MAX && snprintf(target, PATH_MAX, "%s", text) >= 0;
}

static bool name_set(char name[NAME_SIZE], const char *text) {
    size_t length = strcasecmp(text, "none") == 0 ? 0 : strlen(text);
    for (size_t i = 0; i < length; i++) {
        if (!isalnum((unsigned char)text[i]) && text[i] != '_') {
            return false;
        }
    }
    return length < NAME_SIZE && snprintf(name, NAME_SIZE, "%.*s", (int)length, text) >= 0;
}

static bool prefix_set(char prefix[NAME_SIZE], const char *text) {
    if (!name_set(prefix, text)) {
        return false;
    }
    size_t length = strlen(prefix);
    prefix[length - (length > 0 && prefix[length - 1] == '_')] = '\0';
    text_upper(prefix);
    return true;
}

static bool choice_parse(const char *const *choices, const char *text, uint64_t *index) {
    for (*index = 0; choices[*index]; ++*index) {
        if (strcasecmp(text, choices[*index]) == 0) {
            return true;
        }
    }
    return false;
}

bool option_set(const struct option *option, struct options *options, const char *text) {
    void *field = (char *)options + option->offset;
    uint64_t value = 0;
    bool parsed = false;
    switch (option->kind) {
    case OPTION_HEAP_SIZE:
        parsed = quantity_parse_size(text, options->machine.memory, &value);
        break;
    case OPTION_SIZE:
        parsed = quantity_parse_size(text, 0, &value) && (value & (value - 1)) == 0;
        break;
    case OPTION_TIME:
        parsed = quantity_parse_time(text, &value);
        break;
    case OPTION_COUNT:
        parsed = quantity_parse_count(text, &value);
        break;
    case OPTION_PERCENT:
        parsed = quantity_parse_percent(text, &value);
        break;
    case OPTION_SWITCH:
        parsed = quantity_parse_switch(text, &value);
        break;
    case OPTION_CHOICE:
        parsed = choice_parse(option->choices, text, &value);
        break;
    case OPTION_SIGNAL:
        value = (uint64_t)signal_parse(text);
        parsed = value || strcasecmp(text, "auto") == 0;
        break;
    case OPTION_TARGET:
        return target_set(field, text);
    case OPTION_NAME:
        return name_set(field, text);
    case OPTION_PREFIX:
        return prefix_set(field, text);
    }
    if (!parsed || value < option->min || (option->max && value > option->max)) {
        return false;
    }
    *(uint64_t *)field = value;
    return true;
}

void option_table_print_help(const struct options *options) {
    for (const struct option *option = option_table; option->name; option++) {
        const char *prefix = option_has_flag(option) ? options->env_prefix : "";
        (void)dprintf(STDERR_FILENO, "%s=%s\n    %s\n    Takes %s.\n",
                      *prefix ? option_flag(option, prefix).text : option->name,
                      option_value(option, options).text, option->meaning,
                      option_allowed(option).text);
    }
}

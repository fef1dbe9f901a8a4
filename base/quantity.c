#include "base/quantity.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "os/clock.h"

struct unit {
    const char *spellings; /* separated by spaces; the first is the one printed */
    uint64_t scale;
};

static const struct unit size_units[] = {
    {"t tb ti tib", KB *GB}, {"g gb gi gib", GB}, {"m mb mi mib", MB},
    {"k kb ki kib", KB},     {"b byte bytes", 1}, {NULL, 0},
};

static const struct unit time_units[] = {
    {"h hr hour hours", 3600 * SECOND},
    {"min m mins minute minutes", 60 * SECOND},
    {"s sec secs second seconds", SECOND},
    {"ms msec", MILLISECOND},
    {"us usec \xc2\xb5s", MICROSECOND},
    {"ns", 1},
    {NULL, 0},
};

static bool spelled_as(const char *text, const char *spellings) {
    while (*spellings) {
        size_t length = strcspn(spellings, " ");
        if (strlen(text) == length && strncasecmp(text, spellings, length) == 0) {
            return true;
        }
        spellings += length + (spellings[length] == ' ');
    }
    return false;
}

static uint64_t unit_scale(const struct unit *units, const char *text) {
    while (units->spellings && !spelled_as(text, units->spellings)) {
        units++;
    }
    return units->scale;
}

/* Gives what follows the number and any spaces, or NULL if there is no number. */
static const char *number_parse(const char *text, long double *number) {
    long double divisor = 1;
    bool fraction = false;
    bool digits = false;
    *number = 0;
    for (text += *text == '+';; text++) {
        if (*text >= '0' && *text <= '9') {
            *number = *number * 10 + (*text - '0');
            divisor *= fraction ? 10 : 1;
            digits = true;
        } else if (*text == '.' && !fraction) {
            fraction = true;
        } else {
            break;
        }
    }
    *number /= divisor;
    return digits ? text + strspn(text, " \t") : NULL;
}

static bool number_scale(long double number, uint64_t scale, uint64_t *value) {
    long double scaled = number * (long double)scale + 0.5L;
    *value = scaled < (long double)UINT64_MAX ? (uint64_t)scaled : UINT64_MAX;
    return scale != 0;
}

bool quantity_parse_percent(const char *text, uint64_t *percent) {
    long double number = 0;
    const char *unit = number_parse(text, &number);
    return unit && (!*unit || strcmp(unit, "%") == 0) && number_scale(number, 1, percent);
}

bool quantity_parse_size(const char *text, size_t whole, uint64_t *bytes) {
    long double number = 0;
    const char *unit = number_parse(text, &number);
    if (!unit) {
        return false;
    }
    if (strcmp(unit, "%") == 0) {
        return number <= 100 && number_scale(number / 100, whole, bytes);
    }
    return number_scale(number, *unit ? unit_scale(size_units, unit) : 1, bytes);
}

bool quantity_parse_time(const char *text, uint64_t *nanoseconds) {
    long double number = 0;
    const char *unit = number_parse(text, &number);
    return unit && number_scale(number, *unit || number > 0 ? unit_scale(time_units, unit) : 1,
                                nanoseconds);
}

bool quantity_parse_count(const char *text, uint64_t *count) {
    long double number = 0;
    const char *remaining = number_parse(text, &number);
    return remaining && !*remaining && !strchr(text, '.') && number_scale(number, 1, count);
}

bool quantity_parse_switch(const char *text, uint64_t *on) {
    *on = spelled_as(text, "1 on true yes");
    return *on || spelled_as(text, "0 off false no");
}

static struct quantity_text unit_text(const struct unit *units, uint64_t value) {
    while (value % units->scale != 0) {
        units++;
    }
    struct quantity_text result;
    int unit_length = value ? (int)strcspn(units->spellings, " ") : 0;
    (void)snprintf(result.text, sizeof result.text, "%" PRIu64 "%.*s", value / units->scale,
                   unit_length, units->spellings);
    return result;
}

struct quantity_text quantity_size_text(uint64_t bytes) {
    return unit_text(size_units, bytes);
}

struct quantity_text quantity_time_text(uint64_t nanoseconds) {
    return unit_text(time_units, nanoseconds);
}

#include "inspect/output.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#define REPLACEMENT_CHARACTER 0xFFFDU

int output_flush(struct output *output) {
    errno = 0;
    if (output->status == 0 &&
        !(output->stream
              ? fwrite(output->buffer, 1, output->filled, output->stream) == output->filled
              : sink_write(output->sink, output->buffer, output->filled))) {
        output->status = errno ? errno : EIO;
    }
    output->filled = 0;
    return output->status;
}

void output_bytes(struct output *output, const char *bytes, size_t length) {
    output->total += length;
    while (length) {
        if (output->filled == output->size) {
            if (!output->stream && !output->sink) {
                return;
            }
            output_flush(output);
        }
        size_t part = size_min(length, output->size - output->filled);
        memcpy(output->buffer + output->filled, bytes, part);
        output->filled += part;
        bytes += part;
        length -= part;
    }
}

void output_text(struct output *output, const char *text) {
    output_bytes(output, text, strlen(text));
}

void output_number(struct output *output, uint64_t number) {
    char digits[20];
    size_t start = sizeof digits;
    do {
        digits[--start] = (char)('0' + number % 10);
        number /= 10;
    } while (number);
    output_bytes(output, digits + start, sizeof digits - start);
}

void output_printf(struct output *output, const char *format, ...) {
    char text[512] = "";
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    output_text(output, text);
}

/* The length of the character at `text`, or 0 if the bytes there are not UTF-8. */
static size_t utf8_decode(const char *text, uint32_t *code) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    uint32_t first = (unsigned char)*text;
    if (first < 0x80) {
        *code = first;
        return 1;
    }
    if (first < 0xC0 || first >= 0xF8) {
        return 0;
    }
    size_t length = 2 + (size_t)(first >= 0xE0) + (size_t)(first >= 0xF0);
    *code = first & 0x7FU >> length;
    for (size_t i = 1; i < length; i++) {
        uint32_t next = (unsigned char)text[i];
        if ((next & 0xC0) != 0x80) {
            return 0;
        }
        *code = *code << 6 | (next & 0x3F);
    }
    bool surrogate = *code >= 0xD800 && *code < 0xE000;
    return *code >= least[length] && *code <= 0x10FFFF && !surrogate ? length : 0;
}

/* Control characters, and the two separators at which some readers break a line. */
static bool code_is_printable(uint32_t code) {
    return code >= ' ' && (code < 0x7F || code >= 0xA0) && code != 0x2028 && code != 0x2029;
}

void output_quoted(struct output *output, const char *text, bool ascii) {
    output_text(output, "\"");
    while (*text) {
        uint32_t code = 0;
        size_t length = utf8_decode(text, &code);
        if (!length) {
            output_printf(output, "\\u%04x", REPLACEMENT_CHARACTER);
        } else if (code == '"' || code == '\\') {
            output_printf(output, "\\%c", *text);
        } else if (code_is_printable(code) && (length == 1 || !ascii)) {
            output_bytes(output, text, length);
        } else if (code < 0x10000) {
            output_printf(output, "\\u%04x", code);
        } else {
            code -= 0x10000;
            output_printf(output, "\\u%04x\\u%04x", 0xD800 + (code >> 10), 0xDC00 + (code & 0x3FF));
        }
        text += size_max(length, 1);
    }
    output_text(output, "\"");
}

struct decimal decimal_of(uint64_t ns, uint64_t unit) {
    struct decimal decimal;
    uint64_t step = unit / 1000;
    uint64_t thousandths = (ns + step / 2) / step;
    (void)snprintf(decimal.text, sizeof decimal.text, "%" PRIu64 ".%03" PRIu64, thousandths / 1000,
                   thousandths % 1000);
    return decimal;
}

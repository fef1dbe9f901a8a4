/* hiredis's reader assembles the requests. It was made to read a trusted server's replies, so it
 * would buffer a value of any size and knows no inline commands. Each header is therefore looked at
 * here before the reader is fed.
 *
 * The reader keeps what its callbacks return in malloc memory, where the collector would neither
 * see nor update it. So they return a token, and keep the request itself in a root. */
#include "parser.h"

#include <ctype.h>
#include <hiredis/hiredis.h>
#include <string.h>

#include "budget.h"

enum {
    MAX_ARGUMENTS = 1024 * 1024,
    MAX_ARGUMENT_BYTES = 8 * 1024 * 1024,
    MAX_REQUEST_BYTES = 64 * 1024 * 1024,
    MAX_SKIPPED_BYTES = 512 * 1024 * 1024, /* a longer argument is malformed, as in Redis */
    TEXT_OVERHEAD = 24,                    /* bytes of header and padding */
};

#if HIREDIS_MAJOR >= 1
typedef size_t element_count;
#else
typedef int element_count;
#endif

static void *reader_create_array(const redisReadTask *task, element_count count) {
    struct parser *parser = task->privdata;
    text_ref *request = riffle_new_refs((size_t)count);
    riffle_store(&parser->request, request);
    return request ? parser : NULL;
}

static void *reader_create_string(const redisReadTask *task, char *bytes, size_t length) {
    struct parser *parser = task->privdata;
    char *text = text_new(bytes, length);
    riffle_store(&riffle_load(&parser->request)[task->idx], text);
    return text ? parser : NULL;
}

static redisReplyObjectFunctions reader_functions = {.createArray = reader_create_array,
                                                     .createString = reader_create_string};

int parser_init(struct parser *parser) {
    return riffle_root_add(riffle_current_heap(), &parser->request, 1);
}

static void parser_drop_request(struct parser *parser) {
    if (parser->reader) {
        redisReaderFree(parser->reader);
        parser->reader = NULL;
    }
    riffle_store(&parser->request, NULL);
    budget_release(&parser->held);
}

void parser_destroy(struct parser *parser) {
    parser_drop_request(parser);
    riffle_root_remove(riffle_current_heap(), &parser->request);
}

static enum parse_result parser_fail(struct parser *parser, enum parse_result result,
                                     const char *error) {
    parser_drop_request(parser);
    parser->skipping = true;
    parser->error = error;
    return result;
}

/* The reader sees only what is well formed, so it can fail only for lack of memory. */
static enum parse_result parser_feed(struct parser *parser, const char *bytes, size_t length) {
    if (parser->skipping) {
        return PARSE_MORE;
    }
    if (!parser->reader && (parser->reader = redisReaderCreateWithFunctions(&reader_functions))) {
        parser->reader->privdata = parser;
    }
    void *token = NULL;
    if (!parser->reader || redisReaderFeed(parser->reader, bytes, length) != REDIS_OK ||
        (!parser->bytes_left && redisReaderGetReply(parser->reader, &token) != REDIS_OK)) {
        return parser_fail(parser, PARSE_REFUSED, BUDGET_ERROR);
    }
    return token ? PARSE_REQUEST : PARSE_MORE;
}

/* Feeds a header that announces `cost` more bytes of heap. */
static enum parse_result parser_admit(struct parser *parser, const char *line, size_t length,
                                      size_t cost) {
    if (!parser->skipping && parser->held + cost > MAX_REQUEST_BYTES) {
        return parser_fail(parser, PARSE_REFUSED, "ERR request is larger than 64 MiB");
    }
    if (!parser->skipping && !budget_take(&parser->held, cost)) {
        return parser_fail(parser, PARSE_REFUSED, BUDGET_ERROR);
    }
    return parser_feed(parser, line, length);
}

/* A header is a type byte, a number and CRLF. */
static bool header_parse(const char *line, size_t length, long long *number) {
    return length > 3 && line[length - 2] == '\r' && integer_parse(line + 1, length - 3, number);
}

static enum parse_result parser_read_count(struct parser *parser, const char *line, size_t length) {
    long long count = 0;
    if (!header_parse(line, length, &count) || count > MAX_ARGUMENTS) {
        return parser_fail(parser, PARSE_MALFORMED, "ERR Protocol error: invalid multibulk length");
    }
    if (count <= 0) {
        return PARSE_MORE;
    }
    parser->arguments_left = (size_t)count;
    parser->skipping = false;
    return parser_admit(parser, line, length, (size_t)count * sizeof(text_ref));
}

static enum parse_result parser_read_size(struct parser *parser, const char *line, size_t length) {
    long long size = 0;
    if (line[0] != '$') {
        return parser_fail(parser, PARSE_MALFORMED, "ERR Protocol error: expected '$'");
    }
    if (!header_parse(line, length, &size) || size < 0 || size > MAX_SKIPPED_BYTES) {
        return parser_fail(parser, PARSE_MALFORMED, "ERR Protocol error: invalid bulk length");
    }
    parser->arguments_left--;
    parser->bytes_left = (size_t)size + 2;
    if (!parser->skipping && size > MAX_ARGUMENT_BYTES) {
        return parser_fail(parser, PARSE_REFUSED, "ERR key or value is larger than 8 MiB");
    }
    return parser_admit(parser, line, length, (size_t)size + TEXT_OVERHEAD);
}

static enum parse_result parser_read_bytes(struct parser *parser) {
    const char *bytes = parser->input + parser->start;
    size_t length = parser->end - parser->start;
    length = length < parser->bytes_left ? length : parser->bytes_left;
    parser->start += length;
    parser->bytes_left -= length;
    /* The last two bytes may arrive in different reads. */
    for (size_t back = 1; back <= length && parser->bytes_left + back <= 2; back++) {
        if (bytes[length - back] != (parser->bytes_left + back == 2 ? '\r' : '\n')) {
            return parser_fail(parser, PARSE_MALFORMED, "ERR Protocol error: expected CRLF");
        }
    }
    return parser_feed(parser, bytes, length);
}

/* Every HTTP request has one of these at the start of a line before its body. */
static bool word_is_http(const char *word, size_t length) {
    size_t header = strlen("host:"); /* its value may follow with no space */
    return word_is(word, length, "post") || (length >= header && word_is(word, header, "host:"));
}

static enum parse_result parser_read_inline(struct parser *parser, char *line, size_t length) {
    text_ref *words = NULL;
    size_t count = 0;
    for (const char *end = line + length; line < end; line++) {
        if (isspace((unsigned char)*line)) {
            continue;
        }
        char *word = line;
        ptrdiff_t size = word_decode(&line, end);
        if (size < 0) {
            return parser_fail(parser, PARSE_MALFORMED,
                               "ERR Protocol error: unbalanced quotes in request");
        }
        if (!words && word_is_http(word, (size_t)size)) {
            return PARSE_HTTP; /* before any allocation, so that a full heap cannot hide it */
        }
        if (!words || count == riffle_length(words)) {
            words = words ? riffle_resize(words, 2 * count) : riffle_new_refs(1);
        }
        char *text = words ? text_new(word, (size_t)size) : NULL;
        if (!text) {
            return parser_fail(parser, PARSE_REFUSED, BUDGET_ERROR);
        }
        riffle_store(&words[count++], text);
    }
    if (!words) {
        return PARSE_MORE;
    }
    words = count < riffle_length(words) ? riffle_resize(words, count) : words;
    riffle_store(&parser->request, words);
    return words ? PARSE_REQUEST : parser_fail(parser, PARSE_REFUSED, BUDGET_ERROR);
}

static enum parse_result parser_read_line(struct parser *parser, char *line, size_t length) {
    parser->start += length;
    if (parser->arguments_left) {
        return parser_read_size(parser, line, length);
    }
    return line[0] == '*' ? parser_read_count(parser, line, length)
                          : parser_read_inline(parser, line, length);
}

static enum parse_result parser_make_room(struct parser *parser) {
    parser->end -= parser->start;
    memmove(parser->input, parser->input + parser->start, parser->end);
    parser->start = 0;
    return parser->end < sizeof parser->input
               ? PARSE_MORE
               : parser_fail(parser, PARSE_MALFORMED, "ERR Protocol error: too big inline request");
}

enum parse_result parser_next(struct parser *parser, text_ref **request) {
    enum parse_result result = PARSE_MORE;
    while (result == PARSE_MORE) {
        char *next = parser->input + parser->start;
        size_t unread = parser->end - parser->start;
        const char *newline = parser->bytes_left ? NULL : memchr(next, '\n', unread);
        if (newline) {
            result = parser_read_line(parser, next, (size_t)(newline + 1 - next));
        } else if (parser->bytes_left && unread) {
            result = parser_read_bytes(parser);
        } else {
            return parser_make_room(parser);
        }
    }
    if (result == PARSE_REQUEST) {
        *request = riffle_load(&parser->request);
        riffle_store(&parser->request, NULL);
        if (parser->held > PARSER_INPUT_BYTES) {
            parser_drop_request(parser); /* an idle client should not keep a large buffer */
        }
        budget_release(&parser->held);
    }
    return result;
}

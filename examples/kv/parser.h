/* Turns one client's bytes into requests: arrays of texts in the heap. */
#ifndef KV_PARSER_H
#define KV_PARSER_H

#include "text.h"

enum { PARSER_INPUT_BYTES = 16 * 1024 }; /* also the longest inline command */

/* It lives in malloc memory, and belongs to one thread. */
struct parser {
    RIFFLE_REF(text_ref) request; /* a root: what has arrived of the current request */
    struct redisReader *reader;   /* NULL until it is needed, and after a refusal */
    size_t arguments_left;        /* whose headers are still to come */
    size_t bytes_left;            /* of the current argument, with its CRLF */
    size_t held;                  /* of the budget */
    bool skipping;                /* the rest of a refused request */
    const char *error;
    size_t start, end; /* of the unread input; the owner appends at `end` */
    char input[PARSER_INPUT_BYTES];
};

enum parse_result {
    PARSE_MORE,     /* all input is used up, and there is room for more */
    PARSE_REQUEST,  /* here is one, of at least one text */
    PARSE_REFUSED,  /* answer with `error` and go on */
    PARSE_HTTP,     /* stop with no answer: a web page may be making a browser send commands */
    PARSE_MALFORMED /* answer with `error` and stop: nobody knows where the next request starts */
};

/* `parser` is zeroed. Gives 0 or an errno value. */
int parser_init(struct parser *parser);
void parser_destroy(struct parser *parser);

enum parse_result parser_next(struct parser *parser, text_ref **request);

#endif

#include "commands.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "budget.h"
#include "store.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define NOT_AN_INTEGER "ERR value is not an integer or out of range"

struct call {
    text_ref *arguments; /* without the command's name */
    size_t count;
    struct reply *reply;
};

/* A safepoint, since a request may have a million arguments and allocate for none. */
static char *call_argument(struct call call, size_t index) {
    riffle_poll();
    return riffle_load(&call.arguments[index]);
}

static void call_fail(struct call call, const char *error) {
    reply_line(call.reply, '-', error);
}

static void call_fail_arity(struct call call, const char *name) {
    char error[80];
    (void)snprintf(error, sizeof error, "ERR wrong number of arguments for '%s' command", name);
    call_fail(call, error);
}

/* Whether the table may grow by the size of the arguments. */
static bool call_fits(struct call call) {
    size_t bytes = store_bytes();
    for (size_t i = 0; i < call.count; i++) {
        bytes += riffle_length(call_argument(call, i)) + STORE_KEY_OVERHEAD / 2;
    }
    return bytes <= budget_data_limit();
}

static void command_ping(struct call call) {
    if (call.count) {
        reply_text(call.reply, call_argument(call, 0));
    } else {
        reply_line(call.reply, '+', "PONG");
    }
}

static void command_get(struct call call) {
    for (size_t i = 0; i < call.count; i++) {
        reply_text(call.reply, store_get(call_argument(call, i)));
    }
}

static void command_mget(struct call call) {
    reply_array(call.reply, call.count);
    command_get(call);
}

static void command_mset(struct call call) {
    if (call.count % 2) {
        call_fail_arity(call, "mset");
        return;
    }
    enum store_outcome outcome = call_fits(call) ? STORE_DONE : STORE_NO_MEMORY;
    for (size_t i = 0; i < call.count && outcome == STORE_DONE; i += 2) {
        const char *key = call_argument(call, i);
        do {
            outcome = store_swap(key, store_get(key), call_argument(call, i + 1));
        } while (outcome == STORE_RACED);
    }
    if (outcome == STORE_DONE) {
        reply_line(call.reply, '+', "OK");
    } else {
        call_fail(call, BUDGET_ERROR);
    }
}

static void command_set(struct call call) {
    if (call.count > 2) {
        call_fail(call, "ERR syntax error");
    } else {
        command_mset(call);
    }
}

static void command_del(struct call call) {
    long long removed = 0;
    for (size_t i = 0; i < call.count; i++) {
        const char *key = call_argument(call, i);
        char *old = store_get(key);
        while (old && store_swap(key, old, NULL) == STORE_RACED) {
            old = store_get(key);
        }
        removed += old != NULL;
    }
    reply_integer(call.reply, removed);
}

static void command_incr(struct call call) {
    const char *key = call_argument(call, 0);
    enum store_outcome outcome = call_fits(call) ? STORE_RACED : STORE_NO_MEMORY;
    long long number = 0;
    while (outcome == STORE_RACED) {
        char *old = store_get(key);
        number = 0;
        if (old && !integer_parse(old, riffle_length(old), &number)) {
            call_fail(call, NOT_AN_INTEGER);
            return;
        }
        if (number == LLONG_MAX) {
            call_fail(call, "ERR increment or decrement would overflow");
            return;
        }
        char digits[24];
        char *value = text_new(digits, (size_t)snprintf(digits, sizeof digits, "%lld", ++number));
        outcome = value ? store_swap(key, old, value) : STORE_NO_MEMORY;
    }
    if (outcome == STORE_DONE) {
        reply_integer(call.reply, number);
    } else {
        call_fail(call, BUDGET_ERROR);
    }
}

static void command_dbsize(struct call call) {
    reply_integer(call.reply, (long long)store_stats().keys);
}

static void command_flushall(struct call call) {
    const char *mode = call.count ? call_argument(call, 0) : NULL;
    if (call.count > 1 || (mode && !text_is(mode, "sync") && !text_is(mode, "async"))) {
        call_fail(call, "ERR syntax error");
        return;
    }
    store_clear();
    reply_line(call.reply, '+', "OK");
}

static const struct {
    const char *name;
    riffle_stat_id id;
} heap_stats[] = {
    {"max_heap_bytes", RIFFLE_STAT_MAX_HEAP_BYTES},
    {"used_bytes", RIFFLE_STAT_USED_BYTES},
    {"live_bytes", RIFFLE_STAT_LIVE_BYTES},
    {"committed_bytes", RIFFLE_STAT_COMMITTED_BYTES},
    {"allocated_bytes", RIFFLE_STAT_ALLOCATED_BYTES},
    {"evacuated_bytes", RIFFLE_STAT_EVACUATED_BYTES},
    {"concurrent_cycles", RIFFLE_STAT_CONCURRENT_CYCLES},
    {"young_cycles", RIFFLE_STAT_YOUNG_CYCLES},
    {"degenerated_cycles", RIFFLE_STAT_DEGENERATED_CYCLES},
    {"full_cycles", RIFFLE_STAT_FULL_CYCLES},
    {"pauses", RIFFLE_STAT_PAUSES},
    {"pause_ns", RIFFLE_STAT_PAUSE_NS},
    {"max_pause_ns", RIFFLE_STAT_MAX_PAUSE_NS},
    {"safepoint_ns", RIFFLE_STAT_SAFEPOINT_NS},
    {"max_safepoint_ns", RIFFLE_STAT_MAX_SAFEPOINT_NS},
    {"handshakes", RIFFLE_STAT_HANDSHAKES},
    {"max_handshake_ns", RIFFLE_STAT_MAX_HANDSHAKE_NS},
    {"stragglers", RIFFLE_STAT_STRAGGLERS},
    {"stalls", RIFFLE_STAT_STALLS},
    {"stall_ns", RIFFLE_STAT_STALL_NS},
    {"max_stall_ns", RIFFLE_STAT_MAX_STALL_NS},
};

static void command_info(struct call call) {
    char info[(COUNT_OF(heap_stats) + 8) * 64]; /* no line is longer than 64 bytes */
    struct store_stats table = store_stats();
    int length = snprintf(info, sizeof info,
                          "# Table\r\nkeys:%zu\r\ntable_resizes:%zu\r\ndata_bytes:%zu\r\n"
                          "max_data_bytes:%zu\r\n\r\n# Heap\r\n",
                          table.keys, table.resizes, store_bytes(), budget_data_limit());
    for (size_t i = 0; i < COUNT_OF(heap_stats); i++) {
        length +=
            snprintf(info + length, sizeof info - (size_t)length, "%s:%" PRIu64 "\r\n",
                     heap_stats[i].name, riffle_stat(riffle_current_heap(), heap_stats[i].id));
    }
    reply_bulk(call.reply, info, (size_t)length);
}

/* redis-benchmark warns unless it learns that nothing is written to disk. */
static void command_config(struct call call) {
    if (call.count != 2 || !text_is(call_argument(call, 0), "get")) {
        call_fail(call, "ERR only CONFIG GET with one parameter is supported");
        return;
    }
    const char *name = call_argument(call, 1);
    const char *value = text_is(name, "save") ? "" : text_is(name, "appendonly") ? "no" : NULL;
    reply_array(call.reply, value ? 2 : 0);
    if (value) {
        reply_text(call.reply, name);
        reply_bulk(call.reply, value, strlen(value));
    }
}

/* redis-cli asks for the commands' documentation when it starts. */
static void command_command(struct call call) {
    reply_array(call.reply, 0);
}

static void command_quit(struct call call) {
    reply_line(call.reply, '+', "OK");
}

/* There is one database. */
static void command_select(struct call call) {
    const char *index = call_argument(call, 0);
    long long number = 0;
    if (!integer_parse(index, riffle_length(index), &number)) {
        call_fail(call, NOT_AN_INTEGER);
    } else if (number != 0) {
        call_fail(call, "ERR DB index is out of range");
    } else {
        reply_line(call.reply, '+', "OK");
    }
}

/* A client that asks for version 3 of the protocol takes NOPROTO as the cue to use version 2. */
static void command_hello(struct call call) {
    static const char *const facts[] = {"server", "riffle-kv",  "version", "6.0.0",
                                        "mode",   "standalone", "role",    "master"};
    const char *version = call.count ? call_argument(call, 0) : NULL;
    long long number = 2;
    if (version && !integer_parse(version, riffle_length(version), &number)) {
        call_fail(call, "ERR Protocol version is not an integer or out of range");
    } else if (number != 2) {
        call_fail(call, "NOPROTO unsupported protocol version");
    } else if (call.count > 1 && !(call.count == 3 && text_is(call_argument(call, 1), "setname"))) {
        call_fail(call, "ERR the only option of HELLO is SETNAME with one name");
    } else {
        reply_array(call.reply, COUNT_OF(facts) + 4);
        for (size_t i = 0; i < COUNT_OF(facts); i++) {
            reply_bulk(call.reply, facts[i], strlen(facts[i]));
        }
        reply_bulk(call.reply, "proto", strlen("proto"));
        reply_integer(call.reply, number);
        reply_bulk(call.reply, "modules", strlen("modules"));
        reply_array(call.reply, 0);
    }
}

static const struct command {
    const char *name;
    size_t min_arguments, max_arguments;
    void (*run)(struct call);
} commands[] = {
    {"get", 1, 1, command_get},
    {"set", 2, SIZE_MAX, command_set},
    {"incr", 1, 1, command_incr},
    {"del", 1, SIZE_MAX, command_del},
    {"mget", 1, SIZE_MAX, command_mget},
    {"mset", 2, SIZE_MAX, command_mset},
    {"ping", 0, 1, command_ping},
    {"echo", 1, 1, command_ping}, /* redis-cli --pipe ends with it */
    {"dbsize", 0, 0, command_dbsize},
    {"flushall", 0, SIZE_MAX, command_flushall},
    {"info", 0, SIZE_MAX, command_info},
    {"config", 1, SIZE_MAX, command_config},
    {"command", 0, SIZE_MAX, command_command},
    {"hello", 0, SIZE_MAX, command_hello},
    {"select", 1, 1, command_select},
    {"quit", 0, SIZE_MAX, command_quit},
};

static void call_fail_unknown(struct call call, const char *name) {
    enum { SHOWN = 64 };
    char error[SHOWN + 32];
    size_t length = riffle_length(name);
    (void)snprintf(error, sizeof error, "ERR unknown command '%.*s'",
                   (int)(length < SHOWN ? length : SHOWN), name);
    /* A line break would end the reply early. */
    for (char *c = strpbrk(error, "\r\n"); c; c = strpbrk(c, "\r\n")) {
        *c = ' ';
    }
    call_fail(call, error);
}

bool command_run(text_ref *request, struct reply *reply) {
    const char *name = riffle_load(&request[0]);
    struct call call = {request + 1, riffle_length(request) - 1, reply};
    const struct command *command = commands;
    while (command < commands + COUNT_OF(commands) && !text_is(name, command->name)) {
        command++;
    }
    if (command == commands + COUNT_OF(commands)) {
        call_fail_unknown(call, name);
    } else if (call.count < command->min_arguments || call.count > command->max_arguments) {
        call_fail_arity(call, command->name);
    } else {
        command->run(call);
    }
    riffle_keep_alive(request); /* with no arguments, `call` points past its end */
    return command == commands + COUNT_OF(commands) || command->run != command_quit;
}

/* A client is either being read or waiting for one write, never both. So one that does not read its
 * replies holds a single buffer, and its further requests wait in the kernel.
 *
 * The loop runs inside a blocking scope. A callback leaves it for as long as it uses the heap. */
#include "client.h"

#include <stdlib.h>
#include <unistd.h>

#include "budget.h"
#include "commands.h"
#include "parser.h"

struct client {
    uv_tcp_t tcp;
    uv_write_t write;
    uv_shutdown_t shutdown;
    char *sending; /* pinned while libuv has it; otherwise NULL */
    size_t held;   /* of the budget, for `sending` */
    bool ending;   /* further input is discarded */
    char spare[REPLY_SHORT];
    struct parser parser;
};

static void client_on_written(uv_write_t *write, int status);

static uv_stream_t *client_stream(struct client *client) {
    return (uv_stream_t *)&client->tcp;
}

static void client_on_closed(uv_handle_t *handle) {
    struct client *client = handle->data;
    riffle_blocking_end();
    parser_destroy(&client->parser);
    riffle_blocking_begin();
    free(client);
}

void client_close(uv_handle_t *handle) {
    if (!uv_is_closing(handle)) {
        uv_close(handle, client_on_closed);
    }
}

/* Gives 0 or a libuv error. */
static int client_send(struct client *client, struct reply *reply) {
    uv_buf_t buffer = uv_buf_init(reply->bytes, (unsigned)reply->length);
    /* A local keeps the buffer alive and in place for a call that is done with it on return. */
    riffle_blocking_begin();
    int sent = buffer.len ? uv_try_write(client_stream(client), &buffer, 1) : 0;
    riffle_blocking_end();
    sent = sent == UV_EAGAIN ? 0 : sent;
    if (sent < 0 || (size_t)sent == buffer.len) {
        return sent < 0 ? sent : 0;
    }
    buffer = uv_buf_init(buffer.base + sent, (unsigned)buffer.len - (unsigned)sent);
    int status = uv_write(&client->write, client_stream(client), &buffer, 1, client_on_written);
    if (status == 0) {
        /* libuv keeps the address after this function has returned. */
        riffle_pin(reply->bytes);
        client->sending = reply->bytes;
        client->held = reply->held;
        reply->held = 0;
        status = uv_read_stop(client_stream(client));
    }
    return status;
}

/* Gives true if requests may be left, because the buffer filled first. */
static bool client_answer(struct client *client, struct reply *reply) {
    while (!client->ending && reply_begin(reply)) {
        text_ref *request = NULL;
        enum parse_result result = parser_next(&client->parser, &request);
        if (result == PARSE_MORE) {
            return false;
        }
        if (result == PARSE_REQUEST) {
            client->ending = !command_run(request, reply);
        } else if (result == PARSE_HTTP) {
            client->ending = true;
        } else {
            reply_line(reply, '-', client->parser.error);
            client->ending = result == PARSE_MALFORMED;
        }
        reply_end(reply);
    }
    return !client->ending;
}

static void client_serve(struct client *client) {
    int status = 0;
    for (bool more = true; more && status == 0 && !client->sending;) {
        struct reply reply = reply_open(client->spare);
        more = client_answer(client, &reply);
        status = client_send(client, &reply);
        budget_release(&reply.held);
    }
    if (status == 0 && client->ending && !client->sending) {
        /* Closing with input unread would reset the connection, and could lose the last reply. */
        status = uv_shutdown(&client->shutdown, client_stream(client), NULL);
    }
    if (status != 0) {
        client_close((uv_handle_t *)&client->tcp);
    }
}

static void client_on_alloc(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
    (void)suggested;
    struct client *client = handle->data;
    size_t used = client->ending ? 0 : client->parser.end;
    *buffer = uv_buf_init(client->parser.input + used, (unsigned)(PARSER_INPUT_BYTES - used));
}

static void client_on_read(uv_stream_t *stream, ssize_t length, const uv_buf_t *buffer) {
    (void)buffer;
    struct client *client = stream->data;
    if (length < 0) {
        client_close((uv_handle_t *)stream);
    } else if (length > 0 && !client->ending) {
        client->parser.end += (size_t)length;
        riffle_blocking_end();
        client_serve(client);
        riffle_blocking_begin();
    }
}

static void client_on_written(uv_write_t *write, int status) {
    uv_stream_t *stream = write->handle;
    struct client *client = stream->data;
    riffle_blocking_end();
    riffle_unpin(client->sending);
    client->sending = NULL;
    budget_release(&client->held);
    if (status == 0 && uv_read_start(stream, client_on_alloc, client_on_read) == 0) {
        client_serve(client);
    } else {
        client_close((uv_handle_t *)stream);
    }
    riffle_blocking_begin();
}

void client_open(uv_loop_t *loop, int socket) {
    struct client *client = calloc(1, sizeof *client);
    riffle_blocking_end();
    bool ready = client && parser_init(&client->parser) == 0;
    riffle_blocking_begin();
    if (!ready) {
        free(client);
        close(socket);
        return;
    }
    (void)uv_tcp_init(loop, &client->tcp); /* it cannot fail, since it makes no socket */
    client->tcp.data = client;
    bool opened = uv_tcp_open(&client->tcp, socket) == 0;
    if (!opened) {
        close(socket);
    }
    if (!opened || uv_tcp_nodelay(&client->tcp, 1) != 0 ||
        uv_read_start(client_stream(client), client_on_alloc, client_on_read) != 0) {
        client_close((uv_handle_t *)&client->tcp);
    }
}

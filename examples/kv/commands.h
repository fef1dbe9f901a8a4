#ifndef KV_COMMANDS_H
#define KV_COMMANDS_H

#include "reply.h"
#include "text.h"

/* Carries out a request, whose first text is the command's name, and writes one reply. Gives
 * false if the connection is to end after that reply. */
bool command_run(text_ref *request, struct reply *reply);

#endif

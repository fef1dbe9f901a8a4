/* Symbols, and the table that makes each unique. All threads share it, and it keeps none alive. */
#ifndef SCHEME_SYMBOL_H
#define SCHEME_SYMBOL_H

#include "value.h"

struct symbol {
    RIFFLE_REF(char) name;
    const struct builtin *builtin; /* or NULL; set before any thread starts */
};

/* Once, before any thread starts. */
void symbol_table_create(void);

/* Gives each builtin, up to one with no name, a symbol that is never dropped. */
void symbol_table_reserve(const struct builtin *builtins);

/* How many symbols no collection has found dead. A safepoint. */
long symbol_table_count(void);

/* The one symbol whose name is this string. A safepoint. */
value symbol_intern(value name);

/* These raise an error for anything but a symbol. */
struct symbol *symbol_get(value x, const char *noun);
char *symbol_name(value symbol);

#endif

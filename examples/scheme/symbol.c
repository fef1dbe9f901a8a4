#include "symbol.h"

#include <riffle/containers.h>

#include "error.h"
#include "frame.h"

static RIFFLE_TYPE(symbol_type, struct symbol, name);

static RIFFLE_REF(riffle_table) symbols; /* a root */
static value_slot reserved;              /* a root: the list of the builtins' symbols */

value symbol_intern(value name) {
    size_t size = riffle_length(string_get(name));
    struct symbol *symbol = riffle_table_get(riffle_load(&symbols), (char *)name, size);
    if (!symbol) {
        FRAME(name){name};
        symbol = allocation_check(RIFFLE_NEW(symbol_type));
        riffle_store(&symbol->name, (char *)v->name);
        symbol = riffle_table_put_if_absent(riffle_load(&symbols), (char *)v->name, size, symbol);
    }
    return (value)allocation_check(symbol) | TAG_SYMBOL;
}

struct symbol *symbol_get(value x, const char *noun) {
    return value_expect(x, value_is_symbol(x), noun);
}

char *symbol_name(value symbol) {
    return riffle_load(&symbol_get(symbol, "a symbol")->name);
}

void symbol_table_create(void) {
    riffle_heap *heap = riffle_current_heap();
    if (riffle_root_add(heap, &symbols, 1) != 0 || riffle_root_add(heap, &reserved, 1) != 0) {
        error_raise(NONE, "out of memory");
    }
    riffle_store(&symbols, allocation_check(riffle_table_new(RIFFLE_TABLE_WEAK_VALUES)));
    riffle_store_word(&reserved, NIL);
}

void symbol_table_reserve(const struct builtin *builtins) {
    for (; builtins->name; builtins++) {
        value symbol = symbol_intern(string_new(builtins->name));
        symbol_get(symbol, "a symbol")->builtin = builtins;
        riffle_store_word(&reserved, pair_new(symbol, riffle_load_word(&reserved)));
    }
}

long symbol_table_count(void) {
    return (long)riffle_table_count(riffle_load(&symbols));
}

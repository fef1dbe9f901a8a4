/* The names of the program's global variables, from the symbol tables of its files. dladdr would
 * know only the exported ones, and most roots are static. */
#ifndef INSPECT_SYMBOLS_H
#define INSPECT_SYMBOLS_H

#include "os/util.h"

struct symbol {
    char name[256];
    uintptr_t start;
};

/* Gives false for an address outside the loaded files, and for one that a stripped file hides. */
bool symbol_find(uintptr_t address, struct symbol *symbol);

#endif

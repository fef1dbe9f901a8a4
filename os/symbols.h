/* The names of the program's global variables and functions, from the symbol tables of its files.
 * dladdr would know only the exported ones, and most roots are static. */
#ifndef OS_SYMBOLS_H
#define OS_SYMBOLS_H

#include "os/util.h"

struct symbol {
    char name[256];
    uintptr_t start;
    char file[128]; /* the last part of its path; empty outside the loaded files */
    uintptr_t bias; /* what the loader added to the addresses in that file */
};

/* Gives false for an address outside the loaded files, and for one that a stripped file hides.
 * `file` and `bias` are set either way. */
bool symbol_find(uintptr_t address, struct symbol *symbol);

#endif

/* Prints docs/flags.md from the option table. */
#include <stdio.h>

#include "base/option_table.h"

int main(void) {
    puts("# Flags\n\n"
         "<!-- Generated from base/option_table.c by the build target flag-page. -->\n\n"
         "Give options to `riffle_heap_create` as `name=value,name=value`, or set the environment "
         "flag, which wins.\n"
         "`RIFFLE_HELP=1` prints the values in force. A set-user-id program ignores the "
         "environment.\n\n"
         "Sizes are in powers of 1024: `512m`, `512MB`, `512MiB`, `0.5g` and `536870912` are the "
         "same. Letter case and\n"
         "surrounding blanks do not matter, and an empty value means unset. A bad value, or an "
         "unknown name in the string,\n"
         "fails `riffle_heap_create`; an unknown name in the environment is a warning.\n\n"
         "| Option and flag | Meaning | Values | Default |\n|---|---|---|---|");
    for (const struct option *option = option_table; option->name; option++) {
        printf("| `%s`", option->name);
        if (option_has_flag(option)) {
            printf("<br>`%s`", option_flag(option, "RIFFLE").text);
        }
        printf(" | %s | %s | %s |\n", option->meaning, option_allowed(option).text,
               option->preset ? option->preset : option->worked_out);
    }
    return 0;
}

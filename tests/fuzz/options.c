/* Any option string either is refused with a message, or gives values that print and parse back. */
#include <stdlib.h>

#include "base/option_reader.h"
#include "base/option_table.h"
#include "tests/support/fixture.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct options options;
    static struct options again;
    char *text = strndup((const char *)data, size);
    riffle_error error = {""};
    if (options_read(&options, text, (struct machine){.memory = 8 * GB, .cpus = 4}, &error)) {
        REQUIRE(options.min_heap <= options.max_heap && options.workers >= 1);
        again = options;
        for (const struct option *option = option_table; option->name; option++) {
            REQUIRE(option->kind == OPTION_TARGET ||
                    option_set(option, &again, option_value(option, &options).text));
        }
        REQUIRE(again.max_heap == options.max_heap &&
                again.uncommit_delay == options.uncommit_delay);
    } else {
        REQUIRE(error.message[0] && !strchr(error.message, '\n'));
    }
    free(text);
    return 0;
}

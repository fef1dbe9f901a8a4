/* Every statement of the version agrees with EXPECTED, which is pkg-config's. */
#include <riffle.h>
#include <string.h>

#include "require.h"

#ifndef EXPECTED
#define EXPECTED ""
#endif

int main(void) {
    char numbers[32];
    (void)snprintf(numbers, sizeof numbers, "%d.%d.%d", RIFFLE_VERSION_MAJOR, RIFFLE_VERSION_MINOR,
                   RIFFLE_VERSION_PATCH);
    REQUIRE(strcmp(numbers, EXPECTED) == 0 && strcmp(numbers, RIFFLE_VERSION) == 0);
    REQUIRE(strcmp(riffle_version(), RIFFLE_VERSION) == 0);
    return 0;
}

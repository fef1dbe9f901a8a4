#include "regions/assertions.h"

#include <stdio.h>

struct place_text place_text(const struct space *space, ref_t ref) {
    struct place_text result = {"among the large objects"};
    if (!space_holds(space, ref)) {
        return (struct place_text){"outside the heap"};
    }
    if (space_is_movable(space, ref)) {
        const struct region *region = region_of(space, ref);
        (void)snprintf(result.text, sizeof result.text, "in region %zu, which is %s",
                       region_index(space, region), region_state_name(region_state(region)));
    }
    return result;
}

void assertion_fail(const struct space *space, ref_t object, const char *file, int line,
                    const char *expected) {
    header_t header = space_holds(space, object) ? header_load(object) : 0;
    report_fatal("%s:%d: expected the \"%.100s\" at %#zx (%s) %s; its header is %#zx", file, line,
                 types_know(header) ? type_of(header)->detail->name : "unknown object", object,
                 place_text(space, object).text, expected, (size_t)header);
}

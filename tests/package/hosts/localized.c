/* A host that takes its locale from the environment, and prints the metrics. */
#include <ctype.h>
#include <locale.h>
#include <riffle.h>

#include "../require.h"

int main(void) {
    REQUIRE(setlocale(LC_ALL, "") && tolower('I') != 'i');
    riffle_error error;
    riffle_heap *heap = riffle_heap_create(NULL, &error);
    if (!heap) {
        (void)fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    REQUIRE(tolower('I') != 'i');
    riffle_collect(heap, RIFFLE_COLLECT_FULL);
    REQUIRE(riffle_write_report(heap, RIFFLE_REPORT_METRICS, stdout) == 0);
    riffle_heap_destroy(heap);
    return 0;
}

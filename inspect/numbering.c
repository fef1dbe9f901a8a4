#include "inspect/numbering.h"

#include "base/bits.h"
#include "os/pages.h"
#include "regions/large.h"

/* Never 0. */
static size_t table_size(const struct numbering *numbering) {
    return bits_bytes(numbering->bits + 1);
}

bool numbering_init(struct numbering *numbering, const struct space *space) {
    size_t small_bits = space_regions_touched(space) * space->region_size / WORD;
    *numbering =
        (struct numbering){.space = space,
                           .small_bits = small_bits,
                           .bits = small_bits + LOAD(&space->large_pages_touched, RELAXED)};
    numbering->members = pages_reserve(2 * table_size(numbering));
    if (numbering->members) {
        numbering->before = numbering->members + table_size(numbering) / WORD;
    }
    return numbering->members != NULL;
}

void numbering_destroy(struct numbering *numbering) {
    pages_unreserve(numbering->members, 2 * table_size(numbering));
}

/* SIZE_MAX for a word that can be no object. */
static size_t bit_of(const struct numbering *numbering, ref_t ref) {
    const struct space *space = numbering->space;
    size_t word = space_offset(space, ref) / WORD;
    if (word < numbering->small_bits) {
        return word;
    }
    size_t page = large_page_index(space, ref);
    return range_holds(large_range(space), ref) &&
                   ref == large_page_address(space, page) + LARGE_LEAD
               ? numbering->small_bits + page
               : SIZE_MAX;
}

void numbering_add(struct numbering *numbering, ref_t object) {
    bits_put(numbering->members, bit_of(numbering, object), true);
}

void numbering_close(struct numbering *numbering) {
    for (size_t i = 0; i < table_size(numbering) / WORD; i++) {
        if (numbering->members[i]) { /* or else its page need never be touched */
            numbering->before[i] = numbering->count;
            numbering->count += (size_t)__builtin_popcountl(numbering->members[i]);
        }
    }
}

bool numbering_find(const struct numbering *numbering, ref_t ref, size_t *number) {
    size_t bit = bit_of(numbering, ref);
    if (bit == SIZE_MAX || !bits_get(numbering->members, bit)) {
        return false;
    }
    uint64_t below = numbering->members[bit / 64] & ((UINT64_C(1) << bit % 64) - 1);
    *number = numbering->before[bit / 64] + (size_t)__builtin_popcountl(below);
    return true;
}

ref_t numbering_next(const struct numbering *numbering, size_t *cursor) {
    size_t bit = bits_find(numbering->members, *cursor, numbering->bits, true);
    *cursor = bit + 1;
    if (bit >= numbering->bits) {
        return 0;
    }
    return bit < numbering->small_bits
               ? numbering->space->base + (bit + 1) * WORD
               : large_page_address(numbering->space, bit - numbering->small_bits) + LARGE_LEAD;
}

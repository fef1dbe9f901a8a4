#include "object/ref_map.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/native.h"
#include "base/report.h"

#define BOTH_NARROW (RIFFLE_MAP_NARROW | RIFFLE_MAP_NARROW_HIGH)
#define BYTES_PER_WORD (ENTRIES_PER_WORD * WORD)

static bool map_refuse(riffle_error *error, size_t offset, const char *problem) {
    errno = EINVAL;
    return report_error(error, "the reference at offset %zu %s", offset, problem);
}

static bool entry_check(size_t offset, unsigned entry, riffle_error *error) {
    if (entry == RIFFLE_MAP_WIDE || (entry & ~(unsigned)BOTH_NARROW) == 0) {
        return true;
    }
    return map_refuse(error, offset,
                      entry == RIFFLE_MAP_DERIVED
                          ? "is derived (an interior pointer); map its base, and keep an offset"
                          : "has an illegal pattern");
}

static bool entry_is_narrow(unsigned entry) {
    return entry && !(entry & ~(unsigned)BOTH_NARROW);
}

static bool entries_combine(size_t offset, unsigned a, unsigned b, riffle_error *error) {
    return !a || !b || a == b || (entry_is_narrow(a) && entry_is_narrow(b)) ||
           map_refuse(error, offset,
                      entry_is_narrow(a) || entry_is_narrow(b) ? "would be both wide and narrow"
                                                               : "would be of two kinds");
}

/* The kind of its tagged slots, or 0: they may all have been overwritten. */
static slot_kind_t map_scheme(const riffle_map *map) {
    for (size_t at = 0, end = map->tagged ? ref_map_end(map) : 0; at < end; at += WORD) {
        if (slot_is_tagged(slot_of_entry(riffle_map_entry(map, at), 0))) {
            return map->tagged;
        }
    }
    return 0;
}

static bool schemes_combine(const riffle_map *map, slot_kind_t scheme, riffle_error *error) {
    if (!scheme || scheme == map->tagged || !map_scheme(map)) {
        return true;
    }
    errno = EINVAL;
    return report_error(error, "the tagged slots of a map must all have one mask and match");
}

static void entry_put(riffle_map *map, size_t offset, unsigned entry) {
    uint64_t *word = &map->words[offset / BYTES_PER_WORD];
    unsigned shift = offset / WORD % ENTRIES_PER_WORD * 4;
    *word = (*word & ~(UINT64_C(0xF) << shift)) | (uint64_t)entry << shift;
}

static size_t words_in_use(const riffle_map *map) {
    size_t count = map->count;
    while (count && !map->words[count - 1]) {
        count--;
    }
    return count;
}

size_t ref_map_end(const riffle_map *map) {
    size_t count = words_in_use(map);
    return count ? (count - 1) * BYTES_PER_WORD + (floor_log2(map->words[count - 1]) / 4 + 1) * WORD
                 : 0;
}

void ref_map_destroy(riffle_map *map) {
    native_free(map->words);
}

riffle_map *riffle_map_new(void) {
    riffle_map *map = native_alloc(sizeof *map);
    if (!map) {
        errno = ENOMEM;
    }
    return map;
}

riffle_map *riffle_map_clone(const riffle_map *map) {
    riffle_map *clone = riffle_map_new();
    if (clone && !riffle_map_merge(clone, map, NULL)) {
        riffle_map_free(clone);
        errno = ENOMEM;
        return NULL;
    }
    return clone;
}

void riffle_map_free(riffle_map *map) {
    if (map) {
        ref_map_destroy(map);
        native_free(map);
    }
}

bool riffle_map_grow(riffle_map *map, size_t size, riffle_error *error) {
    if (size > RIFFLE_MAX_STRUCT_) {
        errno = EINVAL;
        return report_error(error, "a reference map covers at most 2 GB, not %zu bytes", size);
    }
    if (size <= map->count * BYTES_PER_WORD) {
        return true;
    }
    size_t count = size_max(align_up(size, BYTES_PER_WORD) / BYTES_PER_WORD, 2 * map->count);
    uint64_t *words = native_alloc(count * sizeof *words);
    if (!words) {
        errno = ENOMEM;
        return report_error(error, "a reference map cannot grow: out of memory");
    }
    if (map->count) {
        memcpy(words, map->words, map->count * sizeof *words);
    }
    ref_map_destroy(map);
    map->words = words;
    map->count = count;
    return true;
}

unsigned riffle_map_entry(const riffle_map *map, size_t offset) {
    size_t index = offset / BYTES_PER_WORD;
    uint64_t word = index < map->count ? map->words[index] : 0;
    return (unsigned)(word >> offset / WORD % ENTRIES_PER_WORD * 4) & 0xFU;
}

static bool entries_add(riffle_map *map, size_t offset, unsigned kind, size_t count,
                        riffle_error *error) {
    size_t width = slot_size(slot_of_entry(kind, 0));
    if (offset % width) {
        return map_refuse(error, offset, "is misaligned");
    }
    if (offset > RIFFLE_MAX_STRUCT_ || count > (RIFFLE_MAX_STRUCT_ - offset) / width) {
        return map_refuse(error, offset, "ends beyond 2 GB");
    }
    size_t end = offset + count * width;
    for (size_t at = offset; at < end; at += width) {
        if (!entries_combine(at, riffle_map_entry(map, at), kind, error)) {
            return false;
        }
    }
    if (!riffle_map_grow(map, end, error)) {
        return false;
    }
    for (size_t at = offset; at < end; at += width) {
        entry_put(map, at, riffle_map_entry(map, at) | (at % WORD ? RIFFLE_MAP_NARROW_HIGH : kind));
    }
    return true;
}

bool riffle_map_set(riffle_map *map, size_t offset, unsigned kind, size_t count,
                    riffle_error *error) {
    if (kind != RIFFLE_MAP_WIDE && kind != RIFFLE_MAP_NARROW) {
        return entry_check(offset, kind, error) &&
               map_refuse(error, offset, "must be RIFFLE_MAP_WIDE or RIFFLE_MAP_NARROW");
    }
    return entries_add(map, offset, kind, count, error);
}

bool riffle_map_set_tagged(riffle_map *map, size_t offset, size_t count, uint64_t mask,
                           uint64_t match, riffle_error *error) {
    slot_kind_t scheme = slot_tagged(mask, match);
    if (!scheme) {
        errno = EINVAL;
        return report_error(error, "%s", RIFFLE_BAD_SCHEME_);
    }
    if (!schemes_combine(map, scheme, error) ||
        !entries_add(map, offset, RIFFLE_MAP_TAGGED, count, error)) {
        return false;
    }
    map->tagged = scheme;
    return true;
}

bool riffle_map_set_weak(riffle_map *map, size_t offset, size_t count, riffle_error *error) {
    return entries_add(map, offset, RIFFLE_MAP_WEAK, count, error);
}

bool riffle_map_set_inner(riffle_map *map, size_t offset, size_t count, riffle_error *error) {
    return entries_add(map, offset, RIFFLE_MAP_INNER, count, error);
}

bool riffle_map_set_entry(riffle_map *map, size_t offset, unsigned entry, riffle_error *error) {
    if (offset % WORD) {
        return map_refuse(error, offset, "is misaligned");
    }
    if (!entry_check(offset, entry, error) ||
        !riffle_map_grow(map, size_max(offset, offset + WORD), error)) {
        return false;
    }
    entry_put(map, offset, entry);
    return true;
}

bool riffle_map_merge(riffle_map *map, const riffle_map *from, riffle_error *error) {
    size_t end = ref_map_end(from);
    for (size_t at = 0; at < end; at += WORD) {
        if (!entries_combine(at, riffle_map_entry(map, at), riffle_map_entry(from, at), error)) {
            return false;
        }
    }
    slot_kind_t scheme = map_scheme(from);
    if (!schemes_combine(map, scheme, error) || !riffle_map_grow(map, end, error)) {
        return false;
    }
    map->tagged = scheme ? scheme : map->tagged;
    for (size_t i = 0; i * BYTES_PER_WORD < end; i++) {
        map->words[i] |= from->words[i];
    }
    return true;
}

bool riffle_map_equal(const riffle_map *a, const riffle_map *b) {
    size_t count = words_in_use(a);
    return count == words_in_use(b) && map_scheme(a) == map_scheme(b) &&
           (!count || memcmp(a->words, b->words, count * sizeof *a->words) == 0);
}

uint64_t riffle_map_hash(const riffle_map *map) {
    uint64_t hash = 0;
    for (size_t i = 0, count = words_in_use(map); i < count; i++) {
        hash = bits_mix(hash + 1) ^ map->words[i];
    }
    return bits_mix(hash);
}

bool riffle_map_verify(const riffle_map *map, size_t size, riffle_error *error) {
    for (size_t at = 0, end = ref_map_end(map); at < end; at += WORD) {
        unsigned entry = riffle_map_entry(map, at);
        bool named = entry > RIFFLE_MAP_DERIVED && slot_of_entry(entry, 0);
        if (!named && !entry_check(at, entry, error)) {
            return false;
        }
        if (entry && at + (entry == RIFFLE_MAP_NARROW ? NARROW_SIZE : WORD) > size) {
            bool high = !named && (entry & RIFFLE_MAP_NARROW_HIGH) &&
                        (entry != BOTH_NARROW || at + NARROW_SIZE <= size);
            return map_refuse(error, at + (high ? NARROW_SIZE : 0), "lies beyond the end");
        }
    }
    return true;
}

struct printing {
    char *buffer;
    size_t size, length;
};

static void printing_add(struct printing *printing, const char *text) {
    size_t room = size_less(printing->size, printing->length);
    printing->length +=
        (size_t)snprintf(room ? printing->buffer + printing->length : NULL, room, "%s", text);
}

/* The area that is visited starts at the printing, so a slot's distance from that is its offset. */
static void slot_print(void *argument, void *slot, slot_kind_t kind) {
    struct printing *printing = argument;
    char text[40];
    (void)snprintf(text, sizeof text, "%s%zu:%s", printing->length > 1 ? " " : "",
                   (size_t)((uintptr_t)slot - (uintptr_t)argument), slot_kind_name(kind));
    printing_add(printing, text);
}

size_t riffle_map_print(const riffle_map *map, char *buffer, size_t size) {
    struct printing printing = {buffer, size, 0};
    printing_add(&printing, "{");
    ref_map_visit(map, &printing, slot_print, &printing);
    printing_add(&printing, "}");
    return printing.length;
}

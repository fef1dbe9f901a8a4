/* The region map: a column for each collection, taken when its marking has ended and before
 * anything is freed, and a row for each region.
 *
 * Its size is fixed. When the columns run out, every other one is dropped and half as many are
 * taken from then on; a heap with more regions than rows shows every second, or fourth, and so on.
 */
#ifndef INSPECT_REGION_MAP_H
#define INSPECT_REGION_MAP_H

#include "collect/collector.h"
#include "inspect/output.h"

/* More of either makes a finer picture and a larger file. */
#define MAP_COLUMNS 128
#define MAP_ROWS 128

/* A region that has had objects for this many cycles counts as aged. */
#define MAP_AGED 16

enum map_kind {
    MAP_UNCOMMITTED,
    MAP_EMPTY,
    MAP_YOUNG,
    MAP_OLD,
    MAP_OLD_AGED,
    MAP_EVACUATED,
    MAP_PINNED,
    MAP_KINDS
};
#define MAP_SHADES 4 /* by the share that is live */

struct map_column {
    uint64_t time; /* since the heap was created */
    size_t regions, stride;
    enum phase pause;        /* PHASE_DEGENERATED or PHASE_FULL, if it was taken in one */
    uint8_t cells[MAP_ROWS]; /* kind * MAP_SHADES + shade */
};

/* Under the free set's lock, which reading the regions takes anyway. */
struct region_map {
    struct collector *collector;
    uint64_t origin;
    uint64_t collections, period; /* one in `period` gets a column */
    size_t count;
    struct map_column columns[MAP_COLUMNS];
};

/* NULL if the process is out of memory. It is freed with native_free. */
struct region_map *region_map_new(struct collector *collector);

struct listener region_map_listener(struct region_map *map);

/* Any thread. Gives 0 or ENOMEM. */
int region_map_write(const struct region_map *map, struct output *output);

/* For region_map.c: a map that is not changing, as SVG. */
void region_map_draw(const struct region_map *map, size_t region_size, struct output *output);

#endif

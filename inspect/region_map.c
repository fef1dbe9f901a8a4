#include "inspect/region_map.h"

#include <errno.h>

#include "base/native.h"
#include "os/clock.h"

struct region_map *region_map_new(struct collector *collector) {
    struct region_map *map = native_alloc(sizeof *map);
    if (map) {
        map->collector = collector;
        map->origin = clock_now();
        map->period = 1;
    }
    return map;
}

static enum map_kind region_kind(struct collector *collector, const struct region *region,
                                 bool pinned) {
    if (!region_has_objects(region)) {
        return region_state(region) == REGION_EMPTY ? MAP_EMPTY : MAP_UNCOMMITTED;
    }
    if (pinned) {
        return MAP_PINNED;
    }
    if (region_state(region) == REGION_COLLECTED) {
        return MAP_EVACUATED;
    }
    if (LOAD(&region->old_bytes, RELAXED) <= LOAD(&region->aged_bytes, RELAXED)) {
        return MAP_YOUNG;
    }
    return collector->free_set.cycle - region->born_in < MAP_AGED ? MAP_OLD : MAP_OLD_AGED;
}

/* A whole-heap mark has just found what is live. Otherwise old objects count unseen. */
static uint8_t region_cell(struct collector *collector, const struct region *region, bool pinned,
                           bool old_marked) {
    enum map_kind kind = region_kind(collector, region, pinned);
    size_t live = 0;
    if (kind > MAP_EMPTY) {
        live = LOAD(&region->marked_bytes, RELAXED);
        live += old_marked ? 0 : LOAD(&region->old_bytes, RELAXED);
    }
    size_t shade = size_min(live * MAP_SHADES / collector->space.region_size, MAP_SHADES - 1);
    return (uint8_t)((size_t)kind * MAP_SHADES + shade);
}

/* Which regions a column shows, and which of those have pins. The pins' locks rank below the free
 * set's, so this is found before that is taken. */
struct rows {
    size_t regions, stride;
    bool pinned[MAP_ROWS];
};

static struct rows rows_choose(struct collector *collector) {
    const struct space *space = &collector->space;
    struct rows rows = {.regions = space_regions_touched(space), .stride = 1};
    while (rows.stride * MAP_ROWS < rows.regions) {
        rows.stride *= 2;
    }
    for (size_t row = 0; row * rows.stride < rows.regions; row++) {
        rows.pinned[row] = pin_table_has_any(
            &collector->pins, region_range(space, &space->regions[row * rows.stride]));
    }
    return rows;
}

static void column_take(struct region_map *map, const struct notice *notice,
                        const struct rows *rows) {
    struct collector *collector = map->collector;
    const struct space *space = &collector->space;
    if (map->count == MAP_COLUMNS) {
        map->count /= 2;
        map->period *= 2;
        for (size_t i = 1; i < map->count; i++) {
            map->columns[i] = map->columns[2 * i];
        }
    }
    bool full = notice->phase == PHASE_FULL_EPILOGUE;
    struct map_column *column = &map->columns[map->count++];
    *column = (struct map_column){
        .time = notice->end - map->origin, .regions = rows->regions, .stride = rows->stride};
    if (notice->in_pause) {
        column->pause = full ? PHASE_FULL : PHASE_DEGENERATED;
    }
    for (size_t row = 0; row * column->stride < column->regions; row++) {
        column->cells[row] = region_cell(collector, &space->regions[row * column->stride],
                                         rows->pinned[row], !full && !notice->young);
    }
}

/* A full collection shows as it leaves the heap. */
static void region_map_notice(void *argument, const struct notice *notice) {
    struct region_map *map = argument;
    if ((notice->kind == NOTICE_BEGIN && notice->phase == PHASE_SWEEP) ||
        (notice->kind == NOTICE_END && notice->phase == PHASE_FULL_EPILOGUE)) {
        bool due = map->collections % map->period == 0;
        struct rows rows = due ? rows_choose(map->collector) : (struct rows){0};
        lock_acquire(&map->collector->free_set.lock);
        map->collections++;
        if (due) {
            column_take(map, notice, &rows);
        }
        lock_release(&map->collector->free_set.lock);
    }
}

struct listener region_map_listener(struct region_map *map) {
    return (struct listener){.notice = region_map_notice, .argument = map};
}

int region_map_write(const struct region_map *map, struct output *output) {
    struct region_map *copy = native_alloc(sizeof *copy);
    if (!copy) {
        return ENOMEM;
    }
    lock_acquire(&map->collector->free_set.lock);
    *copy = *map;
    lock_release(&map->collector->free_set.lock);
    region_map_draw(copy, map->collector->space.region_size, output);
    native_free(copy);
    return 0;
}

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

static enum map_kind region_kind(struct collector *collector, const struct region *region) {
    if (!region_has_objects(region)) {
        return region_state(region) == REGION_EMPTY ? MAP_EMPTY : MAP_UNCOMMITTED;
    }
    if (pin_table_has_any(&collector->pins, region_range(&collector->space, region))) {
        return MAP_PINNED;
    }
    if (region_state(region) == REGION_COLLECTED) {
        return MAP_EVACUATED;
    }
    if (!LOAD(&region->old_bytes, RELAXED)) {
        return MAP_YOUNG;
    }
    return collector->free_set.cycle - region->born_in < MAP_AGED ? MAP_OLD : MAP_OLD_AGED;
}

/* A whole-heap mark has just found what is live. Otherwise old objects count unseen. */
static uint8_t region_cell(struct collector *collector, const struct region *region,
                           bool old_marked) {
    enum map_kind kind = region_kind(collector, region);
    size_t live = 0;
    if (kind > MAP_EMPTY) {
        live = LOAD(&region->marked_bytes, RELAXED);
        live += old_marked ? 0 : LOAD(&region->old_bytes, RELAXED);
    }
    size_t shade = size_min(live * MAP_SHADES / collector->space.region_size, MAP_SHADES - 1);
    return (uint8_t)((size_t)kind * MAP_SHADES + shade);
}

static void column_take(struct region_map *map, const struct notice *notice) {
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
        .time = notice->end - map->origin, .regions = space_regions_touched(space), .stride = 1};
    if (notice->in_pause) {
        column->pause = full ? PHASE_FULL : PHASE_DEGENERATED;
    }
    while (column->stride * MAP_ROWS < column->regions) {
        column->stride *= 2;
    }
    for (size_t row = 0; row * column->stride < column->regions; row++) {
        column->cells[row] =
            region_cell(collector, &space->regions[row * column->stride], !full && !notice->young);
    }
}

/* A full collection shows as it leaves the heap. */
static void region_map_notice(void *argument, const struct notice *notice) {
    struct region_map *map = argument;
    if ((notice->kind == NOTICE_BEGIN && notice->phase == PHASE_SWEEP) ||
        (notice->kind == NOTICE_END && notice->phase == PHASE_FULL_EPILOGUE)) {
        lock_acquire(&map->collector->free_set.lock);
        if (map->collections++ % map->period == 0) {
            column_take(map, notice);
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

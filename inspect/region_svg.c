/* Draws the region map. The cells of one colour are one path, of a stroke for each run in a row. */
#include "inspect/region_map.h"

#include <inttypes.h>

#include "base/quantity.h"
#include "os/clock.h"

/* In pixels. */
enum { LEFT = 64, TOP = 52, PLOT_WIDTH = 768, PLOT_HEIGHT = 384, WIDTH = 856, HEIGHT = 540 };
enum { BOTTOM = TOP + PLOT_HEIGHT, LEGEND = BOTTOM + 48, SWATCH = 14, TICKS = 4 };

static const struct {
    const char *name;
    const char *shades[MAP_SHADES];
} kinds[MAP_KINDS] = {
    [MAP_UNCOMMITTED] = {"Uncommitted", {"#fff"}},
    [MAP_EMPTY] = {"Empty", {"#e4e4e4"}},
    [MAP_YOUNG] = {"Young", {"#c2e8c0", "#8fd193", "#55b068", "#23823f"}},
    [MAP_OLD] = {"Old", {"#c3ddf5", "#8bbce8", "#4f95d4", "#1f68b0"}},
    [MAP_OLD_AGED] = {"Old, 16+ cycles", {"#d5cdec", "#ab9dd6", "#7e6ab8", "#4d3a8c"}},
    [MAP_EVACUATED] = {"Being evacuated", {"#ffc56e", "#fba33c", "#ec7f14", "#c25e00"}},
    [MAP_PINNED] = {"Has a pin", {"#f7b3bd", "#ee7f90", "#db4560", "#ad1636"}},
};
_Static_assert(MAP_AGED == 16, "the legend names it");

struct plot {
    const struct region_map *map;
    size_t stride, rows;
};

static unsigned cell_at(const struct plot *plot, size_t x, size_t row) {
    const struct map_column *column = &plot->map->columns[x];
    size_t region = row * plot->stride;
    return region < column->regions ? column->cells[region / column->stride] : 0;
}

static void colour_draw(const struct plot *plot, struct output *output, unsigned cell) {
    bool begun = false;
    for (size_t row = 0; row < plot->rows; row++) {
        for (size_t x = 0; x < plot->map->count; x++) {
            size_t start = x;
            while (x < plot->map->count && cell_at(plot, x, row) == cell) {
                x++;
            }
            if (x > start && !begun) {
                output_printf(output, "<path stroke=\"%s\" d=\"",
                              kinds[cell / MAP_SHADES].shades[cell % MAP_SHADES]);
                begun = true;
            }
            if (x > start) {
                output_printf(output, "M%zu %zuh%zu", start, plot->rows - 1 - row, x - start);
            }
        }
    }
    output_text(output, begun ? "\"/>\n" : "");
}

static void cells_draw(const struct plot *plot, struct output *output) {
    output_printf(output,
                  "<svg x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" viewBox=\"0 -.5 %zu %zu\" "
                  "preserveAspectRatio=\"none\" shape-rendering=\"crispEdges\" fill=\"none\">\n",
                  LEFT, TOP, PLOT_WIDTH, PLOT_HEIGHT, plot->map->count, plot->rows);
    for (unsigned cell = MAP_EMPTY * MAP_SHADES; cell < MAP_KINDS * MAP_SHADES; cell++) {
        colour_draw(plot, output, cell);
    }
    output_text(output, "</svg>\n");
}

static void label_draw(struct output *output, size_t x, size_t y, const char *anchor,
                       const char *text) {
    output_printf(output, "<text x=\"%zu\" y=\"%zu\" text-anchor=\"%s\">%s</text>\n", x, y, anchor,
                  text);
}

static size_t column_middle(const struct region_map *map, size_t x) {
    return LEFT + (2 * x + 1) * PLOT_WIDTH / (2 * map->count);
}

static void axes_draw(const struct plot *plot, size_t region_size, struct output *output) {
    const struct region_map *map = plot->map;
    size_t bytes = plot->rows * plot->stride * region_size;
    size_t unit = bytes < 16 * MB ? KB : MB;
    char text[48];
    for (size_t tick = 0; tick <= TICKS; tick++) {
        (void)snprintf(text, sizeof text, "%zu %s", bytes * tick / TICKS / unit,
                       unit == KB ? "KB" : "MB");
        label_draw(output, LEFT - 6, BOTTOM + 4 - PLOT_HEIGHT * tick / TICKS, "end", text);
        size_t x = (map->count - 1) * tick / TICKS;
        if (tick == 0 || x != (map->count - 1) * (tick - 1) / TICKS) {
            (void)snprintf(text, sizeof text, "%s s",
                           decimal_of(map->columns[x].time, SECOND).text);
            label_draw(output, column_middle(map, x), BOTTOM + 18, "middle", text);
        }
    }
    for (size_t x = 0; x < map->count; x++) {
        if (map->columns[x].pause) {
            output_printf(output, "<path d=\"M%zu %dl-3-7h6z\" stroke=\"#222\" fill=\"%s\"/>\n",
                          column_middle(map, x), TOP - 3,
                          map->columns[x].pause == PHASE_FULL ? "#222" : "#fff");
        }
    }
}

static void legend_draw(struct output *output) {
    size_t x = LEFT;
    for (size_t kind = 0; kind < MAP_KINDS; kind++) {
        for (size_t shade = 0; shade < MAP_SHADES && kinds[kind].shades[shade]; shade++) {
            output_printf(output,
                          "<rect x=\"%zu\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"%s\" "
                          "stroke=\"#bbb\"/>\n",
                          x + shade * SWATCH, LEGEND + 6, SWATCH, SWATCH,
                          kinds[kind].shades[shade]);
        }
        label_draw(output, x, LEGEND, "start", kinds[kind].name);
        x += PLOT_WIDTH / MAP_KINDS + (kind > MAP_OLD ? 8U : 0U);
    }
    label_draw(output, LEFT, LEGEND + 42, "start",
               "Darker is more live, in quarters. A hollow arrow marks a degenerated cycle, and a "
               "solid one a full collection.");
}

void region_map_draw(const struct region_map *map, size_t region_size, struct output *output) {
    output_printf(
        output,
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
        "viewBox=\"0 0 %d %d\" font-family=\"sans-serif\" font-size=\"12\" fill=\"#222\">\n"
        "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
        WIDTH, HEIGHT, WIDTH, HEIGHT);
    output_printf(output,
                  "<text x=\"%d\" y=\"26\" font-size=\"15\">Regions of %s by address, over %" PRIu64
                  " collection%s</text>\n",
                  LEFT, quantity_size_text(region_size).text, map->collections,
                  map->collections == 1 ? "" : "s");
    if (map->count) {
        const struct map_column *last = &map->columns[map->count - 1];
        struct plot plot = {map, last->stride,
                            size_max((last->regions + last->stride - 1) / last->stride, 1)};
        cells_draw(&plot, output);
        axes_draw(&plot, region_size, output);
    }
    output_printf(output,
                  "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"none\" "
                  "stroke=\"#888\"/>\n",
                  LEFT, TOP, PLOT_WIDTH, PLOT_HEIGHT);
    legend_draw(output);
    output_text(output, "</svg>\n");
}

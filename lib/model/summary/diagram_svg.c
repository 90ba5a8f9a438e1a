/* Lays a diagram out as SVG. The boxes make one column, which reads like a table. A wire to the
 * next box is straight; any other goes down a lane at the side, so none crosses a box. */
#include "model/summary/diagram.h"

#include "io/html.h"
#include "io/table/numeral.h"

#include <stdlib.h>

enum { MOST_BOXES = 4096, MOST_LANES = 64 };
/* In pixels. */
enum { WIDTH = 760, HEIGHT = 28, GAP = 12, INSET = 10, CAPTION = 26, LANE = 12, BEND = 6 };
enum { NAME_AT = 170, SHAPE_AT = 450 };
/* In characters. */
enum { LONGEST_TITLE = 20, LONGEST_NAME = 36, LONGEST_SHAPE = 28, LONGEST_CAPTION = 48 };

typedef struct {
    int top;
    int reach;      /* how many rows further down its last reader is */
    int lane;       /* of its wires to the boxes after the next */
    uint64_t taken; /* the lanes in use between it and the next */
} Row;

typedef struct {
    int top, bottom;
} Frame;

typedef struct {
    Text *page;
    const Diagram *diagram;
    int count, group_count; /* of those that are drawn */
    Row *rows;
    Frame *frames;
    int left, lanes, width, height;
} Sheet;

static void place_rows(Sheet *sheet)
{
    const DiagramGroup *groups = sheet->diagram->groups.items;
    LIST(int) open = {0};
    int y = 1, deepest = 0;
    for (int i = 0; i < sheet->count; i++) {
        while (sheet->group_count < sheet->diagram->groups.count &&
               groups[sheet->group_count].first == i) {
            sheet->frames[sheet->group_count].top = y;
            LIST_PUSH(sheet->page->arena, &open, sheet->group_count++);
            y += CAPTION;
        }
        deepest = (int)max_i64(deepest, open.count);
        sheet->rows[i].top = y;
        y += HEIGHT;
        while (open.count &&
               (groups[open.items[open.count - 1]].end == i + 1 || i + 1 == sheet->count)) {
            y += INSET;
            sheet->frames[open.items[--open.count]].bottom = y;
        }
        y += GAP;
    }
    sheet->left = 1 + deepest * INSET;
    sheet->height = y - GAP + 1;
}

static int compare_reaches(const void *a, const void *b)
{
    const Row *first = *(Row *const *)a, *second = *(Row *const *)b;
    return first->reach != second->reach ? first->reach - second->reach : first->top - second->top;
}

/* The short wires choose first, so that the long ones go round them. */
static void choose_lanes(Sheet *sheet)
{
    Row **order = NEW_ARRAY(sheet->page->arena, Row *, sheet->count);
    for (int i = 0; i < sheet->count; i++) {
        order[i] = &sheet->rows[i];
        LIST_EACH (source, &sheet->diagram->boxes.items[i].sources)
            sheet->rows[*source].reach = i - *source;
    }
    qsort(order, (size_t)sheet->count, sizeof(Row *), compare_reaches);
    for (int i = 0; i < sheet->count; i++) {
        Row *row = order[i];
        if (row->reach < 2)
            continue;
        uint64_t taken = 0;
        for (int down = 0; down < row->reach; down++)
            taken |= row[down].taken;
        row->lane = ~taken ? __builtin_ctzll(~taken) : MOST_LANES - 1;
        for (int down = 0; down < row->reach; down++)
            row[down].taken |= UINT64_C(1) << row->lane;
        sheet->lanes = (int)max_i64(sheet->lanes, row->lane + 1);
    }
    sheet->width = 2 * sheet->left + WIDTH + (sheet->lanes ? sheet->lanes + 1 : 0) * LANE;
}

static void draw_text(Text *page, const char *style, int x, int y, const char *text, int most)
{
    if (*text)
        text_append(page, "<text class=\"%s\" x=\"%d\" y=\"%d\">%s</text>", style, x, y,
                    html_brief(page->arena, text, most));
}

static void draw_parameters(const Sheet *sheet, int y, int64_t count)
{
    draw_text(sheet->page, "soft end", sheet->left + WIDTH - INSET, y,
              count ? numeral_grouped(sheet->page->arena, (double)count) : "", LONGEST_TITLE);
}

static void draw_group(const Sheet *sheet, const LayerSummary *layer, Frame frame)
{
    Text *page = sheet->page;
    int x = 1 + layer->depth * INSET, baseline = frame.top + CAPTION - 9;
    text_append(page,
                "<g class=\"group\"><rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" rx=\"9\"/>",
                x, frame.top, sheet->width - 2 * x, frame.bottom - frame.top);
    draw_text(page, "soft", x + INSET, baseline,
              text_format(page->arena, "%s %s", layer->class_name, layer->name), LONGEST_CAPTION);
    draw_parameters(sheet, baseline, layer->parameters);
    text_append(page, "</g>\n");
}

static void draw_box(const Sheet *sheet, const DiagramBox *box, int top)
{
    static const char *const styles[] = {
        [BOX_PORT] = "port", [BOX_LAYER] = "layer", [BOX_OP] = "op"};
    Text *page = sheet->page;
    Arena *arena = page->arena;
    int x = sheet->left, baseline = top + HEIGHT / 2 + 4;
    text_append(page, "<g class=\"%s%s\"><title>%s %s %s</title>", styles[box->kind],
                box->parameters ? " learnt" : "", html_text(arena, box->title),
                html_text(arena, box->name),
                box->output ? html_text(arena, type_text(arena, box->output)) : "");
    text_append(page, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" rx=\"%d\"/>", x, top,
                WIDTH, HEIGHT, box->kind == BOX_PORT ? HEIGHT / 2 : BEND);
    draw_text(page, "class", x + GAP, baseline, box->title, LONGEST_TITLE);
    draw_text(page, "name", x + NAME_AT, baseline, box->name, LONGEST_NAME);
    draw_text(page, "soft", x + SHAPE_AT, baseline,
              box->output ? shape_text(arena, &box->output->shape) : "", LONGEST_SHAPE);
    draw_parameters(sheet, baseline, box->parameters);
    text_append(page, "</g>\n");
}

static void draw_wire(const Sheet *sheet, const Row *from, const Row *to)
{
    if (to == from + 1) {
        text_append(sheet->page, "<path class=\"wire\" d=\"M%d %dV%dm-3 -4l3 4l3 -4\"/>\n",
                    sheet->left + WIDTH / 2, from->top + HEIGHT + 1, to->top - 1);
        return;
    }
    /* It leaves below the middle and arrives above, so that two in one lane stay apart. */
    int edge = sheet->left + WIDTH + 1;
    text_append(
        sheet->page,
        "<path class=\"skip\" d=\"M%d %dH%dq%d 0 %d %dV%dq0 %d %d %dH%dm4 -3l-4 3l4 3\"/>\n", edge,
        from->top + HEIGHT - 9, edge + (from->lane + 1) * LANE, BEND, BEND, BEND,
        to->top + 9 - BEND, BEND, -BEND, BEND, edge);
}

void diagram_svg(Text *page, const Diagram *diagram)
{
    Sheet sheet = {page, diagram, (int)min_i64(diagram->boxes.count, MOST_BOXES)};
    sheet.rows = NEW_ARRAY(page->arena, Row, sheet.count);
    sheet.frames = NEW_ARRAY(page->arena, Frame, diagram->groups.count);
    place_rows(&sheet);
    choose_lanes(&sheet);
    text_append(page, "<svg class=\"diagram\" width=\"%d\" height=\"%d\">\n", sheet.width,
                sheet.height);
    for (int i = 0; i < sheet.group_count; i++)
        draw_group(&sheet, diagram->groups.items[i].layer, sheet.frames[i]);
    for (int i = 0; i < sheet.count; i++) {
        draw_box(&sheet, &diagram->boxes.items[i], sheet.rows[i].top);
        LIST_EACH (source, &diagram->boxes.items[i].sources)
            draw_wire(&sheet, &sheet.rows[*source], &sheet.rows[i]);
    }
    text_append(page, "</svg>\n");
    if (sheet.count < diagram->boxes.count)
        text_append(page,
                    "<p>These are the first %d boxes of %d; tch inspect --dot gives all.</p>\n",
                    sheet.count, diagram->boxes.count);
}

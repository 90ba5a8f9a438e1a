/* Shows a model's summary in a page. */
#include "model/summary/summary.h"

#include "base/path.h"
#include "io/html.h"
#include "io/table/numeral.h"
#include "model/summary/diagram.h"

enum { MOST_CLASSES_NAMED = 6, LONGEST_CELL = 80 };

static void show_totals(Text *page, const Summary *summary)
{
    Arena *arena = page->arena;
    size_t bytes = 0;
    LIST_EACH (named, &summary->tensors)
        bytes += tensor_bytes(&named->tensor);
    text_append(page, "<dl class=\"facts\">\n");
    html_fact(page, "parameters", numeral_grouped(arena, (double)summary->parameters),
              text_format(arena, "%s in the state_dict", numeral_bytes(arena, bytes)));
    html_fact(page, "FLOPs", numeral_grouped(arena, summary->flops), summary_sizes(arena, summary));
    int classes = summary->model->data.schema.classes.count;
    if (classes) {
        Text names = {.arena = arena};
        for (int i = 0; i < classes && i <= MOST_CLASSES_NAMED; i++)
            text_append(&names, "%s%s", i ? ", " : "",
                        i < MOST_CLASSES_NAMED ? summary->model->data.schema.classes.items[i]
                                               : "…");
        html_fact(page, "classes", numeral_grouped(arena, classes), text_string(&names));
    }
    if (summary->model->step)
        html_fact(page, "step", numeral_grouped(arena, (double)summary->model->step), "");
    text_append(page, "</dl>\n");
}

static void show_layers(Text *page, const Summary *summary)
{
    Arena *arena = page->arena;
    text_append(page, "<details class=\"card\"><summary>Every layer, with its FLOPs</summary>\n"
                      "<table><tr><th>layer</th><th>class</th><th>output shape</th>"
                      "<th class=\"number\">parameters</th><th class=\"number\">FLOPs</th></tr>\n");
    LIST_EACH (layer, &summary->layers)
        text_append(page,
                    "<tr><td style=\"text-indent:%dem\">%s</td><td>%s</td><td>%s</td>"
                    "<td class=\"number\">%s</td><td class=\"number\">%s</td></tr>\n",
                    layer->depth, html_brief(arena, layer->name, LONGEST_CELL),
                    html_brief(arena, layer->class_name, LONGEST_CELL),
                    layer->output ? html_text(arena, shape_text(arena, &layer->output->shape)) : "",
                    numeral_grouped(arena, (double)layer->parameters),
                    numeral_grouped(arena, layer->flops));
    text_append(page, "</table></details>\n");
}

void summary_show(Text *page, const Summary *summary)
{
    Diagram diagram = diagram_of(page->arena, summary);
    show_totals(page, summary);
    text_append(
        page,
        "<div class=\"card\"><h3>Data flow<small>with output shapes and parameters</small></h3>\n");
    diagram_svg(page, &diagram);
    text_append(page, "</div>\n");
    if (summary->layers.count)
        show_layers(page, summary);
}

const char *summary_html(Arena *arena, const Summary *summary)
{
    Text page = {.arena = arena};
    const char *path = summary->model->name;
    html_begin(&page, path_name(path), 0);
    text_append(&page, "<header><h1>%s</h1><p>%s · %s</p></header>\n",
                html_text(arena, path_name(path)), summary->kind, html_text(arena, path));
    summary_show(&page, summary);
    html_end(&page);
    return text_string(&page);
}

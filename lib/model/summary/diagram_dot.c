/* Spells a diagram in Graphviz's language. */
#include "model/summary/diagram.h"

#include "io/html.h"
#include "io/table/numeral.h"

enum { LONGEST_LINE = 120 };

static const char *const box_styles[] = {
    [BOX_PORT] = ", color=\"#15803d\", fillcolor=\"#e7f6ec\"",
    [BOX_LAYER] = "",
    [BOX_OP] = ", style=\"rounded,filled,dashed\"",
};

/* Graphviz reads HTML's entities in any label, and escapes of its own after a backslash. */
static void append_words(Text *dot, const char *before, const char *words)
{
    if (*words)
        text_append(dot, "%s", before);
    for (const char *c = html_brief(dot->arena, words, LONGEST_LINE); *c; c++)
        text_append(dot, *c == '\\' ? "\\%c" : "%c", *c);
}

static void append_box(Text *dot, const DiagramBox *box, int number, int depth)
{
    text_append(dot, "%*sn%d [label=\"", 2 * depth + 2, "", number);
    append_words(dot, "", box->title);
    append_words(dot, " ", box->name);
    append_words(dot, "\\n", box->output ? shape_text(dot->arena, &box->output->shape) : "");
    if (box->parameters)
        text_append(dot, "\\n%s parameter%s", numeral_grouped(dot->arena, (double)box->parameters),
                    box->parameters == 1 ? "" : "s");
    text_append(dot, "\"%s%s];\n", box_styles[box->kind],
                box->parameters ? ", color=\"#2563eb\", fillcolor=\"#eaf1ff\"" : "");
}

const char *diagram_dot(Arena *arena, const Diagram *diagram)
{
    Text dot = {.arena = arena};
    text_append(&dot, "digraph model {\n"
                      "  graph [fontname=Helvetica, fontsize=10, ranksep=0.3, labeljust=l, "
                      "style=rounded, color=\"#c5cad6\"];\n"
                      "  node [fontname=Helvetica, fontsize=11, shape=box, "
                      "style=\"rounded,filled\", color=\"#98a1b3\", fillcolor=white];\n"
                      "  edge [color=\"#626b7d\", arrowsize=0.7];\n");
    LIST(int) ends = {0}; /* of the groups that are open */
    for (int i = 0, next = 0; i < diagram->boxes.count; i++) {
        for (; next < diagram->groups.count && diagram->groups.items[next].first == i; next++) {
            const DiagramGroup *group = &diagram->groups.items[next];
            text_append(&dot, "%*ssubgraph cluster_%d { label=\"", 2 * ends.count + 2, "", next);
            append_words(&dot, "", group->layer->class_name);
            append_words(&dot, " ", group->layer->name);
            text_append(&dot, "\";\n");
            LIST_PUSH(arena, &ends, group->end);
        }
        append_box(&dot, &diagram->boxes.items[i], i, ends.count);
        for (; ends.count && ends.items[ends.count - 1] == i + 1; ends.count--)
            text_append(&dot, "%*s}\n", 2 * ends.count, "");
    }
    for (int i = 0; i < diagram->boxes.count; i++)
        LIST_EACH (source, &diagram->boxes.items[i].sources)
            text_append(&dot, "  n%d -> n%d;\n", *source, i);
    text_append(&dot, "}\n");
    return text_string(&dot);
}

/* Writes graphs and nodes as text. Values are numbered in the order that they appear, so a pass
 * that changes nothing changes no text. */
#include "graph/print.h"

#include "base/path.h"
#include "graph/rewrite.h"
#include "graph/traits.h"
#include "tensor/ops/lowered.h"

#include <inttypes.h>

enum { INDENT = 4 };

typedef struct {
    Text *text;
    int indent;
    const char *const *notes;
    int *numbers; /* by value id, from 1; 0 until it has appeared */
    int count;
} Printer;

static const void *member_of(const Node *node, const Field *field)
{
    return (const char *)node->attributes + field->offset;
}

static const char *instruction_name(const Instruction *instruction)
{
    return instruction->is_cast ? dtype_names[instruction->dtype]
                                : scalar_names[instruction->function];
}

/* ---- In brief ---- */

static void add_phrase(Text *text, const char *phrase)
{
    text_append(text, "%s%s", text->length ? ", " : "", phrase);
}

/* `prefix` and then "2x2". */
static void add_sizes_phrase(Text *text, const char *prefix, const Ints *sizes)
{
    add_phrase(text, prefix);
    for (int i = 0; i < sizes->count; i++)
        text_append(text, "%s%" PRId64, i ? "x" : "", sizes->items[i]);
}

static bool are_all_ones(const Ints *sizes)
{
    for (int i = 0; i < sizes->count; i++)
        if (sizes->items[i] != 1)
            return false;
    return true;
}

static void add_footprint_phrases(Text *text, Footprint footprint)
{
    const Window *window = footprint.window;
    add_sizes_phrase(text, "", &window->size);
    if (!are_all_ones(&window->stride))
        add_sizes_phrase(text, "stride ", &window->stride);
    if (!are_all_ones(&window->dilation))
        add_sizes_phrase(text, "dilation ", &window->dilation);
    if (footprint.groups > 1)
        text_append(text, ", %" PRId64 " groups", footprint.groups);
}

static void add_field_phrase(Text *text, const Field *field, const void *member)
{
    if (field->kind == FIELD_BOOL && *(const bool *)member)
        add_phrase(text, field->name);
    else if (field->kind == FIELD_ENUM)
        add_phrase(text, field->choices[*(const int *)member]);
}

/* What a lowered product takes this input for, if it is none of its factors; else NULL. */
static const char *role_of(const Node *node, int input)
{
    static const char *const roles[PRODUCT_INPUT_COUNT] = {
        [PRODUCT_BIAS] = "bias", [PRODUCT_RESIDUAL] = "residual", [PRODUCT_GATE] = "gate"};
    return node->op->infer == op_lowered_matmul.infer ? roles[input] : NULL;
}

const char *node_brief(Arena *arena, const Node *node)
{
    Text text = {.arena = arena};
    const Traits *traits = traits_of(node->op);
    if (traits->footprint)
        add_footprint_phrases(&text, traits->footprint(node));
    for (const Field *field = node->op->fields; field && field->name; field++)
        add_field_phrase(&text, field, member_of(node, field));
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && role_of(node, i))
            add_phrase(&text, role_of(node, i));
    const ChainAttributes *chain = node->op == &op_chain ? node->attributes : NULL;
    for (int i = 0; chain && i < chain->count; i++)
        text_append(&text, "%s%s", i ? " " : "", instruction_name(&chain->instructions[i]));
    return text_string(&text);
}

const char *place_text(Arena *arena, Place place)
{
    Text text = {.arena = arena};
    if (place.file)
        text_append(&text, "%s", path_name(place.file));
    if (place.file && place.line)
        text_append(&text, ":%d", place.line);
    const Callee *callee = place.callee;
    if (callee && callee->module && callee->module[0])
        text_append(&text, "%s%s", text.length ? " " : "", callee->module);
    if (callee && callee->is_gradient)
        add_phrase(&text, "backward");
    return text_string(&text);
}

/* ---- In full ---- */

static void print_slot(Text *text, const Slot *slot)
{
    text_append(text, "@%s", slot->name ? slot->name : "");
    /* Only the names in a state_dict are sure to differ. */
    if (slot->name && (slot->kind == SLOT_PARAMETER || slot->kind == SLOT_BUFFER))
        return;
    for (int i = 0; i < slot->store->slots.count; i++)
        if (slot->store->slots.items[i] == slot)
            text_append(text, "#%d", i);
}

static void print_value(Printer *p, const Value *value)
{
    if (!value) {
        text_append(p->text, "None");
    } else if (value->slot) {
        print_slot(p->text, value->slot);
    } else if (value->constant && tensor_count(value->constant) == 1) {
        text_append(p->text, "%.7g", tensor_get(value->constant, 0));
    } else if (value->constant) {
        text_append(p->text, "constant %s", type_text(p->text->arena, &value->type));
    } else {
        if (!p->numbers[value->id])
            p->numbers[value->id] = ++p->count;
        text_append(p->text, "%%%d", p->numbers[value->id]);
    }
}

static void print_definition(Printer *p, const Value *value)
{
    print_value(p, value);
    text_append(p->text, ": %s", type_text(p->text->arena, &value->type));
    if (p->notes && p->notes[value->id])
        text_append(p->text, " {%s}", p->notes[value->id]);
}

static void print_term(Printer *p, const Node *node, int term)
{
    if (term < node->input_count)
        print_value(p, node->inputs[term]);
    else
        text_append(p->text, "t%d", term - node->input_count + 1);
}

static void print_instructions(Printer *p, const Node *node)
{
    const ChainAttributes *chain = node->attributes;
    for (int i = 0; i < chain->count; i++) {
        const Instruction *instruction = &chain->instructions[i];
        text_append(p->text, "%*s", p->indent + INDENT, "");
        for (int j = 0; j < chain->output_count; j++) {
            if (chain->outputs[j] == node->input_count + i) {
                print_value(p, node->outputs[j]);
                text_append(p->text, " = ");
            }
        }
        text_append(p->text, "t%d = %s(", i + 1, instruction_name(instruction));
        for (int j = 0; j < instruction_arity(instruction); j++) {
            text_append(p->text, "%s", j ? ", " : "");
            print_term(p, node, instruction->operands[j]);
        }
        text_append(p->text, ")\n");
    }
}

static void print_arguments(Printer *p, const Node *node)
{
    int count = node->input_count;
    while (count > 0 && !node->inputs[count - 1])
        count--;
    for (int i = 0; i < count; i++) {
        const char *role = role_of(node, i);
        if (role && !node->inputs[i])
            continue;
        text_append(p->text, "%s%s%s", i ? ", " : "", role ? role : "", role ? "=" : "");
        print_value(p, node->inputs[i]);
    }
    for (const Field *field = node->op->fields; field && field->name; field++) {
        if (field->kind == FIELD_GRAPH)
            continue;
        text_append(p->text, "%s", count++ ? ", " : "");
        op_print_attributes(p->text, &(Op){.fields = (const Field[]){*field, {0}}},
                            node->attributes);
    }
}

static void print_graph(Text *text, const Graph *g, const char *const *notes, int indent);

static void print_node(Printer *p, const Node *node)
{
    Text *text = p->text;
    text_append(text, "%*s", p->indent, "");
    for (int i = 0; i < node->output_count; i++) {
        text_append(text, "%s", i ? ", " : "");
        print_definition(p, node->outputs[i]);
    }
    text_append(text, " = %s(", node->op->name);
    print_arguments(p, node);
    const char *place = place_text(text->arena, node->place);
    text_append(text, ")%s%s\n", place[0] ? "  # " : "", place);
    if (node->op == &op_chain)
        print_instructions(p, node);
    for (const Field *field = node->op->fields; field && field->name; field++) {
        if (field->kind == FIELD_GRAPH) {
            text_append(text, "%*s%s:\n", p->indent + INDENT, "", field->name);
            print_graph(text, *(const Graph *const *)member_of(node, field), NULL,
                        p->indent + 2 * INDENT);
        }
    }
}

static void print_graph(Text *text, const Graph *g, const char *const *notes, int indent)
{
    Printer p = {text, indent, notes, NEW_ARRAY(text->arena, int, g->values.count)};
    LIST_EACH (input, &g->inputs) {
        text_append(text, "%*s", indent, "");
        const char *name = (*input)->name;
        print_definition(&p, *input);
        text_append(text, " = input %s\n", name ? name : "");
    }
    const int *uses = graph_count_uses(text->arena, g);
    LIST_EACH (node, &g->nodes)
        if (node_is_live(*node, uses))
            print_node(&p, *node);
    LIST_EACH (output, &g->outputs) {
        text_append(text, "%*soutput %s = ", indent, "", output->name ? output->name : "");
        print_value(&p, output->value);
        text_append(text, "\n");
    }
    LIST_EACH (update, &g->updates) {
        text_append(text, "%*supdate ", indent, "");
        print_slot(text, update->slot);
        text_append(text, " = ");
        print_value(&p, update->value);
        text_append(text, "\n");
    }
}

const char *graph_text(Arena *arena, const Graph *g, const char *const *notes)
{
    Text text = {.arena = arena};
    print_graph(&text, g, notes, 0);
    return text_string(&text);
}

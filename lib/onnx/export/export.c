/* Exports a graph: lowers it to what ONNX has, and drafts that node by node. */
#include "onnx/export.h"

#include "onnx/export/forms.h"
#include "onnx/export/lower.h"
#include "passes/passes.h"
#include "tensor/ops/complex.h"

static const char *title_of(const Slot *slot)
{
    return slot->name ? slot->name : "a tensor";
}

/* A complex weight is stored as pairs, since only op_view_as_real reads it. */
static const Tensor *as_floats(Draft *d, const Tensor *tensor)
{
    Tensor pairs = tensor_as_real(tensor);
    return pairs.dtype == tensor->dtype ? tensor : arena_copy(d->arena, &pairs, sizeof pairs);
}

static void refuse_complex(Draft *d, const Value *value, const char *what, const char *name)
{
    if (value && dtype_is_complex(value->type.dtype))
        draft_refuse(
            d, text_format(d->arena, "the complex %s '%s' (see torch.view_as_real)", what, name));
}

static void draft_weight(Translation *t, const Value *value)
{
    Draft *d = t->draft;
    if (value->kind == VALUE_CONSTANT) {
        bool small = tensor_count(value->constant) <= MAX_RANK;
        const Tensor *floats = as_floats(d, value->constant);
        t->wires[value->id] = small ? draft_literal(d, floats) : draft_initializer(d, NULL, floats);
    } else if (value->kind == VALUE_SLOT) {
        const Slot *slot = value->slot;
        if (!slot->tensor.data && tensor_count(&slot->tensor))
            fail(d->error, "cannot export to ONNX: '%s' has no value yet", title_of(slot));
        t->wires[value->id] = draft_initializer(d, slot->name, as_floats(d, &slot->tensor));
    }
}

/* Its results get wires that lead nowhere, so that the search for more to refuse can go on. */
static void refuse_node(Translation *t, const Node *node)
{
    Draft *d = t->draft;
    draft_refuse(d, text_format(d->arena, "the op '%s'", node->op->name));
    for (int i = 0; i < node->output_count; i++)
        t->wires[node->outputs[i]->id] = NEW(d->arena, Wire);
}

static void draft_node(Translation *t, const Node *node)
{
    Draft *d = t->draft;
    d->place = node->place;
    Form *form = form_of(node->op);
    if (!form) {
        refuse_node(t, node);
        return;
    }
    for (int i = 0; i < node->input_count && node->op != &op_view_as_real; i++)
        refuse_complex(d, node->inputs[i], "operand of", node->op->name);
    Wire **inputs = NEW_ARRAY(d->arena, Wire *, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = node->inputs[i] ? t->wires[node->inputs[i]->id] : NULL;
    Wire *result = form(t, node, inputs);
    result->type = &node->outputs[0]->type;
    t->wires[node->outputs[0]->id] = result;
}

void translate_graph(Draft *d, const Graph *source, Wire *const *inputs)
{
    LIST_EACH (input, &source->inputs)
        refuse_complex(d, *input, "input", (*input)->name);
    LIST_EACH (output, &source->outputs)
        refuse_complex(d, output->value, "output", output->name);
    source = pass_dissolve_complex(d->arena, source, d->error);
    const Graph *g = lower_for_onnx(d->arena, source, d->opset, d->error);
    if (!g)
        return;
    Translation t = {d, NEW_ARRAY(d->arena, Wire *, g->values.count),
                     graph_count_uses(d->arena, g)};
    for (int i = 0; i < g->inputs.count; i++)
        t.wires[g->inputs.items[i]->id] = inputs[i];
    LIST_EACH (value, &g->values) {
        if (t.uses[(*value)->id])
            draft_weight(&t, *value);
    }
    LIST_EACH (node, &g->nodes) {
        if (node_is_live(*node, t.uses))
            draft_node(&t, *node);
    }
    d->place = (Place){0};
    LIST_EACH (update, &g->updates)
        draft_refuse(
            d, text_format(d->arena, "a change to '%s' as the model runs", title_of(update->slot)));
    LIST_EACH (output, &g->outputs)
        draft_output(d, output->name, &output->value->type, t.wires[output->value->id]);
}

/* The cure comes first, since a long list is cut short. */
static void report_refusals(const Draft *d)
{
    int enough = 0;
    Text list = {.arena = d->arena};
    LIST_EACH (refusal, &d->refusals) {
        enough = (int)max_i64(enough, refusal->opset);
        text_append(&list, "\n  %s", refusal->text);
        if (refusal->opset != NO_OPSET)
            text_append(&list, " needs opset %d", refusal->opset);
    }
    if (enough == NO_OPSET)
        fail_usage(d->error, "ONNX cannot express this model; export bytecode%s", list.data);
    else if (enough)
        fail_usage(d->error, "ONNX's opset %d cannot express this model; give --opset %d%s",
                   d->opset, enough, list.data);
}

bool onnx_export(const char *path, const Bundle *bundle, OnnxExport *options, Error *error)
{
    Arena *arena = arena_new();
    Draft *d = draft_new(arena, options->opset ? options->opset : ONNX_USUAL_OPSET, error);
    LIST_EACH (input, &bundle->graph->inputs)
        draft_input(d, (*input)->name, &(*input)->type);
    translate_graph(d, bundle->graph, d->inputs.items);
    report_refusals(d);
    bool done =
        !failed(error) && message_write(arena, draft_message(d, bundle), path, options, error);
    arena_free(arena);
    return done;
}

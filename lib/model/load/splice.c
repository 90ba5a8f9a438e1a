/* The work on graphs that load() needs: at a model's inputs, inside it, and where it is cut. */
#include "model/load/splice.h"

#include "graph/control.h"
#include "graph/rewrite.h"

Values splice_inputs(Graph *g, const Model *host, const Model *model, Values given)
{
    for (int i = 0; model->has_transforms && i < given.count; i++)
        given.items[i] = transforms_undo(&host->data.transforms, given.items[i]);
    return (Values){transforms_apply(&model->data.transforms, g, given), given.count};
}

/* ONNX is built again at any sizes, and only a fixed batch tends to spoil that in silence. */
static bool may_differ(const Model *model, int axis, Dim size)
{
    return !dim_is_known(size) || (model->onnx && (axis > 0 || dim_is(size, 1)));
}

static const char *cure_for(const Model *model, const Type *wanted, const Type *given)
{
    bool is_batch = wanted->dtype == given->dtype && wanted->shape.rank == given->shape.rank;
    return model->onnx && is_batch ? "; export it with a free batch" : "";
}

static bool fits(const Model *model, const Type *wanted, const Type *given)
{
    if (wanted->shape.rank == 0 && model->onnx && !model->onnx->has_ranks)
        return wanted->dtype == given->dtype;
    bool sound = wanted->dtype == given->dtype && wanted->shape.rank == given->shape.rank;
    for (int axis = 0; sound && axis < wanted->shape.rank; axis++)
        sound = may_differ(model, axis, wanted->shape.dims[axis]) ||
                dim_equal(wanted->shape.dims[axis], given->shape.dims[axis]);
    return sound;
}

bool splice_check_inputs(Graph *g, const Model *model, Values inputs)
{
    if (inputs.count != model->inputs.count)
        graph_fail(g, "%s takes %d input%s but gets %d", model->name, model->inputs.count,
                   model->inputs.count == 1 ? "" : "s", inputs.count);
    for (int i = 0; i < inputs.count && !failed(g->error); i++) {
        const Input *input = &(model->onnx ? &model->onnx->inputs : &model->inputs)->items[i];
        if (!fits(model, &input->type, &inputs.items[i]->type))
            graph_fail(g, "%s takes %s as '%s' but gets %s%s", model->name,
                       type_text(g->arena, &input->type), input->name,
                       type_text(g->arena, &inputs.items[i]->type),
                       cure_for(model, &input->type, &inputs.items[i]->type));
    }
    return !failed(g->error);
}

/* ---- Bytecode ---- */

/* The state is the number to add to each random op's site. */
static void renumber(Rewrite *rewrite, const Node *node)
{
    Graph *g = rewrite->target;
    Node copy = *node;
    char *attributes = arena_copy(g->arena, node->attributes, node->op->attributes_size);
    if (node->op == &op_random)
        ((RandomAttributes *)attributes)->site += *(const int64_t *)rewrite->state;
    for (const Field *field = node->op->fields; field && field->name; field++) {
        if (field->kind == FIELD_GRAPH) {
            const Graph **body = (const Graph **)(attributes + field->offset);
            *body = graph_rewrite(g->arena, *body, renumber, rewrite->state, g->error);
        }
    }
    copy.attributes = attributes;
    rewrite_keep(rewrite, &copy);
}

NamedValues splice_bytecode(Graph *g, const Model *model, Values inputs)
{
    NamedValues outputs = {0};
    int64_t first_site = g->random_sites;
    if (!splice_check_inputs(g, model, inputs))
        return outputs;
    Graph *source = graph_rewrite(g->arena, model->graph, renumber, &first_site, g->error);
    if (!source)
        return outputs;
    source->random_sites += first_site;
    Values values = graph_inline(g, source, inputs.items);
    for (int i = 0; i < values.count; i++)
        LIST_PUSH(g->arena, &outputs, (NamedValue){source->outputs.items[i].name, values.items[i]});
    return outputs;
}

/* ---- Cutting ---- */

void cut_offer(Cut *cut, const Graph *g, const char *name, Value *value)
{
    if (!text_equal(name, cut->nearest.word)) {
        suggestion_offer(&cut->nearest, name);
        return;
    }
    cut->value = value;
    cut->updates.count = 0;
    LIST_EACH (update, &g->updates)
        LIST_PUSH(g->arena, &cut->updates, *update);
}

Value *cut_make(Cut *cut, Graph *g, const Model *model)
{
    if (!cut->value)
        return graph_fail(g, "%s has no output%s named '%s'%s", model->name,
                          model->root ? " or layer" : "", cut->nearest.word,
                          cut->nearest.best ? suggestion_hint(&cut->nearest)
                                            : "; tch inspect lists them");
    for (int i = 0; i < g->updates.count; i++) {
        Update *update = &g->updates.items[i];
        update->value = i < cut->updates.count ? cut->updates.items[i].value
                                               : graph_slot_before(g, update->slot);
    }
    return cut->value;
}

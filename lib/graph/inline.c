/* Copies one graph into another, with its free dimensions renamed. */
#include "graph/control.h"
#include "graph/rewrite.h"

typedef struct {
    Dim symbol, size;
} Renaming;

typedef LIST(Renaming) Renamings;

static Dim rename_dim(const Renamings *renamings, Dim dim)
{
    DimParts parts = dim_split(dim);
    LIST_EACH (renaming, renamings)
        if (dim_equal(renaming->symbol, dim))
            return renaming->size;
    if (parts.kind == DIM_NUMBER || parts.kind == DIM_SYMBOL)
        return dim;
    return dim_combine(parts.kind, rename_dim(renamings, parts.left),
                       rename_dim(renamings, parts.right));
}

static Shape rename_shape(const Renamings *renamings, Shape shape)
{
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = rename_dim(renamings, shape.dims[axis]);
    return shape;
}

static void copy_node(Rewrite *rewrite, const Node *node);

static const Graph *rename_graph(Rewrite *outer, const Graph *source)
{
    Graph *g = graph_new(outer->target->arena, outer->target->error);
    LIST_EACH (input, &source->inputs)
        graph_inner_input(
            g, NULL,
            (Type){(*input)->type.dtype, rename_shape(outer->state, (*input)->type.shape)});
    Rewrite rewrite = rewrite_start(g, source, g->inputs.items, outer->state);
    Values outputs = rewrite_finish(&rewrite, copy_node);
    LIST_EACH (output, &outputs)
        graph_output(g, "result", *output);
    return g;
}

static void copy_node(Rewrite *rewrite, const Node *node)
{
    Graph *g = rewrite->target;
    Renamings *renamings = rewrite->state;
    if (node->op == &op_measure) { /* Each copy measures a size of its own. */
        Dim count = graph_measure(g, rewrite_image(rewrite, node->inputs[0]));
        Dim symbol = ((const MeasureAttributes *)node->attributes)->symbol;
        LIST_PUSH(g->arena, renamings, (Renaming){symbol, dim_add(count, dim_of(1))});
        rewrite_replace(rewrite, node->outputs[0], rewrite_image(rewrite, node->inputs[0]));
        return;
    }
    Node copy = *node;
    char *attributes = arena_copy(g->arena, node->attributes, node->op->attributes_size);
    for (const Field *field = node->op->fields; field && field->name; field++) {
        void *member = attributes + field->offset;
        if (field->kind == FIELD_DIM)
            *(Dim *)member = rename_dim(renamings, *(Dim *)member);
        else if (field->kind == FIELD_SHAPE)
            *(Shape *)member = rename_shape(renamings, *(Shape *)member);
        else if (field->kind == FIELD_GRAPH && renamings->count)
            *(const Graph **)member = rename_graph(rewrite, *(const Graph **)member);
    }
    copy.attributes = attributes;
    rewrite_keep(rewrite, &copy);
}

/* The first size that stands in a symbol's place names it. */
static void match_symbols(Arena *arena, const Value *input, const Value *given,
                          Renamings *renamings)
{
    for (int axis = 0; axis < value_rank(input); axis++) {
        Dim dim = value_dim(input, axis);
        if (dim_split(dim).kind == DIM_SYMBOL && !dim_equal(dim, value_dim(given, axis)))
            LIST_PUSH(arena, renamings, (Renaming){dim, value_dim(given, axis)});
    }
}

Values graph_inline(Graph *g, const Graph *source, Value *const *inputs)
{
    Renamings renamings = {0};
    g->random_sites = max_i64(g->random_sites, source->random_sites);
    for (int i = 0; i < source->inputs.count; i++)
        match_symbols(g->arena, source->inputs.items[i], inputs[i], &renamings);
    Rewrite rewrite = rewrite_start(g, source, inputs, &renamings);
    LIST_EACH (value, &source->values)
        if ((*value)->kind == VALUE_SLOT)
            rewrite_replace(&rewrite, *value, graph_slot(g, (*value)->slot));
    return rewrite_finish(&rewrite, copy_node);
}

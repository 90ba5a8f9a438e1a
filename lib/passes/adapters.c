/* Carries the two factors of each adapter through its weight's views, to where it is used. */
#include "passes/adapters.h"

#include "graph/ops.h"
#include "graph/rewrite.h"

/* What is to be added to a value: left [rows, rank] times right [rank, rest...]. */
typedef struct {
    Adapter *adapter; /* NULL if nothing is */
    Value *left, *right;
    bool is_transposed;
} Change;

typedef struct {
    Change *changes; /* by a source value's id */
    AdapterWay way;
} Adaptation;

/* The factors are read where they are first needed, so that a recomputed span holds its own. */
static Change change_of(Rewrite *rewrite, const Value *value)
{
    Graph *g = rewrite->target;
    Change change = value ? ((Adaptation *)rewrite->state)->changes[value->id] : (Change){0};
    if (change.adapter && !change.left) {
        const Adapter *adapter = change.adapter;
        Value *scaled = graph_mul(g, graph_slot(g, adapter->b), graph_slot(g, adapter->scale));
        change.left = graph_cast(g, scaled, value->type.dtype);
        change.right = graph_cast(g, graph_slot(g, adapter->a), value->type.dtype);
    }
    return change;
}

/* False if the node is no view or cast that keeps the factors apart. */
static bool follow_view(Graph *g, const Node *node, Change *change)
{
    if (node->op == &op_cast) {
        change->left = graph_cast(g, change->left, node->outputs[0]->type.dtype);
        change->right = graph_cast(g, change->right, node->outputs[0]->type.dtype);
    } else if (node->op == &op_slice) {
        const SliceAttributes *slice = node->attributes;
        Value **factor = slice->axis == 0 ? &change->left : &change->right;
        *factor = graph_slice(g, *factor, *slice);
    } else if (node->op == &op_permute && value_rank(node->inputs[0]) == 2) {
        if (((const PermuteAttributes *)node->attributes)->order.items[0] == 1)
            *change = (Change){change->adapter, graph_transpose(g, change->right, 0, 1),
                               graph_transpose(g, change->left, 0, 1), !change->is_transposed};
    } else {
        return false;
    }
    return true;
}

/* Every group gets the same narrow filters, and then its own rows of the left factor. */
static Value *convolve(Graph *g, Value *x, Change change, const ConvAttributes *conv)
{
    Value *filters = change.right;
    if (conv->groups > 1) {
        Value *stacked = graph_unsqueeze(g, filters, 0);
        Shape shape = stacked->type.shape;
        shape.dims[0] = dim_of(conv->groups);
        filters = graph_flatten(g, graph_expand(g, stacked, shape), 0, 1);
    }
    Value *narrow = graph_conv(g, x, filters, NULL, conv->window, conv->groups);
    Value *mixer = change.left;
    while (value_rank(mixer) < value_rank(x) && !failed(g->error))
        mixer = graph_unsqueeze(g, mixer, -1);
    Ints none = {value_rank(x) - 2}, ones = {none.count, {1, 1, 1}};
    return graph_conv(g, narrow, mixer, NULL, (Window){ones, ones, ones, none, none}, conv->groups);
}

/* What a change in input number `position` adds to the node's result; NULL if that is unknown. */
static Value *side_path(Rewrite *rewrite, const Node *node, int position, Change change,
                        WeightUse *use)
{
    Graph *g = rewrite->target;
    bool is_matrix = value_rank(change.right) == 2;
    Value *other = node->input_count > 1 ? rewrite_image(rewrite, node->inputs[!position]) : NULL;
    if (node->op == &op_matmul && is_matrix) {
        *use = change.is_transposed == (position == 1) ? USE_LINEAR : USE_TRANSPOSED;
        return position ? graph_matmul(g, graph_matmul(g, other, change.left), change.right)
                        : graph_matmul(g, change.left, graph_matmul(g, change.right, other));
    }
    if (node->op == &op_conv && position == 1) {
        *use = USE_LINEAR;
        return convolve(g, other, change, node->attributes);
    }
    if (node->op == &op_index_select && is_matrix &&
        ((const AxisAttributes *)node->attributes)->axis == 0) {
        *use = USE_LOOKUP;
        return graph_matmul(g, graph_index_select(g, change.left, 0, other), change.right);
    }
    return NULL;
}

static void add_side_path(Rewrite *rewrite, const Node *node, int position, Change change)
{
    Graph *g = rewrite->target;
    WeightUse use = USE_NONE;
    bool is_alone = node->input_count < 2 ||
                    !((Adaptation *)rewrite->state)->changes[node->inputs[0]->id].adapter ||
                    position == 0;
    Value *side = is_alone ? side_path(rewrite, node, position, change, &use) : NULL;
    if (!side) {
        graph_fail(g,
                   "lora cannot adapt %s, which %s reads here; it adapts the weights of "
                   "products, convolutions and embeddings, so leave this one out of its patterns",
                   change.adapter->weight->name, node_callee(node).name);
        return;
    }
    if (change.adapter->use == USE_NONE)
        change.adapter->use = use;
    const Value *result = node->outputs[0];
    if (((Adaptation *)rewrite->state)->way == ADAPT_BESIDE)
        rewrite_replace(rewrite, result, graph_add(g, rewrite_image(rewrite, result), side));
}

/* If the value is an adapted weight, has W + scale * B A stand for it. */
static void form_weight(Rewrite *rewrite, const Value *value)
{
    Graph *g = rewrite->target;
    const Adapter *adapter = value && value->kind == VALUE_SLOT
                                 ? ((Adaptation *)rewrite->state)->changes[value->id].adapter
                                 : NULL;
    if (!adapter)
        return;
    Value *left = graph_mul(g, graph_slot(g, adapter->b), graph_slot(g, adapter->scale));
    Value *change = graph_matmul(g, left, graph_flatten(g, graph_slot(g, adapter->a), 1, -1));
    Value *sum = graph_add(g, graph_cast(g, graph_slot(g, adapter->weight), change->type.dtype),
                           graph_reshape(g, change, value->type.shape));
    rewrite_replace(rewrite, value, graph_cast(g, sum, value->type.dtype));
}

static void adapt_node(Rewrite *rewrite, const Node *node)
{
    Adaptation *adaptation = rewrite->state;
    for (int i = 0; adaptation->way == ADAPT_WHOLE && i < node->input_count; i++)
        form_weight(rewrite, node->inputs[i]);
    rewrite_keep(rewrite, node);
    for (int i = 0; i < node->input_count; i++) {
        Change change = change_of(rewrite, node->inputs[i]);
        if (change.adapter && follow_view(rewrite->target, node, &change))
            adaptation->changes[node->outputs[0]->id] = change;
        else if (change.adapter)
            add_side_path(rewrite, node, i, change);
    }
}

Graph *pass_adapters(Arena *arena, const Graph *source, const Adapters *adapters, AdapterWay way,
                     int *starts, Error *error)
{
    Adaptation adaptation = {NEW_ARRAY(arena, Change, source->values.count), way};
    LIST_EACH (value, &source->values)
        for (int i = 0; (*value)->kind == VALUE_SLOT && i < adapters->count; i++)
            if ((*value)->slot == adapters->items[i].weight)
                adaptation.changes[(*value)->id].adapter = &adapters->items[i];
    Graph *g = graph_rewrite_noting(arena, source, adapt_node, &adaptation, starts, error);
    if (!g)
        return NULL;
    g->shows_casts = source->shows_casts;
    g->presence = source->presence;
    return g;
}

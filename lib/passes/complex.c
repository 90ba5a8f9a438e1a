/* Dissolves the complex values inside a graph, so that their parts flow from op to op and are
 * interleaved only for an output or a slot. */
#include "graph/complex.h"
#include "passes/passes.h"
#include "tensor/ops/complex.h"

static Value *pairs_of(Graph *g, Value *z)
{
    const Node *view = value_made_by(z, &op_view_as_complex);
    return view ? view->inputs[0] : graph_view_as_real(g, z);
}

/* The node that stacked two tensors along the last axis of `pairs`; else NULL. */
static const Node *stack_of(const Value *pairs)
{
    const Node *concat = value_made_by(pairs, &op_concat);
    bool fits = concat && concat->input_count == 2 &&
                ((const AxisAttributes *)concat->attributes)->axis == value_rank(pairs) - 1 &&
                dim_is(value_dim(concat->inputs[0], -1), 1) && dim_is(value_dim(pairs, -1), 2);
    return fits ? concat : NULL;
}

/* The view or the selection that a node takes of complex numbers, taken of their pairs. */
static Value *view_of_pairs(Graph *g, const Node *node, Value *const *inputs)
{
    Value *pairs = pairs_of(g, inputs[0]), *indices = node->input_count > 1 ? inputs[1] : NULL;
    const Node *stack = stack_of(pairs);
    if (stack) {
        Value *parts[2];
        for (int i = 0; i < 2; i++) {
            Value *part = graph_reshape(g, stack->inputs[i], node->inputs[0]->type.shape);
            parts[i] = graph_apply(g, node->op, node->attributes, node->input_count,
                                   (Value *[]){part, indices});
        }
        return graph_stack(g, -1, 2, parts);
    }
    Shape shape = node->outputs[0]->type.shape;
    shape.dims[shape.rank++] = dim_of(2);
    if (node->op == &op_permute) {
        Ints order = ((const PermuteAttributes *)node->attributes)->order;
        order.items[order.count++] = shape.rank - 1;
        return graph_permute(g, pairs, order);
    }
    bool takes_shape = node->op == &op_reshape || node->op == &op_expand;
    return graph_apply(g, node->op, takes_shape ? &(ShapeAttributes){shape} : node->attributes,
                       node->input_count, (Value *[]){pairs, indices});
}

/* A shorter way to the result of a node; or NULL. */
static Value *shortcut(Graph *g, const Node *node, Value *const *inputs)
{
    Value *x = inputs[0];
    const Value *y = node->outputs[0];
    if (node->op == &op_view_as_real)
        return pairs_of(g, x);
    if (node->op == &op_cast && value_is_complex(x)) /* Only a copy is left unspelt. */
        return x;
    if ((node->op->is_view || node->op == &op_index_select) && value_is_complex(x) &&
        value_rank(x) < MAX_RANK && value_rank(y) < MAX_RANK)
        return graph_view_as_complex(g, view_of_pairs(g, node, inputs));
    if (node->op == &op_reshape)
        return graph_reshape(g, x, y->type.shape);
    const SliceAttributes *slice = node->op == &op_slice ? node->attributes : NULL;
    bool picks_part = slice && stack_of(x) && slice->axis == value_rank(x) - 1 &&
                      dim_is(slice->length, 1) && dim_is_known(slice->start);
    return picks_part ? x->node->inputs[slice->start.constant] : NULL;
}

static void dissolve_node(Rewrite *rewrite, const Node *node)
{
    Value **inputs = rewrite_inputs(rewrite, node);
    Value *result = node->input_count && inputs[0] && node->output_count == 1
                        ? shortcut(rewrite->target, node, inputs)
                        : NULL;
    if (result)
        rewrite_replace(rewrite, node->outputs[0], result);
    else
        rewrite_apply(rewrite, node, inputs);
}

const Graph *pass_dissolve_complex(Arena *arena, const Graph *source, Error *error)
{
    if (failed(error))
        return source;
    LIST_EACH (value, &source->values)
        if (value_is_complex(*value))
            return graph_rewrite(arena, source, dissolve_node, NULL, error);
    return source;
}

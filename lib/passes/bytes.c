/* Moves the passages between floats and bytes, so that more of the work is done on bytes. */
#include "graph/ops.h"
#include "graph/quantized.h"
#include "passes/fusion.h"
#include "passes/patterns.h"

enum { SIGN_BIT = 0x80 };

typedef struct {
    const Device *device;
    Value **unsigned_twins; /* by the id of an int8 value: the same bytes, 128 greater */
} Mover;

/* The kernels take their input as uint8. The scale is NULL unless both numbers are known. */
static Levels unsigned_levels(Rewrite *rewrite, const Node *node)
{
    Levels levels = levels_of(node, rewrite_inputs(rewrite, node));
    double zero = levels.zero ? number_in(levels.zero) : 0;
    if (!(number_in(levels.scale) > 0) || isnan(zero) || levels.along.nibbles)
        return (Levels){0};
    const Value *bytes = node->op == &op_quantize ? node->outputs[0] : node->inputs[0];
    return graph_plain_levels(rewrite->target, number_in(levels.scale),
                              zero + (bytes->type.dtype == DTYPE_INT8 ? SIGN_BIT : 0));
}

/* Rounding keeps order, so it can come before a maximum; there a product may absorb it. */
static Value *quantize_early(Rewrite *rewrite, const Value *x, Levels levels, int crossed)
{
    const Mover *mover = rewrite->state;
    Graph *g = rewrite->target;
    Value *image = rewrite_image(rewrite, x);
    const Node *from = image->node;
    if (has_plain_levels(from, &op_dequantize) &&
        number_in(from->inputs[1]) == number_in(levels.scale) &&
        number_in(from->inputs[2]) == number_in(levels.zero))
        return from->inputs[0];
    bool pools = made_for_one(rewrite->uses, x, &op_max_pool) &&
                 mover->device->kernel(mover->device, &op_byte_max_pool, DTYPE_UINT8);
    if (crossed == MOST_NODES_CROSSED || (!pools && !made_for_one(rewrite->uses, x, &op_reshape)))
        return graph_quantize(g, image, levels);
    return graph_apply(g, pools ? &op_byte_max_pool : &op_reshape, x->node->attributes,
                       VALUES(quantize_early(rewrite, x->node->inputs[0], levels, crossed + 1)));
}

static Value *move_quantize(Rewrite *rewrite, const Node *node, Levels levels)
{
    Graph *g = rewrite->target;
    Value *bytes = quantize_early(rewrite, node->inputs[0], levels, 0);
    if (node->outputs[0]->type.dtype == DTYPE_UINT8)
        return bytes;
    ((Mover *)rewrite->state)->unsigned_twins[node->outputs[0]->id] = bytes;
    return graph_cast(g, graph_shift(g, graph_cast(g, bytes, DTYPE_FLOAT32), -SIGN_BIT),
                      DTYPE_INT8);
}

/* An embedding then makes floats of only the rows that it is asked for. */
static Value *select_before_dequantize(Rewrite *rewrite, const Node *node)
{
    const Node *table = value_made_by(node->inputs[0], &op_dequantize);
    if (!table || ((const AxisAttributes *)node->attributes)->axis ||
        value_rank(node->inputs[0]) != 2)
        return NULL;
    Graph *g = rewrite->target;
    Value **inputs = rewrite_inputs(rewrite, table);
    Levels levels = levels_of(table, inputs);
    if (levels.along.block && levels.along.axis == 0)
        return NULL;
    Value *indices = rewrite_image(rewrite, node->inputs[1]);
    indices = graph_reshape(g, indices, SHAPE(shape_count(&indices->type.shape)));
    bool by_row = levels.along.block || (value_rank(levels.scale) && levels.along.axis == 0);
    for (int i = 0; i < (by_row ? table->input_count : 1); i++)
        inputs[i] = inputs[i] ? graph_index_select(g, inputs[i], 0, indices) : NULL;
    return graph_reshape(g, graph_dequantize(g, inputs[0], levels_of(table, inputs)),
                         node->outputs[0]->type.shape);
}

static Value *move(Rewrite *rewrite, const Node *node)
{
    if (node->op == &op_index_select)
        return select_before_dequantize(rewrite, node);
    if (node->op != &op_quantize && node->op != &op_dequantize)
        return NULL;
    Levels levels = unsigned_levels(rewrite, node);
    Value *twin = ((Mover *)rewrite->state)->unsigned_twins[node->inputs[0]->id];
    if (levels.scale && node->op == &op_quantize)
        return move_quantize(rewrite, node, levels);
    return levels.scale && twin ? graph_dequantize(rewrite->target, twin, levels) : NULL;
}

static void move_node(Rewrite *rewrite, const Node *node)
{
    Value *result = move(rewrite, node);
    if (result)
        rewrite_replace(rewrite, node->outputs[0], result);
    else
        rewrite_keep(rewrite, node);
}

const Graph *pass_stay_in_bytes(Arena *arena, const Graph *source, const Device *device,
                                Error *error)
{
    if (failed(error) || !graph_applies(source, &op_dequantize))
        return source;
    Mover mover = {device, NEW_ARRAY(arena, Value *, source->values.count)};
    return graph_rewrite(arena, source, move_node, &mover, error);
}

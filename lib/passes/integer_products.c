/* Finds the bytes behind a product's factors, and multiplies those. All the scales, the bias and
 * the levels of a quantised result come down to one multiplier and one shift for each column. */
#include "graph/ops.h"
#include "graph/quantized.h"
#include "passes/fusion.h"

bool has_plain_levels(const Node *node, const Op *op)
{
    return node && node->op == op && node->inputs[2] &&
           node->inputs[2]->type.dtype == DTYPE_UINT8 &&
           isnormal((float)number_in(node->inputs[1])) && number_in(node->inputs[1]) > 0 &&
           !isnan(number_in(node->inputs[2]));
}

/* ---- The weight ---- */

typedef struct {
    const Value *bytes; /* NULL if it has none that are symmetric about zero */
    Levels levels;
    int column_axis; /* of the bytes */
} Weight;

static Weight find_weight(const Node *product)
{
    const Value *weight = product->inputs[PRODUCT_WEIGHT];
    bool is_matrix = product->op == &op_matmul && value_rank(weight) == 2;
    int column_axis = is_matrix;
    for (; is_matrix && value_made_by(weight, &op_permute); weight = weight->node->inputs[0])
        column_axis =
            (int)((const PermuteAttributes *)weight->node->attributes)->order.items[column_axis];
    const Node *source = value_made_by(weight, &op_dequantize);
    if (!source || !(is_matrix || product->op == &op_conv) ||
        dim_is(shape_count(&weight->type.shape), 0))
        return (Weight){0};
    Levels levels = levels_of(source, source->inputs);
    bool is_signed = source->inputs[0]->type.dtype == DTYPE_INT8 || levels.along.nibbles;
    return (Weight){is_signed && !levels.zero ? source->inputs[0] : NULL, levels, column_axis};
}

static bool is_grouped(const Node *product, const Weight *weight)
{
    QuantizeAttributes along = weight->levels.along;
    int64_t depth = value_dim(product->inputs[PRODUCT_WEIGHT], 0).constant;
    return product->op == &op_matmul && along.axis != weight->column_axis &&
           along.block >= LEAST_GROUPED_BLOCK && along.block <= MAX_INTEGER_DEPTH &&
           !(along.block & (along.block - 1)) && depth % GROUPED_DEPTH_UNIT == 0 &&
           depth <= MAX_INTEGER_DEPTH && (!along.nibbles || along.axis == 1);
}

static bool is_by_column(const Weight *weight)
{
    QuantizeAttributes along = weight->levels.along;
    const Shape *shape = &weight->bytes->type.shape;
    int64_t depth = shape_count(shape).constant / shape->dims[weight->column_axis].constant;
    return !along.block && !along.nibbles && depth <= MAX_INTEGER_DEPTH &&
           shape_product(shape, 2, shape->rank).constant <= MAX_RUNS &&
           (!value_rank(weight->levels.scale) || along.axis == weight->column_axis);
}

/* [columns, depth...] */
static Value *by_columns(Rewrite *rewrite, const Value *value, const Weight *weight)
{
    Value *image = rewrite_image(rewrite, value);
    return weight->column_axis ? graph_transpose(rewrite->target, image, 0, 1) : image;
}

/* ---- The input ---- */

static bool is_rearranged(const Value *x)
{
    return value_made_by(x, &op_reshape) || value_made_by(x, &op_permute) ||
           value_made_by(x, &op_slice);
}

static bool keeps_rows(const Value *view)
{
    const Node *node = view->node;
    if (node->op == &op_slice)
        return ((const SliceAttributes *)node->attributes)->axis != value_rank(view) - 1;
    return node->op == &op_reshape &&
           dim_equal(value_dim(view, -1), value_dim(node->inputs[0], -1));
}

/* The op_dequantize that the input is a view of, if it has one scale, or one for each sample of a
 * convolution or row of a matmul; else NULL. */
static const Node *find_input(const Node *product)
{
    const Value *x = product->inputs[PRODUCT_INPUT];
    bool has_rows = true;
    for (int left = MOST_NODES_CROSSED; left && is_rearranged(x); left--, x = x->node->inputs[0])
        has_rows &= product->op == &op_matmul && keeps_rows(x);
    const Node *source = value_made_by(x, &op_dequantize);
    if (!source || source->inputs[0]->type.dtype != DTYPE_UINT8 || !source->inputs[2])
        return NULL;
    Levels levels = levels_of(source, source->inputs);
    has_rows &= !levels.along.axis && (product->op == &op_conv || value_rank(x) == 2);
    return !levels.along.block && (!value_rank(levels.scale) || has_rows) ? source : NULL;
}

/* Takes `start` through the views that lead to x. It may have one number in place of each row. */
static Value *repeat_views(Graph *g, const Value *x, Value *start, bool is_by_row)
{
    if (!is_rearranged(x))
        return start;
    Value *inner = repeat_views(g, x->node->inputs[0], start, is_by_row);
    if (!is_by_row || x->node->op != &op_reshape)
        return graph_apply(g, x->node->op, x->node->attributes, VALUES(inner));
    Shape rows = x->type.shape;
    rows.dims[rows.rank - 1] = dim_of(1);
    return graph_reshape(g, inner, rows);
}

static Value *of_each_row(Graph *g, const Value *x, Value *numbers)
{
    return graph_flatten(g, repeat_views(g, x, graph_unsqueeze(g, numbers, -1), true), 0, -1);
}

/* ---- The product ---- */

/* A scale for each column is a scale for each block, if one block holds the whole depth. */
static Weight in_groups(Weight weight)
{
    if (weight.bytes && is_by_column(&weight) && value_rank(weight.levels.scale))
        weight.levels.along = (QuantizeAttributes){!weight.column_axis, MAX_INTEGER_DEPTH};
    return weight;
}

const Op *integer_op_for(const Node *product, bool streams)
{
    Weight weight = find_weight(product);
    Weight grouped = streams ? in_groups(weight) : weight;
    if (weight.bytes && is_grouped(product, &grouped))
        return &op_grouped_matmul;
    if (!weight.bytes || !is_by_column(&weight) || !find_input(product))
        return NULL;
    return product->op == &op_conv ? &op_integer_conv : &op_integer_matmul;
}

/* A cast that changes nothing is a copy, which pass_hoist makes once, and row-major. */
static Value *stored_by_columns(Rewrite *rewrite, const Value *value, const Weight *weight)
{
    Value *view = by_columns(rewrite, value, weight);
    return weight->column_axis ? graph_apply(rewrite->target, &op_cast,
                                             &(CastAttributes){view->type.dtype}, VALUES(view))
                               : view;
}

/* The kernel rounds its input more finely than by whole rows, so that rounding is left out. */
static Value *unrounded_input(Rewrite *rewrite, const Node *product)
{
    const Value *x = product->inputs[PRODUCT_INPUT];
    const Node *source = find_input(product);
    const Node *rounding = source ? value_made_by(source->inputs[0], &op_quantize) : NULL;
    if (!rounding || rounding->inputs[1] != source->inputs[1] ||
        rounding->inputs[2] != source->inputs[2] || !source->inputs[1]->node ||
        !value_rank(source->inputs[1]))
        return rewrite_image(rewrite, x);
    return repeat_views(rewrite->target, x, rewrite_image(rewrite, rounding->inputs[0]), false);
}

static Value *build_grouped(Rewrite *rewrite, const Fusion *fusion, const Weight *weight)
{
    QuantizeAttributes along = in_groups(*weight).levels.along;
    along.axis = 1;
    Value *bytes = stored_by_columns(rewrite, weight->bytes, weight);
    Value *scale = weight->levels.along.block
                       ? stored_by_columns(rewrite, weight->levels.scale, weight)
                       : rewrite_image(rewrite, weight->levels.scale);
    Value *x = unrounded_input(rewrite, fusion->product);
    Value *bias = rewrite_image(rewrite, fusion->inputs[PRODUCT_BIAS]);
    Value *residual = rewrite_image(rewrite, fusion->inputs[PRODUCT_RESIDUAL]);
    return graph_apply(rewrite->target, &op_grouped_matmul, &along,
                       VALUES(x, bytes, bias, residual, scale));
}

/* `bytes` is [columns, channels, size...]. */
static const Node *pack_weight(Graph *g, Value *bytes, const IntegerAttributes *product)
{
    int rank = value_rank(bytes);
    Dim groups = dim_of(product->depthwise ? 1 : product->groups);
    bool spans = rank > 2 && runs_span_window(&product->window, product->groups);
    Dim taps = spans ? value_dim(bytes, -1) : dim_of(1);
    Shape shape =
        SHAPE(groups, dim_floor_div(value_dim(bytes, 0), groups),
              shape_product(&bytes->type.shape, 2, rank - spans), taps, value_dim(bytes, 1));
    return graph_node(g, &op_pack_quads, NULL,
                      VALUES(graph_reshape(g, graph_move_axis(g, bytes, 1, -1), shape)));
}

/* Sets the input and its levels, and gives its scale if that is the same for all rows. */
static Value *set_input(Rewrite *rewrite, const Node *product, Value **inputs)
{
    Graph *g = rewrite->target;
    const Value *x = product->inputs[PRODUCT_INPUT];
    Value *const *source = rewrite_inputs(rewrite, find_input(product));
    inputs[INTEGER_INPUT] = repeat_views(g, x, source[0], false);
    if (!value_rank(source[1])) {
        inputs[INTEGER_ZERO] = source[2];
        return source[1];
    }
    inputs[INTEGER_ROW_SCALE] = of_each_row(g, x, source[1]);
    inputs[INTEGER_ZERO] = of_each_row(g, x, source[2]);
    return graph_scalar(g, 1);
}

/* Sets the residual and the limits, and gives what one unit of the product must stand for. */
static double set_limits(Rewrite *rewrite, const Fusion *fusion, Value **inputs)
{
    Graph *g = rewrite->target;
    bool rounds = fusion->last->op == &op_quantize;
    float unit = rounds ? (float)number_in(fusion->last->inputs[1]) : 1;
    float *limits = NEW_ARRAY(g->arena, float, LIMIT_COUNT);
    limits[LIMIT_LOW] = fusion->relu ? 0 : -INFINITY;
    limits[LIMIT_HIGH] = (float)fusion->ceiling / unit;
    limits[RESIDUAL_SCALE] = 1 / unit;
    if (rounds) {
        float zero = limits[RESULT_ZERO] = (float)number_in(fusion->last->inputs[2]);
        limits[LIMIT_LOW] = fmaxf(limits[LIMIT_LOW], -zero);
        limits[LIMIT_HIGH] = fminf(limits[LIMIT_HIGH], UINT8_MAX - zero);
    }
    const Value *residual = fusion->inputs[PRODUCT_RESIDUAL];
    if (residual && has_plain_levels(residual->node, &op_dequantize)) {
        limits[RESIDUAL_SCALE] = (float)number_in(residual->node->inputs[1]) / unit;
        limits[RESIDUAL_SHIFT] =
            -(float)number_in(residual->node->inputs[2]) * limits[RESIDUAL_SCALE];
        residual = residual->node->inputs[0];
    }
    inputs[INTEGER_RESIDUAL] = rewrite_image(rewrite, residual);
    if (fusion->inner) {
        limits[INNER_SCALE] = (float)number_in(fusion->inner->inputs[1]) / unit;
        limits[INNER_ZERO] = (float)number_in(fusion->inner->inputs[2]);
        unit = (float)number_in(fusion->inner->inputs[0]->node->inputs[1]);
    }
    Tensor tensor = tensor_wrap(DTYPE_FLOAT32, 1, (int64_t[]){LIMIT_COUNT}, limits);
    inputs[INTEGER_LIMITS] = graph_constant(g, &tensor);
    return unit;
}

Value *build_integer_product(Rewrite *rewrite, const Fusion *fusion)
{
    Graph *g = rewrite->target;
    const Node *node = fusion->product;
    Weight weight = find_weight(node);
    if (fusion->op == &op_grouped_matmul)
        return build_grouped(rewrite, fusion, &weight);
    const Type *result = &fusion->last->outputs[0]->type;
    IntegerAttributes product = {result->shape, result->dtype, .groups = 1};
    if (node->op == &op_conv) {
        const ConvAttributes *conv = node->attributes;
        product.window = conv->window;
        product.groups = conv->groups;
        product.depthwise = conv_is_depthwise(node);
    }
    const Node *packed = pack_weight(g, by_columns(rewrite, weight.bytes, &weight), &product);
    Value *inputs[INTEGER_INPUT_COUNT] = {
        [INTEGER_WEIGHT] = packed->outputs[0], [INTEGER_SUMS] = packed->outputs[1]};
    Value *scale = set_input(rewrite, node, inputs);
    scale = graph_mul(g, rewrite_image(rewrite, weight.levels.scale), scale);
    Value *bias = rewrite_image(rewrite, fusion->inputs[PRODUCT_BIAS]);
    Shape columns = SHAPE(value_dim(weight.bytes, weight.column_axis));
    double unit = set_limits(rewrite, fusion, inputs);
    inputs[INTEGER_MULTIPLIER] = graph_scale(g, graph_expand(g, scale, columns), 1 / unit);
    inputs[INTEGER_SHIFT] =
        graph_scale(g, bias ? bias : graph_full(g, columns, DTYPE_FLOAT32, 0), 1 / unit);
    return graph_apply(g, fusion->op, &product, COUNT_OF(inputs), inputs);
}

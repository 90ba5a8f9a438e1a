/* Spells out what an opset lacks, and widens the dtypes that its operators do not take. */
#include "onnx/export/lower.h"

#include "graph/ops.h"
#include "onnx/export/forms.h"
#include "onnx/export/scalars.h"
#include "tensor/ops/fourier.h"

/* ---- Dtypes ---- */

/* The dtype that a node must be computed in, given that of its first input. Ops that only move
 * elements take any, and the scalar functions see to their own. */
static DType dtype_for(const Op *op, DType dtype)
{
    /* These take no float16 either, at some opset or in ONNX Runtime. */
    static const Op *const strict[] = {&op_cumsum, &op_index_add, &op_index_reduce, &op_argsort};
    static const Op *const computing[] = {
        &op_reduce,
        &op_matmul,
        &op_softmax,
        &op_layer_norm,
        &op_recurrence,
        &op_conv,
        &op_conv_input_gradient,
        &op_conv_weight_gradient,
        &op_max_pool,
        &op_max_pool_indices,
        &op_avg_pool,
    };
    for (int i = 0; i < COUNT_OF(strict); i++)
        if (strict[i] == op)
            return dtype_widened(working_dtype(dtype));
    for (int i = 0; i < COUNT_OF(computing); i++)
        if (computing[i] == op)
            return working_dtype(dtype);
    return dtype;
}

static void widened(Graph *g, const Node *node, Value *const *in, Value **out)
{
    DType narrow = in[0]->type.dtype, wide = dtype_for(node->op, narrow);
    Value **inputs = NEW_ARRAY(g->arena, Value *, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = in[i] && in[i]->type.dtype == narrow ? graph_cast(g, in[i], wide) : in[i];
    const Node *copy = graph_node(g, node->op, node->attributes, node->input_count, inputs);
    for (int i = 0; i < node->output_count; i++)
        out[i] = graph_cast(g, copy->outputs[i], node->outputs[i]->type.dtype);
}

/* ---- The gradients of pools ---- */

/* Each gradient is added where its maximum came from. */
static void max_pool_gradient(Graph *g, const Node *node, Value *const *in, Value **out)
{
    Value *dy = in[0], *x = in[1];
    Dim planes = shape_product(&x->type.shape, 0, 2);
    Dim plane = shape_product(&x->type.shape, 2, value_rank(x));
    Value *indices = graph_apply(g, &op_max_pool_indices, node->attributes, VALUES(x));
    Value *starts = graph_mul(g, graph_arange(g, planes), graph_size(g, plane));
    indices = graph_add(g, graph_flatten(g, graph_flatten(g, indices, 0, 1), 1, -1),
                        graph_unsqueeze(g, starts, 1));
    Value *zeros = graph_full(g, SHAPE(dim_mul(planes, plane)), x->type.dtype, 0);
    Value *dx =
        graph_index_add(g, zeros, 0, graph_flatten(g, indices, 0, -1), graph_flatten(g, dy, 0, -1));
    out[0] = graph_reshape(g, dx, x->type.shape);
}

/* The same shape with each channel as a sample of its own. */
static Shape as_planes(Shape shape, Dim planes)
{
    shape.dims[0] = planes;
    shape.dims[1] = dim_of(1);
    return shape;
}

/* A transposed convolution with ones spreads each gradient over its window. What the window divides
 * by is its sum of a plane of ones over its average of that plane. */
static void avg_pool_gradient(Graph *g, const Node *node, Value *const *in, Value **out)
{
    const Shape *from = &in[1]->type.shape, *to = &in[0]->type.shape;
    DType dtype = dtype_widened(in[0]->type.dtype);
    Dim planes = shape_product(from, 0, 2);
    ConvAttributes conv = {floor_mode_window(node->attributes, from, to), 1,
                           as_planes(*from, planes)};
    Shape box = SHAPE(dim_of(1), dim_of(1));
    for (int i = 0; i < conv.window.size.count; i++)
        box.dims[box.rank++] = dim_of(conv.window.size.items[i]);
    Value *kernel = graph_full(g, box, dtype, 1);
    Value *ones = graph_full(g, as_planes(*from, dim_of(1)), dtype, 1);
    Value *shares = graph_div(g, graph_apply(g, &op_avg_pool, node->attributes, VALUES(ones)),
                              graph_conv(g, ones, kernel, NULL, conv.window, 1));
    Value *dy = graph_mul(g, graph_reshape(g, in[0], as_planes(*to, planes)), shares);
    Value *dx = graph_apply(g, &op_conv_input_gradient, &conv, VALUES(dy, kernel));
    out[0] = graph_cast(g, graph_reshape(g, dx, *from), in[0]->type.dtype);
}

/* ---- The pass ---- */

typedef struct {
    int opset;
    bool changed;
} Lowering;

/* NULL for a node that stays as it is. */
static Decomposition *spelling_of(const Node *node, const int *uses, int opset)
{
    const Op *op = node->op;
    if (op == &op_elementwise)
        return special_function(((const ElementwiseAttributes *)node->attributes)->function);
    if (op == &op_max_pool_gradient)
        return max_pool_gradient;
    if (op == &op_avg_pool_gradient)
        return avg_pool_gradient;
    if (op == &op_fft && !fft_suits(node))
        return fft_for_onnx;
    if (!form_suits(node, uses, opset))
        return decomposition_of(op);
    const Value *x = node->input_count ? node->inputs[0] : NULL;
    return x && dtype_for(op, x->type.dtype) != x->type.dtype ? widened : NULL;
}

static void lower_node(Rewrite *rewrite, const Node *node)
{
    Lowering *lowering = rewrite->state;
    Decomposition *spell = spelling_of(node, rewrite->uses, lowering->opset);
    if (!spell) {
        rewrite_keep(rewrite, node);
        return;
    }
    Value *outputs[MAX_OUTPUTS] = {0};
    spell(rewrite->target, node, rewrite_inputs(rewrite, node), outputs);
    for (int i = 0; i < node->output_count; i++)
        rewrite_replace(rewrite, node->outputs[i], outputs[i]);
    lowering->changed = true;
}

const Graph *lower_for_onnx(Arena *arena, const Graph *source, int opset, Error *error)
{
    Lowering lowering = {opset};
    const Graph *g = graph_rewrite(arena, source, lower_node, &lowering, error);
    return g && lowering.changed ? lower_for_onnx(arena, g, opset, error) : g;
}

/* The table from primitive ops to ONNX operators. */
#include "onnx/export/forms.h"

#include "graph/control.h"
#include "onnx/export/scalars.h"
#include "tensor/ops/complex.h"
#include "tensor/ops/fourier.h"
#include "tensor/ops/quantized.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

/* The node that makes the value, if it applies `op` and nothing else reads the value. */
static const Node *sole_source(const Translation *t, const Value *value, const Op *op)
{
    return t->uses[value->id] == 1 ? value_made_by(value, op) : NULL;
}

/* ---- Products ---- */

/* The matrix that `value` is the transpose of, or NULL. */
static const Value *untransposed(const Value *value)
{
    const Node *node = value_made_by(value, &op_permute);
    bool swaps = node && value_rank(value) == 2 &&
                 ((const PermuteAttributes *)node->attributes)->order.items[0] == 1;
    return swaps ? node->inputs[0] : NULL;
}

static bool suits_gemm(const Node *product)
{
    return value_rank(product->outputs[0]) == 2 && dtype_is_float(result_dtype(product));
}

/* `bias` may be NULL. */
static Wire *gemm(Translation *t, const Node *product, Wire *bias)
{
    const Value *a = product->inputs[0], *b = product->inputs[1], *weight = untransposed(b);
    Wire *y =
        draft_apply(t->draft, "Gemm", WIRES(wire_of(t, a), wire_of(t, weight ? weight : b), bias));
    return weight ? with_int(t->draft, y, "transB", 1) : y;
}

static Wire *matmul(Translation *t, const Node *node, Wire *const *inputs)
{
    /* ONNX Runtime makes a QGemm of one with no bias, and that cannot take a scale for each row. */
    const Node *rounding = value_made_by(node->inputs[0], &op_dequantize);
    if (suits_gemm(node) && rounding && value_rank(rounding->inputs[1]))
        return gemm(t, node, draft_number(t->draft, DTYPE_FLOAT32, 0));
    if (suits_gemm(node) && untransposed(node->inputs[1]))
        return gemm(t, node, NULL);
    return draft_apply(t->draft, "MatMul", 2, inputs);
}

/* ---- Elementwise ---- */

static Wire *reduce(Translation *t, const Node *node, Wire *const *inputs)
{
    static const char *const types[SCALAR_COUNT] = {
        [SCALAR_ADD] = "ReduceSum",
        [SCALAR_MUL] = "ReduceProd",
        [SCALAR_MAXIMUM] = "ReduceMax",
        [SCALAR_MINIMUM] = "ReduceMin",
    };
    const ReduceAttributes *a = node->attributes;
    if (!a->axes.count)
        return inputs[0];
    return draft_reduce(t->draft, types[a->function], inputs[0], a->axes);
}

/* Gemm for a product of matrices plus a row; else NULL. */
static Wire *biased_product(Translation *t, const Node *sum)
{
    const Node *product = sole_source(t, sum->inputs[0], &op_matmul);
    const Value *bias = sum->inputs[1];
    bool fits = product && suits_gemm(product) && value_rank(bias) == 1 &&
                shape_equal(result_shape(product), result_shape(sum));
    return fits ? gemm(t, product, wire_of(t, bias)) : NULL;
}

bool is_size(const Value *value, Dim size)
{
    if (value_made_by(value, &op_cast))
        value = value->node->inputs[0];
    if (value_made_by(value, &op_size))
        return dim_equal(((const SizeAttributes *)value->node->attributes)->size, size);
    return value->kind == VALUE_CONSTANT && !value_rank(value) && dim_is_known(size) &&
           tensor_get(value->constant, 0) == (double)size.constant;
}

/* A mean for a sum divided by the number of its terms; else NULL. */
static Wire *mean(Translation *t, const Node *quotient)
{
    const Node *drop = sole_source(t, quotient->inputs[0], &op_reshape);
    const Node *sum = sole_source(t, (drop ? drop : quotient)->inputs[0], &op_reduce);
    if (!sum)
        return NULL;
    const ReduceAttributes *a = sum->attributes;
    Dim terms = dim_of(1);
    for (int i = 0; i < a->axes.count; i++)
        terms = dim_mul(terms, input_shape(sum, 0)->dims[a->axes.items[i]]);
    if (a->function != SCALAR_ADD || !a->axes.count || !is_size(quotient->inputs[1], terms))
        return NULL;
    Wire *x = wire_of(t, sum->inputs[0]);
    bool spatial = a->axes.items[0] == 2 && a->axes.count == value_rank(sum->inputs[0]) - 2;
    Wire *y = spatial && result_dtype(sum) == DTYPE_FLOAT32
                  ? draft_apply(t->draft, "GlobalAveragePool", WIRES(x))
                  : draft_reduce(t->draft, "ReduceMean", x, a->axes);
    return draft_reshape(t->draft, y, result_shape(sum), result_shape(quotient));
}

static Wire *elementwise(Translation *t, const Node *node, Wire *const *inputs)
{
    Scalar function = ((const ElementwiseAttributes *)node->attributes)->function;
    Wire *idiom = function == SCALAR_ADD   ? biased_product(t, node)
                  : function == SCALAR_DIV ? mean(t, node)
                                           : draft_idiom(t, node);
    if (idiom)
        return idiom;
    /* Expand copies, and broadcasting does not. One operand of the full shape is enough. */
    bool full = shape_equal(input_shape(node, 0), result_shape(node));
    Wire *operands[MAX_ARITY] = {inputs[0]};
    for (int i = 1; i < node->input_count; i++) {
        const Node *growth = value_made_by(node->inputs[i], &op_expand);
        operands[i] = full && growth ? wire_of(t, growth->inputs[0]) : inputs[i];
    }
    DType dtype = node->inputs[node->input_count - 1]->type.dtype;
    return draft_scalar(t->draft, function, dtype, operands);
}

static Wire *cast(Translation *t, const Node *node, Wire *const *inputs)
{
    return draft_cast(t->draft, inputs[0], node->inputs[0]->type.dtype, result_dtype(node));
}

static Wire *detach(Translation *t, const Node *node, Wire *const *inputs)
{
    return inputs[0];
}

/* ---- Shapes and indexing ---- */

static Wire *reshape(Translation *t, const Node *node, Wire *const *inputs)
{
    const Value *x = node->inputs[0];
    while (value_made_by(x, &op_reshape))
        x = x->node->inputs[0];
    return draft_reshape(t->draft, wire_of(t, x), &x->type.shape, result_shape(node));
}

static Wire *expand(Translation *t, const Node *node, Wire *const *inputs)
{
    return draft_expand(t->draft, inputs[0], input_shape(node, 0), result_shape(node));
}

static Wire *permute(Translation *t, const Node *node, Wire *const *inputs)
{
    Ints order = ((const PermuteAttributes *)node->attributes)->order;
    if (order.count < 2)
        return inputs[0];
    return with_ints(t->draft, draft_apply(t->draft, "Transpose", 1, inputs), "perm", order);
}

/* A position for Slice, counted from whichever end makes it a constant. */
static Wire *slice_bound(Draft *d, Dim position, Dim size)
{
    Dim from_end = dim_sub(position, size);
    if (dim_is_known(position) || !dim_is_known(from_end))
        return draft_size(d, position);
    return draft_ints(d, INTS(from_end.constant < 0 ? from_end.constant : INT64_MAX));
}

static Wire *slice(Translation *t, const Node *node, Wire *const *inputs)
{
    Draft *d = t->draft;
    SliceAttributes a = *(const SliceAttributes *)node->attributes;
    Dim size = input_shape(node, 0)->dims[a.axis];
    Dim end = dim_add(a.start, dim_mul(a.length, dim_of(a.step)));
    Wire *first = slice_bound(d, a.start, size);
    /* Going down, the end may lie before position 0, which only a count from the far end can say.
     */
    Wire *last = a.step > 0 ? slice_bound(d, end, size) : draft_size(d, dim_sub(end, size));
    Wire *axis = draft_ints(d, INTS(a.axis));
    Wire *step = a.step == 1 ? NULL : draft_ints(d, INTS(a.step));
    return draft_apply(d, "Slice", WIRES(inputs[0], first, last, axis, step));
}

static Wire *along_axis(Translation *t, const Node *node, const char *type, int count,
                        Wire *const *inputs)
{
    int64_t axis = ((const AxisAttributes *)node->attributes)->axis;
    return with_int(t->draft, draft_apply(t->draft, type, count, inputs), "axis", axis);
}

static Wire *concat(Translation *t, const Node *node, Wire *const *inputs)
{
    return along_axis(t, node, "Concat", node->input_count, inputs);
}

static Wire *size(Translation *t, const Node *node, Wire *const *inputs)
{
    return draft_scalar_size(t->draft, ((const SizeAttributes *)node->attributes)->size);
}

static Wire *arange(Translation *t, const Node *node, Wire *const *inputs)
{
    Wire *start = draft_number(t->draft, DTYPE_INT64, 0);
    Wire *step = draft_number(t->draft, DTYPE_INT64, 1);
    return draft_apply(t->draft, "Range", WIRES(start, size(t, node, inputs), step));
}

static Wire *index_select(Translation *t, const Node *node, Wire *const *inputs)
{
    return along_axis(t, node, "Gather", 2, inputs);
}

static Wire *scatter(Translation *t, const Node *node, Wire *const *inputs)
{
    static const struct {
        const char *name, *title;
        int opset;
    } reductions[SCALAR_COUNT] = {
        [SCALAR_ADD] = {"add", "a scattered sum", 16},
        [SCALAR_MUL] = {"mul", "a scattered product", 16},
        [SCALAR_MAXIMUM] = {"max", "a scattered maximum", 18},
        [SCALAR_MINIMUM] = {"min", "a scattered minimum", 18},
    };
    Draft *d = t->draft;
    int64_t axis = ((const AxisAttributes *)node->attributes)->axis;
    Shape block = *input_shape(node, 0), line = block;
    for (int i = 0; i < line.rank; i++)
        line.dims[i] = dim_of(1);
    block.dims[axis] = line.dims[axis] = shape_count(input_shape(node, 1));
    Wire *indices = draft_reshape(d, inputs[1], input_shape(node, 1), &line);
    indices = draft_expand(d, indices, &line, &block);
    Wire *rows = draft_reshape(d, inputs[2], input_shape(node, 2), &block);
    Wire *y = along_axis(t, node, "ScatterElements", WIRES(inputs[0], indices, rows));
    if (node->op == &op_index_put)
        return y;
    Scalar function = node->op == &op_index_add
                          ? SCALAR_ADD
                          : ((const IndexReduceAttributes *)node->attributes)->function;
    draft_require(d, reductions[function].opset, reductions[function].title);
    return with_string(d, y, "reduction", reductions[function].name);
}

/* One NaN would spoil TopK's order for all the rest. It takes infinity's place, and infinity that
 * of the largest number. */
static Wire *with_nan_largest(Draft *d, Wire *x, DType dtype)
{
    Wire *largest = draft_number(d, dtype, dtype == DTYPE_FLOAT64 ? DBL_MAX : FLT_MAX);
    Wire *bounded = draft_apply(d, "Min", WIRES(x, largest));
    Wire *is_nan = draft_apply(d, "IsNaN", WIRES(x));
    return draft_apply(d, "Where", WIRES(is_nan, draft_number(d, dtype, INFINITY), bounded));
}

static Wire *argsort(Translation *t, const Node *node, Wire *const *inputs)
{
    Draft *d = t->draft;
    DType dtype = node->inputs[0]->type.dtype;
    Wire *x = dtype_is_float(dtype) ? with_nan_largest(d, inputs[0], dtype) : inputs[0];
    Wire *sorted = draft_apply(d, "TopK", WIRES(x, draft_size(d, value_dim(node->inputs[0], -1))));
    with_int(d, sorted, "largest", ((const SortAttributes *)node->attributes)->descending);
    return draft_next_output(d, sorted);
}

static Wire *cumsum(Translation *t, const Node *node, Wire *const *inputs)
{
    Draft *d = t->draft;
    return draft_apply(d, "CumSum", WIRES(inputs[0], draft_number(d, DTYPE_INT64, -1)));
}

/* The runtime's own stream stands in for the key. A site draws once a run, however many branches or
 * turns of a loop ask it, so it is drafted outside them all. */
static Wire *uniform(Translation *t, const Node *node, Wire *const *inputs)
{
    Draft *d = draft_outermost(t->draft);
    const RandomAttributes *a = node->attributes;
    const char *site =
        text_format(d->arena, "%" PRId64 "%s", a->site, shape_text(d->arena, &a->shape));
    if (!map_get(&d->draws, site)) {
        Wire *zeros = draft_apply(d, "ConstantOfShape", WIRES(draft_shape(d, &a->shape)));
        map_put(&d->draws, site, draft_apply(d, "RandomUniformLike", WIRES(zeros)));
    }
    return map_get(&d->draws, site);
}

static const struct {
    const Op *op;
    Form *form;
} forms[] = {
    {&op_elementwise, elementwise},
    {&op_cast, cast},
    {&op_detach, detach},
    {&op_view_as_real, detach},
    {&op_view_as_complex, detach},
    {&op_reduce, reduce},
    {&op_reshape, reshape},
    {&op_expand, expand},
    {&op_permute, permute},
    {&op_slice, slice},
    {&op_concat, concat},
    {&op_size, size},
    {&op_arange, arange},
    {&op_index_select, index_select},
    {&op_index_add, scatter},
    {&op_index_put, scatter},
    {&op_index_reduce, scatter},
    {&op_argsort, argsort},
    {&op_cumsum, cumsum},
    {&op_fft, fft_form},
    {&op_random, uniform},
    {&op_matmul, matmul},
    {&op_conv, conv_form},
    {&op_conv_input_gradient, conv_transpose_form},
    {&op_conv_weight_gradient, conv_weight_gradient_form},
    {&op_max_pool, max_pool_form},
    {&op_max_pool_indices, max_pool_form},
    {&op_avg_pool, avg_pool_form},
    {&op_softmax, softmax_form},
    {&op_layer_norm, layer_norm_form},
    {&op_batch_norm, batch_norm_form},
    {&op_attention, attention_form},
    {&op_recurrence, recurrence_form},
    {&op_quantize, quantize_form},
    {&op_dequantize, dequantize_form},
    {&op_cond, cond_form},
    {&op_scan, scan_form},
    {&op_measure, measure_form},
};

Form *form_of(const Op *op)
{
    for (int i = 0; i < COUNT_OF(forms); i++) {
        if (forms[i].op == op)
            return forms[i].form;
    }
    return NULL;
}

bool form_suits(const Node *node, const int *uses, int opset)
{
    if (node->op == &op_layer_norm)
        return opset >= 17;
    if (node->op == &op_attention)
        return opset >= 23 && attention_suits(node, uses);
    return node->op == &op_dequantize ? dequantize_suits(node) : form_of(node->op) != NULL;
}

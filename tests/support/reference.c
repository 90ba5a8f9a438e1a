/* Walks a graph with the references, and defines the elementwise and shape ops. */
#include "support/reference.h"

#include "runtime/plan.h"
#include "support/unit.h"
#include "tensor/ops/check.h"
#include "tensor/ops/fourier.h"
#include "tensor/ops/quantized.h"
#include "tensor/ops/sparse.h"

#include <math.h>
#include <string.h>

static Array array_new(int rank, const int64_t *sizes)
{
    Array array = {rank, .count = 1};
    for (int i = 0; i < rank; i++)
        array.count *= array.sizes[i] = sizes[i];
    array.at = NEW_ARRAY(arena, double, array.count + 1);
    return array;
}

Array array_of(const Tensor *tensor)
{
    Array array = array_new(tensor->rank, tensor->sizes);
    dtype_convert(array.at, DTYPE_FLOAT64, 1, tensor->data, tensor->dtype, 1, array.count);
    return array;
}

void array_locate(const Array *array, int64_t index, int64_t *position)
{
    for (int i = array->rank - 1; i >= 0; index /= array->sizes[i--])
        position[i] = index % array->sizes[i];
}

double *array_at(const Array *array, const int64_t *position)
{
    int64_t index = 0;
    for (int i = 0; i < array->rank; i++)
        index = index * array->sizes[i] + (array->sizes[i] == 1 ? 0 : position[i]);
    return &array->at[index];
}

/* ---- Ops ---- */

#define EACH_POSITION(array, i, position)         \
    for (int64_t i = 0, position[MAX_RANK] = {0}; \
         i < (array)->count && (array_locate(array, i, position), true); i++)

REFERENCE(elementwise)
{
    Scalar function = ((const ElementwiseAttributes *)node->attributes)->function;
    EACH_POSITION (out, i, position) {
        double x[MAX_ARITY] = {0};
        for (int k = 0; k < node->input_count; k++)
            x[k] = *array_at(&in[k], position + out->rank - in[k].rank);
        out->at[i] = reference_scalar(function, x[0], x[1], x[2]);
    }
}

REFERENCE(same_elements)
{
    memcpy(out->at, in->at, (size_t)out->count * sizeof(double));
}

REFERENCE(reduce)
{
    Scalar function = ((const ReduceAttributes *)node->attributes)->function;
    for (int64_t i = 0; i < out->count; i++)
        out->at[i] = function == SCALAR_MAXIMUM   ? -INFINITY
                     : function == SCALAR_MINIMUM ? INFINITY
                                                  : (double)(function == SCALAR_MUL);
    EACH_POSITION (in, i, position) {
        double *total = array_at(out, position);
        *total = reference_scalar(function, *total, in->at[i], 0);
    }
}

REFERENCE(expand)
{
    EACH_POSITION (out, i, position)
        out->at[i] = *array_at(in, position);
}

REFERENCE(permute)
{
    const Ints *order = &((const PermuteAttributes *)node->attributes)->order;
    EACH_POSITION (in, i, position) {
        int64_t moved[MAX_RANK] = {0};
        for (int axis = 0; axis < order->count; axis++)
            moved[axis] = position[order->items[axis]];
        *array_at(out, moved) = in->at[i];
    }
}

/* Those of the graph that is being walked. */
static Bindings bindings;

static int64_t evaluate(Dim dim)
{
    return dim_substitute(dim, &bindings).constant;
}

REFERENCE(slice)
{
    const SliceAttributes *cut = node->attributes;
    int64_t start = evaluate(cut->start);
    EACH_POSITION (out, i, position) {
        position[cut->axis] = start + position[cut->axis] * cut->step;
        out->at[i] = *array_at(in, position);
    }
}

static int axis_of(const Node *node)
{
    return (int)((const AxisAttributes *)node->attributes)->axis;
}

REFERENCE(concat)
{
    int axis = axis_of(node);
    EACH_POSITION (out, i, position) {
        const Array *part = in;
        while (position[axis] >= part->sizes[axis])
            position[axis] -= part++->sizes[axis];
        out->at[i] = *array_at(part, position);
    }
}

REFERENCE(size)
{
    out->at[0] = (double)evaluate(((const SizeAttributes *)node->attributes)->size);
}

REFERENCE(arange)
{
    for (int64_t i = 0; i < out->count; i++)
        out->at[i] = (double)i;
}

/* The element of `x` that a position among the selected rows stands for. */
static double *selected(const Array *x, const Array *indices, int axis, const int64_t *position)
{
    int64_t source[MAX_RANK] = {0};
    for (int i = 0; i < x->rank; i++)
        source[i] = i == axis ? (int64_t)*array_at(indices, position + axis)
                              : position[i < axis ? i : i + indices->rank - 1];
    return array_at(x, source);
}

REFERENCE(index_select)
{
    EACH_POSITION (out, i, position)
        out->at[i] = *selected(&in[0], &in[1], axis_of(node), position);
}

REFERENCE(place)
{
    same_elements(node, in, out);
    Scalar function = node->op == &op_index_reduce
                          ? ((const IndexReduceAttributes *)node->attributes)->function
                          : SCALAR_ADD;
    EACH_POSITION (&in[2], i, position) {
        double *total = selected(out, &in[1], axis_of(node), position);
        *total = node->op == &op_index_put ? in[2].at[i]
                                           : reference_scalar(function, *total, in[2].at[i], 0);
    }
}

/* An element's place is the number of those that go before it. */
REFERENCE(argsort)
{
    int64_t length = in->sizes[in->rank - 1];
    int sign = ((const SortAttributes *)node->attributes)->descending ? -1 : 1;
    for (int64_t i = 0; i < in->count; i++) {
        int64_t start = i - i % length, place = 0;
        for (int64_t j = start; j < start + length; j++) {
            double a = in->at[j], b = in->at[i];
            int order = isnan(a) || isnan(b) ? !isnan(b) - !isnan(a) : (a > b) - (a < b);
            place += order ? order * sign < 0 : j < i;
        }
        out->at[start + place] = (double)(i - start);
    }
}

REFERENCE(sparse_matmul)
{
    int64_t n = out->sizes[1];
    for (int64_t i = 0; i < in[SPARSE_VALUES].count; i++) {
        int64_t row = (int64_t)in[SPARSE_ROWS].at[i], column = (int64_t)in[SPARSE_COLUMNS].at[i];
        for (int64_t j = 0; j < n; j++)
            out->at[row * n + j] += in[SPARSE_VALUES].at[i] * in[SPARSE_DENSE].at[column * n + j];
    }
}

REFERENCE(cumsum)
{
    for (int64_t i = 0; i < in->count; i++)
        out->at[i] = in->at[i] + (i % in->sizes[in->rank - 1] ? out->at[i - 1] : 0);
}

/* A half spectrum stands for its mirror image too, whose terms have the same real parts. */
REFERENCE(fft)
{
    const FftAttributes *a = node->attributes;
    int64_t from = in->sizes[in->rank - 2], from_parts = in->sizes[in->rank - 1];
    int64_t to = out->sizes[out->rank - 2], to_parts = out->sizes[out->rank - 1];
    int64_t n = a->kind == FFT_TO_REAL ? to : from;
    double sign = a->kind == FFT_FORWARD || a->kind == FFT_FROM_REAL ? -1 : 1;
    for (int64_t i = 0; i < out->count; i++) {
        const double *x = &in->at[i / (to * to_parts) * from * from_parts];
        double sum = 0;
        for (int64_t j = 0; j < from; j++, x += from_parts) {
            double angle = sign * 2 * M_PI * (double)(i / to_parts % to * j % n) / (double)n;
            double imaginary = from_parts == 2 ? x[1] : 0;
            double term = i % to_parts ? x[0] * sin(angle) + imaginary * cos(angle)
                                       : x[0] * cos(angle) - imaginary * sin(angle);
            sum += a->kind == FFT_TO_REAL && 2 * j % n ? 2 * term : term;
        }
        out->at[i] = sum / pow((double)n, a->divisor / 2.0);
    }
}

/* The scale or the zero point of the element at a position. */
static double level_at(const Node *node, const Array *levels, const int64_t *position)
{
    const QuantizeAttributes *along = node->attributes;
    if (!levels->at || !along->block)
        return levels->at ? levels->at[levels->rank ? position[along->axis] : 0] : 0;
    int64_t of_block[MAX_RANK];
    memcpy(of_block, position, (size_t)levels->rank * sizeof *position);
    of_block[along->axis] /= along->block;
    return *array_at(levels, of_block);
}

REFERENCE(quantize)
{
    double least = node->outputs[0]->type.dtype == DTYPE_INT8 ? -128 : 0;
    EACH_POSITION (out, i, position) {
        double steps = nearbyintf((float)(in->at[i] / level_at(node, &in[1], position)));
        out->at[i] = fmin(fmax(steps + level_at(node, &in[2], position), least), least + 255);
    }
}

REFERENCE(dequantize)
{
    bool nibbles = ((const QuantizeAttributes *)node->attributes)->nibbles;
    EACH_POSITION (out, i, position) {
        int level = (int)in->at[nibbles ? i / 2 : i];
        if (nibbles)
            level = ((level >> (i % 2 * 4) & 15) ^ 8) - 8;
        out->at[i] = (level - level_at(node, &in[2], position)) * level_at(node, &in[1], position);
    }
}

const Reference basic_references[] = {
    {&op_elementwise, elementwise},
    {&op_cast, same_elements},
    {&op_detach, same_elements},
    {&op_reduce, reduce},
    {&op_reshape, same_elements},
    {&op_expand, expand},
    {&op_permute, permute},
    {&op_slice, slice},
    {&op_concat, concat},
    {&op_size, size},
    {&op_arange, arange},
    {&op_index_select, index_select},
    {&op_index_add, place},
    {&op_index_put, place},
    {&op_index_reduce, place},
    {&op_argsort, argsort},
    {&op_check, same_elements},
    {&op_sparse_matmul, sparse_matmul},
    {&op_cumsum, cumsum},
    {&op_fft, fft},
    {&op_quantize, quantize},
    {&op_dequantize, dequantize},
    {0},
};

/* ---- The walk ---- */

static const Reference *reference_of(const Op *op)
{
    const Reference *tables[] = {basic_references, network_references, linalg_references};
    for (int i = 0; i < COUNT_OF(tables); i++)
        for (const Reference *row = tables[i]; row->op; row++)
            if (row->op == op)
                return row;
    unit_fail("%s has no reference", op->name);
}

static void run_node(const Node *node, Array *arrays)
{
    Array *in = NEW_ARRAY(arena, Array, node->input_count), out[MAX_OUTPUTS];
    for (int i = 0; i < node->input_count; i++)
        in[i] = node->inputs[i] ? arrays[node->inputs[i]->id] : (Array){0};
    for (int i = 0; i < node->output_count; i++) {
        const Value *value = node->outputs[i];
        int64_t sizes[MAX_RANK] = {0};
        for (int axis = 0; axis < value_rank(value); axis++)
            sizes[axis] = evaluate(value_dim(value, axis));
        arrays[value->id] = out[i] = array_new(value_rank(value), sizes);
    }
    reference_of(node->op)->run(node, in, out);
    for (int i = 0; i < node->output_count; i++)
        for (int64_t j = 0; j < out[i].count; j++)
            out[i].at[j] = reference_round(out[i].at[j], node->outputs[i]->type.dtype);
}

Array *reference_run(const Graph *g, const Tensor *inputs)
{
    bindings = (Bindings){0};
    bind_inputs(g, inputs, &bindings, error);
    assert_no_error();
    Array *arrays = NEW_ARRAY(arena, Array, g->values.count);
    for (int i = 0; i < g->inputs.count; i++)
        arrays[g->inputs.items[i]->id] = array_of(&inputs[i]);
    LIST_EACH (item, &g->values) {
        const Value *value = *item;
        if (value->slot || value->constant)
            arrays[value->id] = array_of(value->slot ? &value->slot->tensor : value->constant);
    }
    LIST_EACH (node, &g->nodes)
        run_node(*node, arrays);
    Array *outputs = NEW_ARRAY(arena, Array, g->outputs.count);
    for (int i = 0; i < g->outputs.count; i++)
        outputs[i] = arrays[g->outputs.items[i].value->id];
    return outputs;
}

/* Lowers matmuls and convolutions, each with the elementwise ops that it can finish with. */
#include "graph/ops.h"
#include "passes/fusion.h"

typedef struct {
    const Device *device;
    bool streams;
    const bool *steady;        /* by value id; NULL when weights keep changing */
    const Node **sole_readers; /* by value id */
    Fusion **fusions;          /* by node id */
} Lowering;

static const Op *lowered_op(const Op *op)
{
    return op == &op_matmul                ? &op_lowered_matmul
           : op == &op_conv                ? &op_lowered_conv
           : op == &op_conv_input_gradient ? &op_lowered_conv_input_gradient
                                           : NULL;
}

static bool takes_pairs(const Device *device, const Node *node)
{
    return node->op == &op_matmul && kernel_dtype(node) == DTYPE_BFLOAT16 &&
           device->kernel(device, &op_pair, DTYPE_BFLOAT16);
}

const Kernel *lowered_kernel_for(const Device *device, const Node *node)
{
    const Op *op = lowered_op(node->op);
    DType dtype = takes_pairs(device, node) ? DTYPE_FLOAT32 : kernel_dtype(node);
    return op && !kernel_for(device, node) ? device->kernel(device, op, dtype) : NULL;
}

static const Node **find_sole_readers(Arena *arena, const Graph *g, const int *uses)
{
    const Node **readers = NEW_ARRAY(arena, const Node *, g->values.count);
    LIST_EACH (node, &g->nodes) {
        for (int i = 0; i < (*node)->input_count && node_is_live(*node, uses); i++)
            if ((*node)->inputs[i] && uses[(*node)->inputs[i]->id] == 1)
                readers[(*node)->inputs[i]->id] = *node;
    }
    return readers;
}

/* Whether `other` has an element of its own for each of the result's. */
static bool is_alike(const Value *other, const Value *result)
{
    return shape_equal(&other->type.shape, &result->type.shape) &&
           !value_made_by(other, &op_expand);
}

/* ONNX Runtime's quantiser rounds a product before it adds the residual, as well as after. */
static bool leads_to_residual(const Lowering *lowering, const Fusion *fusion, const Node *reader)
{
    const Value *result = reader->outputs[0];
    const Node *sum = lowering->sole_readers[result->id];
    return has_plain_levels(reader, &op_dequantize) && !fusion->relu &&
           !fusion->inputs[PRODUCT_RESIDUAL] &&
           number_in(reader->inputs[2]) == number_in(fusion->last->inputs[2]) && sum &&
           !lowering->fusions[sum->id] && value_mapped_by(sum->outputs[0], SCALAR_ADD) &&
           is_alike(sum->inputs[sum->inputs[0] == result], result);
}

static bool absorb_rounding(const Lowering *lowering, Fusion *fusion, const Node *reader)
{
    if (fusion->last->op != &op_quantize)
        return fusion->is_integer && fusion->op != &op_grouped_matmul &&
               has_plain_levels(reader, &op_quantize);
    if (!leads_to_residual(lowering, fusion, reader))
        return false;
    fusion->inner = reader;
    return true;
}

static bool absorb(Fusion *fusion, const Node *reader)
{
    const Value *result = fusion->last->outputs[0], **inputs = fusion->inputs;
    if (reader->op != &op_elementwise || inputs[PRODUCT_GATE] || fusion->last->op == &op_quantize)
        return false;
    Scalar function = ((const ElementwiseAttributes *)reader->attributes)->function;
    const Value *other = reader->inputs[reader->inputs[0] == result ? reader->input_count - 1 : 0];
    bool adds = function == SCALAR_ADD && !fusion->relu && !inputs[PRODUCT_RESIDUAL];
    bool is_bias = fusion->product->op == &op_matmul &&
                   value_rank(fusion->product->inputs[PRODUCT_WEIGHT]) == 2 &&
                   value_rank(other) == 1 && dim_equal(value_dim(other, 0), value_dim(result, -1));
    bool rectifies = fusion->talents & TALENT_RELU;
    if (adds && is_bias && !inputs[PRODUCT_BIAS])
        inputs[PRODUCT_BIAS] = other;
    else if (adds && is_alike(other, result))
        inputs[PRODUCT_RESIDUAL] = other;
    else if (rectifies && function == SCALAR_RELU)
        fusion->relu = true;
    else if (fusion->relu && function == SCALAR_MINIMUM && number_in(other) > 0)
        fusion->ceiling = fmin(fusion->ceiling, number_in(other));
    else if (rectifies && !fusion->is_integer && function == SCALAR_RELU_GRADIENT &&
             reader->inputs[0] == result && is_alike(other, result))
        inputs[PRODUCT_GATE] = other;
    else
        return false;
    return true;
}

/* The rows of float32 or bfloat16 that a matmul's weight is the transpose of; or NULL. */
static const Value *stored_rows(const Node *product)
{
    const Node *permute = value_made_by(product->inputs[PRODUCT_WEIGHT], &op_permute);
    if (product->op != &op_matmul || kernel_dtype(product) != DTYPE_FLOAT32 || !permute ||
        value_rank(permute->outputs[0]) != 2 ||
        ((const PermuteAttributes *)permute->attributes)->order.items[0] != 1)
        return NULL;
    const Value *rows = permute->inputs[0];
    if (value_made_by(rows, &op_cast) && rows->node->inputs[0]->type.dtype == DTYPE_BFLOAT16)
        rows = rows->node->inputs[0];
    return rows->slot && tensor_count(&rows->slot->tensor) ? rows : NULL;
}

/* The best op that the device has for a product: one on the bytes of a steady weight, one that
 * reads the weight where it is stored, or else the lowered op, whose kernel is given. */
static Fusion choose_op(const Lowering *lowering, const Node *product, const Kernel *lowered)
{
    const Device *device = lowering->device;
    bool is_steady = lowering->steady && lowering->steady[product->inputs[PRODUCT_WEIGHT]->id];
    const Op *integer = is_steady ? integer_op_for(product, lowering->streams) : NULL;
    const Kernel *kernel = integer ? device->kernel(device, integer, DTYPE_UINT8) : NULL;
    if (kernel)
        return (Fusion){.op = integer, .talents = kernel->talents, .is_integer = true};
    if (lowering->streams && stored_rows(product))
        kernel = device->kernel(device, &op_rowwise_matmul, DTYPE_FLOAT32);
    return kernel ? (Fusion){.op = &op_rowwise_matmul, .talents = kernel->talents}
                  : (Fusion){.op = lowered_op(product->op), .talents = lowered->talents};
}

static void start_fusion(Arena *arena, Lowering *lowering, const Node *product,
                         const Kernel *lowered)
{
    Fusion *fusion = NEW(arena, Fusion);
    *fusion = choose_op(lowering, product, lowered);
    fusion->product = product;
    fusion->ceiling = INFINITY;
    for (int i = 0; i < product->input_count; i++)
        fusion->inputs[i] = product->inputs[i];
    const Node *reader = product;
    do {
        fusion->last = reader;
        lowering->fusions[reader->id] = fusion;
        reader = lowering->sole_readers[reader->outputs[0]->id];
    } while (reader && !lowering->fusions[reader->id] &&
             (absorb(fusion, reader) || absorb_rounding(lowering, fusion, reader)));
}

/* Packs weight [o, c, size...] so that one of o and c runs across the panels, and the other is the
 * innermost part of the depth. */
static Value *pack_filters(Graph *g, Value *weight, int64_t groups, bool outputs_across)
{
    Dim outputs = dim_floor_div(value_dim(weight, 0), dim_of(groups));
    Value *grouped = graph_unflatten(g, weight, 0, SHAPE(dim_of(groups), outputs));
    return graph_apply(g, &op_pack, NULL,
                       VALUES(graph_move_axis(g, grouped, outputs_across ? 2 : 1, -1)));
}

/* What a product of pairs finishes with is in float32, as its sums are. */
static void pair_factors(Graph *g, Value **inputs)
{
    Value *columns = graph_transpose(g, inputs[PRODUCT_WEIGHT], -1, -2);
    inputs[PRODUCT_INPUT] = graph_apply(g, &op_pair, NULL, VALUES(inputs[PRODUCT_INPUT]));
    inputs[PRODUCT_WEIGHT] =
        graph_transpose(g, graph_apply(g, &op_pair, NULL, VALUES(columns)), -1, -2);
    for (int i = PRODUCT_BIAS; i < PRODUCT_INPUT_COUNT; i++)
        inputs[i] = inputs[i] ? graph_widen(g, inputs[i]) : NULL;
}

static Value *build_product(Rewrite *rewrite, const Fusion *fusion)
{
    const Lowering *lowering = rewrite->state;
    Graph *g = rewrite->target;
    const Type *type = &fusion->last->outputs[0]->type;
    Value *inputs[PRODUCT_INPUT_COUNT], **weight = &inputs[PRODUCT_WEIGHT];
    for (int i = 0; i < PRODUCT_INPUT_COUNT; i++)
        inputs[i] = rewrite_image(rewrite, fusion->inputs[i]);
    if (fusion->op == &op_rowwise_matmul) {
        *weight = rewrite_image(rewrite, stored_rows(fusion->product));
        return graph_apply(g, fusion->op, NULL, PRODUCT_GATE, inputs);
    }
    ProductAttributes product = {type->shape, .packed = true, .relu = fusion->relu,
                                 .ceiling = fusion->ceiling};
    product.paired = takes_pairs(lowering->device, fusion->product);
    if (product.paired)
        pair_factors(g, inputs);
    if (fusion->op != &op_lowered_matmul) {
        const ConvAttributes *conv = fusion->product->attributes;
        product.window = conv->window;
        product.groups = conv->groups;
        product.exact = conv->exact;
        product.depthwise = conv_is_depthwise(fusion->product);
        *weight = product.depthwise
                      ? pack_filters(g, *weight, 1, true)
                      : pack_filters(g, *weight, conv->groups, fusion->op == &op_lowered_conv);
    } else if (fusion->talents & TALENT_PACKED && lowering->steady &&
               lowering->steady[fusion->inputs[PRODUCT_WEIGHT]->id] && value_rank(*weight) == 2) {
        Value *columns = graph_unsqueeze(g, graph_transpose(g, *weight, 0, 1), 0);
        *weight = graph_apply(g, &op_pack, NULL, VALUES(columns));
    } else {
        product.packed = false;
    }
    return graph_cast(g, graph_apply(g, fusion->op, &product, COUNT_OF(inputs), inputs),
                      type->dtype);
}

static void lower_node(Rewrite *rewrite, const Node *node)
{
    const Fusion *fusion = ((const Lowering *)rewrite->state)->fusions[node->id];
    if (!fusion)
        rewrite_keep(rewrite, node);
    if (!fusion || node != fusion->last)
        return;
    rewrite->target->place = fusion->product->place;
    rewrite_replace(rewrite, node->outputs[0],
                    (fusion->is_integer ? build_integer_product : build_product)(rewrite, fusion));
}

Graph *pass_lower_products(Arena *arena, const Graph *source, const Device *device,
                           ProductOptions options, Error *error)
{
    if (failed(error))
        return NULL;
    Lowering lowering = {
        device, options.streams, options.packs ? find_steady_values(arena, source) : NULL,
        options.absorbs ? find_sole_readers(arena, source, graph_count_uses(arena, source))
                        : NEW_ARRAY(arena, const Node *, source->values.count),
        NEW_ARRAY(arena, Fusion *, source->nodes.count)};
    /* Backwards, so that of two products that are added the later takes the sum. */
    for (int i = source->nodes.count - 1; i >= 0; i--) {
        const Node *node = source->nodes.items[i];
        const Kernel *kernel = lowered_kernel_for(device, node);
        if (kernel)
            start_fusion(arena, &lowering, node, kernel);
    }
    return graph_rewrite(arena, source, lower_node, &lowering, error);
}

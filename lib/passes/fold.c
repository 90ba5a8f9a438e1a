/* Folds the steady factors that follow a product into its weights, for pass_hoist to work out once:
 * a batch norm into a convolution, and a layer scale into a matmul. The product can then absorb the
 * residual and the ReLU that follow. */
#include "graph/ops.h"
#include "passes/passes.h"
#include "passes/patterns.h"
#include "tensor/ops/quantized.h"

/* Folding costs a pass over the weights before the first answer, and saves one over the result in
 * each. It must have paid for itself after this many samples. */
enum { PAYBACK_SAMPLES = 8 };

/* product + bias, whose channels are multiplied by `scale` and then have `shift` added. */
typedef struct {
    const Node *product;
    const Value *bias, *scale, *shift; /* all but the scale may be NULL */
    const Node *permute;               /* between the bias and the scale; or NULL */
} Folding;

static Folding find_norm(const int *uses, const Node *node)
{
    const Node *conv = made_for_one(uses, node->inputs[0], &op_conv);
    return conv ? (Folding){conv, conv->inputs[2], node->inputs[1], node->inputs[2]} : (Folding){0};
}

static Folding find_layer_scale(const int *uses, const Value *x, const Value *scale)
{
    const Node *permute = made_for_one(uses, x, &op_permute);
    Linear linear = find_linear(uses, permute ? permute->inputs[0] : x);
    if (!linear.matmul || value_rank(linear.matmul->inputs[1]) != 2)
        return (Folding){0};
    int last = value_rank(x) - 1, axis = permute ? 0 : last;
    while (permute && ((const PermuteAttributes *)permute->attributes)->order.items[axis] != last)
        axis++;
    if (!varies_only_along(scale, x, axis))
        return (Folding){0};
    return (Folding){linear.matmul, linear.bias, scale, .permute = permute};
}

static Folding find_folding(const int *uses, const Node *node)
{
    if (value_scaled_by_channel(node->outputs[0]))
        return find_norm(uses, node);
    Folding found = {0};
    for (int side = 0; side < 2 && !found.product && value_mapped_by(node->outputs[0], SCALAR_MUL);
         side++)
        found = find_layer_scale(uses, node->inputs[side], node->inputs[1 - side]);
    return found;
}

typedef struct {
    const bool *steady;
    Eagerness eagerness;
} Folder;

static bool is_quantized(const Value *weight)
{
    while (value_made_by(weight, &op_permute))
        weight = weight->node->inputs[0];
    return value_made_by(weight, &op_dequantize);
}

static bool pays(const Folding *folding, const Folder *folder)
{
    const Value *weight = folding->product->inputs[1];
    /* A small scale would flush a half to zero, and would hide bytes from the integer kernels. */
    if (dtype_is_half(weight->type.dtype) || is_quantized(weight))
        return false;
    const Value *folded[] = {weight, folding->bias, folding->scale, folding->shift};
    for (int i = 0; i < COUNT_OF(folded); i++)
        if (folded[i] && !folder->steady[folded[i]->id])
            return false;
    const Shape *result = &folding->product->outputs[0]->type.shape;
    Dim saved = dim_mul(shape_product(result, 1, result->rank), dim_of(PAYBACK_SAMPLES));
    return folder->eagerness == FOLD_ALWAYS || !dim_is_known(saved) ||
           dim_at_most(shape_count(&weight->type.shape), saved);
}

static Value *build_folded(Rewrite *rewrite, const Folding *folding)
{
    Graph *g = rewrite->target;
    const Node *product = folding->product;
    g->place = product->place;
    Value *x = rewrite_image(rewrite, product->inputs[0]);
    Value *weight = rewrite_image(rewrite, product->inputs[1]);
    Value *scale = graph_flatten(g, rewrite_image(rewrite, folding->scale), 0, -1);
    Value *bias = folding->bias ? graph_mul(g, rewrite_image(rewrite, folding->bias), scale) : NULL;
    if (folding->shift) {
        Value *shift = graph_flatten(g, rewrite_image(rewrite, folding->shift), 0, -1);
        bias = bias ? graph_add(g, bias, shift) : shift;
    }
    if (product->op == &op_conv) {
        /* With no axis before it, the scale lies along the weight's first. */
        weight = graph_mul(g, weight, graph_along_channels(g, scale, value_rank(weight) + 1));
        return graph_apply(g, &op_conv, product->attributes, VALUES(x, weight, bias));
    }
    Value *y = graph_matmul(g, x, graph_mul(g, weight, scale));
    y = bias ? graph_add(g, y, bias) : y;
    return folding->permute ? graph_apply(g, &op_permute, folding->permute->attributes, VALUES(y))
                            : y;
}

static void fold_node(Rewrite *rewrite, const Node *node)
{
    Folding folding = find_folding(rewrite->uses, node);
    if (folding.product && pays(&folding, rewrite->state))
        rewrite_replace(rewrite, node->outputs[0], build_folded(rewrite, &folding));
    else
        rewrite_keep(rewrite, node);
}

Graph *pass_fold_scales(Arena *arena, const Graph *source, Eagerness eagerness, Error *error)
{
    if (failed(error))
        return NULL;
    return graph_rewrite(arena, source, fold_node,
                         &(Folder){find_steady_values(arena, source), eagerness}, error);
}

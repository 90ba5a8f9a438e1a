/* Trains through a max pool by its winners. The gradient is zero elsewhere, so a ReLU's gradient
 * and the sums for a norm or a bias need only the pooled tensors, and the large ones between the
 * norm's input and the pool are never made. */
#include "tensor/ops/winners.h"

#include "graph/ops.h"
#include "passes/passes.h"
#include "passes/patterns.h"

/* A pool of relu(x * scale + shift), where the ReLU or the arithmetic may be missing. */
typedef struct {
    const Node *pool, *gradient;
    const Node *gate; /* the ReLU's gradient */
    const Value *x;
    const Node *pooled; /* in the target */
    Value *pull;        /* in the target: the gradient at the winners */
} Site;

typedef struct {
    Site **by_input;  /* by the id of what is pooled */
    Site **by_spread; /* by the id of a gradient that is zero but at the winners */
} Sites;

static bool same_pool(const Node *a, const Node *b, Arena *arena)
{
    Text first = {.arena = arena}, second = {.arena = arena};
    op_print_attributes(&first, a->op, a->attributes);
    op_print_attributes(&second, b->op, b->attributes);
    return text_equal(text_string(&first), text_string(&second));
}

/* A dilated window may lie wholly in the padding, and have no winner. */
static bool suits(const Node *pool, const Device *device)
{
    const Type *x = &pool->inputs[0]->type;
    return ints_all_are(&((const PoolAttributes *)pool->attributes)->window.dilation, 1) &&
           !shape_equal(&x->shape, &pool->outputs[0]->type.shape) &&
           device->kernel(device, &op_unpool, x->dtype);
}

static void find_sites(Arena *arena, const Graph *g, const Device *device, Sites *sites)
{
    const int *uses = graph_count_uses(arena, g);
    LIST_EACH (item, &g->nodes) {
        const Node *node = *item;
        if (!node_is_live(node, uses))
            continue;
        Value *const *in = node->inputs;
        const Value *result = node->outputs[0];
        Site *site;
        if (node->op == &op_max_pool && !sites->by_input[in[0]->id] && suits(node, device)) {
            sites->by_input[in[0]->id] = arena_copy(arena, &(Site){node}, sizeof(Site));
        } else if (node->op == &op_max_pool_gradient && (site = sites->by_input[in[1]->id]) &&
                   !site->gradient && same_pool(site->pool, node, arena)) {
            site->gradient = node;
            sites->by_spread[result->id] = site;
        } else if (value_mapped_by(result, SCALAR_RELU_GRADIENT) && uses[in[0]->id] == 1 &&
                   (site = sites->by_input[in[1]->id]) && site->gradient &&
                   site->gradient == in[0]->node) {
            site->gate = node;
            sites->by_spread[result->id] = site;
        }
    }
}

static Value *vector_of(Rewrite *rewrite, const Value *by_channel)
{
    return graph_flatten(rewrite->target, rewrite_image(rewrite, by_channel), 0, -1);
}

static void build_pool(Rewrite *rewrite, Site *site)
{
    const Value *x = site->pool->inputs[0];
    WinnersAttributes attributes = {*(const PoolAttributes *)site->pool->attributes,
                                    .input = x->type.shape};
    int readers = site->gate ? 3 : 2;
    const Node *relu = value_mapped_by(x, SCALAR_RELU);
    if (relu && site->gate && rewrite->uses[x->id] == readers) {
        attributes.relu = true;
        x = relu->inputs[0];
        readers = 1;
    }
    Value *scale = NULL, *shift = NULL;
    const Node *affine = value_scaled_by_channel(x);
    if (affine && rewrite->uses[x->id] == readers) {
        x = affine->inputs[0];
        scale = vector_of(rewrite, affine->inputs[1]);
        shift = vector_of(rewrite, affine->inputs[2]);
    }
    site->x = x;
    site->pooled = graph_node(rewrite->target, &op_pool_winners, &attributes,
                              VALUES(rewrite_image(rewrite, x), scale, shift));
}

static Value *unpool(Graph *g, const Site *site, Value *inputs[UNPOOL_INPUT_COUNT])
{
    inputs[UNPOOL_GRADIENT] = site->pull;
    inputs[UNPOOL_WINNERS] = site->pooled->outputs[1];
    return graph_apply(g, &op_unpool, site->pooled->attributes, UNPOOL_INPUT_COUNT, inputs);
}

/* For (x - mean) * slope + (spread * scale + shift); else NULL. */
static Value *unpool_through_norm(Rewrite *rewrite, const Value *value)
{
    const Node *outer = value_mapped_by(value, SCALAR_MULTIPLY_ADD);
    const Node *centred = outer ? value_mapped_by(outer->inputs[0], SCALAR_SUB) : NULL;
    const Node *direct = centred ? value_scaled_by_channel(outer->inputs[2]) : NULL;
    const Site *site = direct ? ((Sites *)rewrite->state)->by_spread[direct->inputs[0]->id] : NULL;
    if (!site || centred->inputs[0] != site->x ||
        !varies_only_along(centred->inputs[1], site->x, 1) ||
        !varies_only_along(outer->inputs[1], site->x, 1))
        return NULL;
    return unpool(rewrite->target, site,
                  (Value *[UNPOOL_INPUT_COUNT]){
                      [UNPOOL_X] = rewrite_image(rewrite, site->x),
                      [UNPOOL_MEAN] = vector_of(rewrite, centred->inputs[1]),
                      [UNPOOL_SLOPE] = vector_of(rewrite, outer->inputs[1]),
                      [UNPOOL_SCALE] = vector_of(rewrite, direct->inputs[1]),
                      [UNPOOL_SHIFT] = vector_of(rewrite, direct->inputs[2]),
                  });
}

/* As the gradient of a convolution's bias does. */
static bool sums_each_channel(const Node *node)
{
    const ReduceAttributes *reduce = node->op == &op_reduce ? node->attributes : NULL;
    int spatial = 0;
    for (int i = 0; reduce && i < reduce->axes.count; i++)
        spatial += reduce->axes.items[i] >= 2;
    return reduce && reduce->function == SCALAR_ADD && spatial == value_rank(node->inputs[0]) - 2;
}

/* What stands for the node's only result; NULL to keep it. */
static Value *replacement(Rewrite *rewrite, const Node *node)
{
    const Sites *sites = rewrite->state;
    Graph *g = rewrite->target;
    Site *site = node->op == &op_max_pool ? sites->by_input[node->inputs[0]->id] : NULL;
    if (site && site->pool == node && site->gradient) {
        build_pool(rewrite, site);
        return site->pooled->outputs[0];
    }
    site = sums_each_channel(node) ? sites->by_spread[node->inputs[0]->id] : NULL;
    if (site)
        return graph_apply(g, &op_reduce, node->attributes, VALUES(site->pull));
    site = sites->by_spread[node->outputs[0]->id];
    if (!site)
        return unpool_through_norm(rewrite, node->outputs[0]);
    site->pull = node == site->gradient
                     ? rewrite_image(rewrite, node->inputs[0])
                     : graph_binary(g, SCALAR_RELU_GRADIENT, site->pull, site->pooled->outputs[0]);
    return unpool(g, site, (Value *[UNPOOL_INPUT_COUNT]){0});
}

static void visit(Rewrite *rewrite, const Node *node)
{
    const Sites *sites = rewrite->state;
    const Site *site = node->op == &op_channel_sums ? sites->by_spread[node->inputs[0]->id] : NULL;
    if (site && node->inputs[1] == site->x) {
        Value *mean = rewrite_image(rewrite, node->inputs[2]);
        rewrite_apply(rewrite, node, (Value *[]){site->pull, site->pooled->outputs[2], mean});
        return;
    }
    Value *result = replacement(rewrite, node);
    if (result)
        rewrite_replace(rewrite, node->outputs[0], result);
    else
        rewrite_keep(rewrite, node);
}

const Graph *pass_keep_winners(Arena *arena, const Graph *source, const Device *device,
                               Error *error)
{
    if (failed(error) || !graph_applies(source, &op_max_pool_gradient))
        return source;
    Sites sites = {NEW_ARRAY(arena, Site *, source->values.count),
                   NEW_ARRAY(arena, Site *, source->values.count)};
    find_sites(arena, source, device, &sites);
    return graph_rewrite(arena, source, visit, &sites, error);
}

/* Rebuilds a traced function with a batch axis in front. An op with no rule here is decomposed, and
 * one with no decomposition is run in a loop, so every op can be mapped. */
#include "autograd/vmap.h"

#include "graph/decompose.h"
#include "graph/ops.h"
#include "graph/rewrite.h"
#include "tensor/ops/check.h"
#include "tensor/ops/complex.h"
#include "tensor/ops/fourier.h"

typedef struct {
    Graph *g;
    Dim size;
    bool draws_apart;
    Values batches; /* by value id; NULL for a value that is the same for every item */
} Mapping;

static Value **batch_of(Mapping *m, const Value *value)
{
    while (m->batches.count <= value->id)
        LIST_PUSH(m->g->arena, &m->batches, NULL);
    return &m->batches.items[value->id];
}

static bool is_batched(Mapping *m, const Value *value)
{
    return value && *batch_of(m, value);
}

static Shape with_batch(Mapping *m, const Shape *item)
{
    Shape shape = SHAPE(m->size);
    if (item->rank == MAX_RANK)
        graph_fail(m->g, "vmap cannot add a dimension to %s: the limit is %d",
                   shape_text(m->g->arena, item), MAX_RANK);
    for (int axis = 0; axis < item->rank && shape.rank < MAX_RANK; axis++)
        shape.dims[shape.rank++] = item->dims[axis];
    return shape;
}

/* The value for every item, repeated if need be. */
static Value *lift(Mapping *m, Value *value)
{
    return is_batched(m, value) ? *batch_of(m, value)
                                : graph_expand(m->g, value, with_batch(m, &value->type.shape));
}

static Value **lift_all(Mapping *m, const Node *node)
{
    Value **inputs = NEW_ARRAY(m->g->arena, Value *, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = node->inputs[i] ? lift(m, node->inputs[i]) : NULL;
    return inputs;
}

/* The inputs, ready to broadcast to the batched result. */
static Value **align_all(Mapping *m, const Node *node)
{
    Value **inputs = NEW_ARRAY(m->g->arena, Value *, node->input_count);
    for (int i = 0; i < node->input_count; i++) {
        inputs[i] = node->inputs[i];
        if (!is_batched(m, node->inputs[i]))
            continue;
        inputs[i] = lift(m, inputs[i]);
        for (int rank = value_rank(node->inputs[i]); rank < value_rank(node->outputs[0]); rank++)
            inputs[i] = graph_unsqueeze(m->g, inputs[i], 1);
    }
    return inputs;
}

static bool only_first_is_batched(Mapping *m, const Node *node)
{
    for (int i = 1; i < node->input_count; i++)
        if (is_batched(m, node->inputs[i]))
            return false;
    return true;
}

/* Each rule gives the batched first output, or NULL where it does not apply. */
typedef Value *MapRule(Mapping *m, const Node *node);

static Value *map_elementwise(Mapping *m, const Node *node)
{
    return graph_apply(m->g, node->op, node->attributes, node->input_count, align_all(m, node));
}

static Value *map_new_shape(Mapping *m, const Node *node)
{
    ShapeAttributes to = {with_batch(m, &node->outputs[0]->type.shape)};
    return graph_apply(m->g, node->op, &to, 1, lift_all(m, node));
}

/* For an op that works along its last axes. */
static Value *map_rows(Mapping *m, const Node *node)
{
    return graph_apply(m->g, node->op, node->attributes, node->input_count, lift_all(m, node));
}

static Value *map_reduce(Mapping *m, const Node *node)
{
    ReduceAttributes reduce = *(const ReduceAttributes *)node->attributes;
    for (int i = 0; i < reduce.axes.count; i++)
        reduce.axes.items[i]++;
    return graph_apply(m->g, &op_reduce, &reduce, 1, lift_all(m, node));
}

static Value *map_slice(Mapping *m, const Node *node)
{
    SliceAttributes slice = *(const SliceAttributes *)node->attributes;
    slice.axis++;
    return graph_apply(m->g, &op_slice, &slice, 1, lift_all(m, node));
}

static Value *map_concat(Mapping *m, const Node *node)
{
    AxisAttributes along = {((const AxisAttributes *)node->attributes)->axis + 1};
    return graph_apply(m->g, &op_concat, &along, node->input_count, lift_all(m, node));
}

static Value *map_permute(Mapping *m, const Node *node)
{
    const Ints *before = &((const PermuteAttributes *)node->attributes)->order;
    Ints order = INTS(0);
    for (int i = 0; i < before->count && order.count < MAX_RANK; i++)
        order.items[order.count++] = before->items[i] + 1;
    return graph_permute(m->g, lift(m, node->inputs[0]), order);
}

static Value *map_index_select(Mapping *m, const Node *node)
{
    int64_t axis = ((const AxisAttributes *)node->attributes)->axis;
    Value *x = node->inputs[0], *indices = node->inputs[1];
    if (!is_batched(m, x))
        return graph_move_axis(m->g, graph_index_select(m->g, x, axis, lift(m, indices)), axis, 0);
    return is_batched(m, indices) ? NULL : graph_index_select(m->g, lift(m, x), axis + 1, indices);
}

static Value *map_index_add(Mapping *m, const Node *node)
{
    AxisAttributes along = {((const AxisAttributes *)node->attributes)->axis + 1};
    Value *const *in = node->inputs;
    return is_batched(m, in[1])
               ? NULL
               : graph_apply(m->g, node->op, &along, VALUES(lift(m, in[0]), in[1], lift(m, in[2])));
}

static Value *map_matmul(Mapping *m, const Node *node)
{
    Value **inputs = align_all(m, node);
    return graph_matmul(m->g, inputs[0], inputs[1]);
}

static Value *map_random(Mapping *m, const Node *node)
{
    RandomAttributes random = *(const RandomAttributes *)node->attributes;
    random.shape = with_batch(m, &random.shape);
    return graph_apply(m->g, &op_random, &random, 1, node->inputs);
}

/* For an op whose first axis is a batch already. */
static Value *map_samples(Mapping *m, const Node *node)
{
    if (!only_first_is_batched(m, node))
        return NULL;
    Value **inputs =
        arena_copy(m->g->arena, node->inputs, (size_t)node->input_count * sizeof(Value *));
    inputs[0] = graph_flatten(m->g, lift(m, inputs[0]), 0, 1);
    Value *y = graph_apply(m->g, node->op, node->attributes, node->input_count, inputs);
    return graph_reshape(m->g, y, with_batch(m, &node->outputs[0]->type.shape));
}

static Value *apply_rule(Mapping *m, const Node *node)
{
    static const struct {
        const Op *op;
        MapRule *apply;
    } rules[] = {
        {&op_elementwise, map_elementwise},
        {&op_cast, map_elementwise},
        {&op_detach, map_elementwise},
        {&op_check, map_elementwise},
        {&op_reshape, map_new_shape},
        {&op_expand, map_new_shape},
        {&op_permute, map_permute},
        {&op_reduce, map_reduce},
        {&op_slice, map_slice},
        {&op_concat, map_concat},
        {&op_softmax, map_rows},
        {&op_softmax_gradient, map_rows},
        {&op_index_select, map_index_select},
        {&op_index_add, map_index_add},
        {&op_index_put, map_index_add},
        {&op_view_as_real, map_rows},
        {&op_view_as_complex, map_rows},
        {&op_argsort, map_rows},
        {&op_cumsum, map_rows},
        {&op_fft, map_rows},
        {&op_matmul, map_matmul},
        {&op_random, map_random},
        {&op_conv, map_samples},
        {&op_max_pool, map_samples},
        {&op_avg_pool, map_samples},
    };
    for (int i = 0; i < COUNT_OF(rules) && node->output_count == 1; i++)
        if (rules[i].op == node->op)
            return rules[i].apply(m, node);
    return NULL;
}

typedef struct {
    Mapping *m;
    const Node *node;
} Looped;

static Values apply_to_items(Graph *g, Value *const *items, void *context)
{
    const Looped *looped = context;
    const Node *node = looped->node;
    Value **inputs = NEW_ARRAY(g->arena, Value *, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = is_batched(looped->m, node->inputs[i]) ? *items++ : node->inputs[i];
    const Node *copy = graph_node(g, node->op, node->attributes, node->input_count, inputs);
    return (Values){copy->outputs, copy->output_count};
}

static Values map_by_loop(Mapping *m, const Node *node)
{
    Scan scan = {m->size};
    for (int i = 0; i < node->input_count; i++)
        if (is_batched(m, node->inputs[i]))
            LIST_PUSH(m->g->arena, &scan.sequences, lift(m, node->inputs[i]));
    return graph_scan(m->g, scan, apply_to_items, &(Looped){m, node});
}

static bool draws_inside(const Node *node)
{
    for (const Field *field = node->op->fields; field && field->name; field++) {
        if (field->kind != FIELD_GRAPH)
            continue;
        const Graph *body = *(const Graph *const *)((const char *)node->attributes + field->offset);
        LIST_EACH (inner, &body->nodes)
            if ((*inner)->op == &op_random || draws_inside(*inner))
                return true;
    }
    return false;
}

static void map_nodes(Mapping *m, int first, Values results);

static void map_node(Mapping *m, const Node *node)
{
    Graph *g = m->g;
    Decomposition *build = decomposition_of(node->op);
    Value *outputs[MAX_OUTPUTS] = {apply_rule(m, node)};
    Values batched = {outputs, node->output_count};
    if (node->op == &op_measure) {
        graph_fail(g, "vmap cannot map a result whose shape depends on the data; use torch.where");
    } else if (!outputs[0] && build) {
        int first = g->nodes.count;
        build(g, node, node->inputs, outputs);
        map_nodes(m, first, batched);
        for (int i = 0; i < batched.count; i++)
            outputs[i] = *batch_of(m, outputs[i]);
    } else if (!outputs[0]) {
        batched = map_by_loop(m, node);
    }
    for (int i = 0; i < node->output_count && !failed(g->error); i++)
        *batch_of(m, node->outputs[i]) = batched.items[i];
}

/* Maps the nodes from `first` on that the results need and that differ between items. */
static void map_nodes(Mapping *m, int first, Values results)
{
    Graph *g = m->g;
    int end = g->nodes.count;
    Graph part = graph_part(g, g->arena, (Nodes){g->nodes.items + first, end - first}, results);
    Arena *scratch = arena_new();
    const int *uses = graph_count_uses(scratch, &part);
    for (int n = first; n < end && !failed(g->error); n++) {
        const Node *node = g->nodes.items[n];
        bool differs = m->draws_apart && node->op == &op_random;
        for (int i = 0; i < node->input_count; i++)
            differs = differs || is_batched(m, node->inputs[i]);
        g->place = node->place;
        if (m->draws_apart && draws_inside(node))
            graph_fail(g,
                       "vmap cannot draw different numbers inside a branch; draw them before it");
        if (differs && node_is_live(node, uses))
            map_node(m, node);
    }
    arena_free(scratch);
}

Values graph_vmap(Graph *g, Dim size, Values batches, bool draws_apart, Body *body, void *context)
{
    Mapping m = {g, size, draws_apart};
    Values items = {0}, stacks = {0};
    LIST_EACH (batch, &batches) {
        LIST_PUSH(g->arena, &items, graph_placeholder(g, item_type(*batch)));
        *batch_of(&m, items.items[items.count - 1]) = *batch;
    }
    Place place = g->place;
    int first = g->nodes.count;
    Values results = graph_call_pure(g, body, items.items, context);
    if (!failed(g->error) && first < g->nodes.count)
        map_nodes(&m, first, results);
    g->place = place;
    LIST_EACH (result, &results)
        LIST_PUSH(g->arena, &stacks, lift(&m, *result));
    return stacks;
}

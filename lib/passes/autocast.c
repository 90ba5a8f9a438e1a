/* Chooses a dtype for each op of a graph that was traced in float32.
 *
 * PyTorch chooses for whole functions, where a graph has only their parts. Three rules make up for
 * that. What is made of numbers and masks alone, as a dropout's factors are, is pliable: it widens
 * no result. A vector that is added to a product is its bias. And arithmetic that leads only to a
 * sum or an exponential, as inside a loss or a norm, is done in float32 from the start. */
#include "passes/autocast.h"

#include "graph/collectives.h"
#include "graph/control.h"
#include "graph/ops.h"
#include "passes/classes.h"
#include "tensor/ops/fourier.h"
#include "tensor/ops/sparse.h"

#include <math.h>

typedef enum {
    POLICY_TRACED,  /* its inputs go back to the dtypes that they were traced in */
    POLICY_HALF,    /* they are cast down */
    POLICY_FLOAT32, /* they are cast up */
    POLICY_PROMOTE, /* they take the widest of their dtypes */
    POLICY_AS_IS,   /* it takes them as they come */
} Policy;

typedef struct {
    DType half;
    bool *pliable;      /* by value id */
    bool *read_as_half; /* by value id: whether some reader would be content with a half */
} Caster;

static Scalar function_of(const Node *node)
{
    return node->op == &op_reduce ? ((const ReduceAttributes *)node->attributes)->function
                                  : ((const ElementwiseAttributes *)node->attributes)->function;
}

static Policy policy_of(const Node *node)
{
    /* clang-format off */
    static const bool needs_range[SCALAR_COUNT] = {
        [SCALAR_POW] = true, [SCALAR_RSQRT] = true, [SCALAR_EXP] = true, [SCALAR_EXPM1] = true,
        [SCALAR_LOG] = true, [SCALAR_LOG1P] = true, [SCALAR_LOG2] = true, [SCALAR_LOG10] = true,
        [SCALAR_ASIN] = true, [SCALAR_ACOS] = true, [SCALAR_ERFINV] = true,
    };
    static const struct { const Op *op; Policy policy; } table[] = {
        {&op_matmul, POLICY_HALF}, {&op_attention, POLICY_HALF}, {&op_recurrence, POLICY_HALF},
        {&op_conv, POLICY_HALF}, {&op_conv_input_gradient, POLICY_HALF},
        {&op_conv_weight_gradient, POLICY_HALF},

        {&op_softmax, POLICY_FLOAT32}, {&op_layer_norm, POLICY_FLOAT32},
        {&op_cumsum, POLICY_FLOAT32}, {&op_fft, POLICY_FLOAT32},

        {&op_sparse_matmul, POLICY_PROMOTE},
        {&op_concat, POLICY_PROMOTE}, {&op_index_add, POLICY_PROMOTE},
        {&op_index_put, POLICY_PROMOTE}, {&op_index_reduce, POLICY_PROMOTE},

        {&op_index_select, POLICY_AS_IS}, {&op_argsort, POLICY_AS_IS},
        {&op_max_pool, POLICY_AS_IS}, {&op_max_pool_indices, POLICY_AS_IS},
        {&op_avg_pool, POLICY_AS_IS},
        {&op_batch_norm, POLICY_AS_IS}, {&op_batch_norm_training, POLICY_AS_IS},
        {&op_team_batch_norm, POLICY_AS_IS},
    };
    /* clang-format on */
    if (node->op == &op_elementwise)
        return needs_range[function_of(node)] ? POLICY_FLOAT32 : POLICY_PROMOTE;
    if (node->op == &op_reduce)
        return function_of(node) == SCALAR_ADD || function_of(node) == SCALAR_MUL ? POLICY_FLOAT32
                                                                                  : POLICY_AS_IS;
    for (int i = 0; i < COUNT_OF(table); i++)
        if (table[i].op == node->op)
            return table[i].policy;
    return node->op->is_view ? POLICY_AS_IS : POLICY_TRACED;
}

/* Doubles and integers are left alone. */
static bool is_eligible(const Value *value)
{
    return value && dtype_widened(value->type.dtype) == DTYPE_FLOAT32;
}

/* ---- What is known of the values beforehand ---- */

/* A mask's -1e9 must not become an infinity. */
static bool stays_finite(const Tensor *constant, DType half)
{
    double bits = 0, number = tensor_get(constant, 0);
    Tensor rounded = tensor_wrap(half, 0, NULL, &bits);
    tensor_set(&rounded, 0, number);
    return !isfinite(number) || isfinite(tensor_get(&rounded, 0));
}

/* Whether an operand leaves the dtype to the others. */
static bool yields(const Caster *caster, const Value *value)
{
    return caster->pliable[value->id] || (!value_rank(value) && value->kind != VALUE_CONSTANT);
}

static bool is_pliable(const Caster *caster, const Value *value)
{
    const Node *node = value->node;
    if (value->kind == VALUE_CONSTANT)
        return !value_rank(value) && stays_finite(value->constant, caster->half);
    if (value_made_by(value, &op_cast))
        return node->inputs[0]->type.dtype == DTYPE_BOOL;
    bool pliable = node && (node->op->is_view || node->op == &op_elementwise);
    for (int i = 0; pliable && i < node->input_count; i++)
        pliable =
            !dtype_is_float(node->inputs[i]->type.dtype) || caster->pliable[node->inputs[i]->id];
    return pliable;
}

/* Whether the node is a step of a formula that goes on in float32. An activation is no such step,
 * but the end of a layer. */
static bool leads_to_float32(const Caster *caster, const Node *node)
{
    static const bool is_activation[SCALAR_COUNT] = {
        [SCALAR_RELU] = true, [SCALAR_GELU] = true, [SCALAR_TANH] = true, [SCALAR_SIGMOID] = true};
    bool is_step =
        node->op->is_view || (node->op == &op_elementwise && !is_activation[function_of(node)]);
    return is_step && !caster->read_as_half[node->outputs[0]->id];
}

static bool wants_float32(const Caster *caster, const Node *node)
{
    bool is_part = node->op == &op_elementwise || node->op == &op_reduce;
    return (is_part && policy_of(node) == POLICY_FLOAT32) || leads_to_float32(caster, node);
}

static Caster survey(Arena *arena, const Graph *g, DType half)
{
    Caster caster = {half, NEW_ARRAY(arena, bool, g->values.count),
                     NEW_ARRAY(arena, bool, g->values.count)};
    const int *uses = graph_count_uses(arena, g);
    LIST_EACH (value, &g->values)
        caster.pliable[(*value)->id] = is_pliable(&caster, *value);
    LIST_EACH (output, &g->outputs)
        caster.read_as_half[output->value->id] = true;
    for (int n = g->nodes.count - 1; n >= 0; n--) {
        const Node *node = g->nodes.items[n];
        if (!node_is_live(node, uses) || wants_float32(&caster, node))
            continue;
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i])
                caster.read_as_half[node->inputs[i]->id] = true;
    }
    return caster;
}

/* ---- Plain ops ---- */

/* It casts what lies under the views, so that a broadcast stays one, and a weight's gradient comes
 * out as the weight is stored. */
static Value *convert(Graph *g, Value *x, DType dtype)
{
    const Node *view = x->node;
    if (x->type.dtype == dtype || !view || !view->op->is_view || view->op == &op_slice)
        return graph_cast(g, x, dtype);
    return graph_apply(g, view->op, view->attributes, VALUES(convert(g, view->inputs[0], dtype)));
}

/* Whether the node adds a vector to a product that nothing else reads. */
static bool adds_bias(const Rewrite *rewrite, const Node *node)
{
    if (node->op != &op_elementwise || function_of(node) != SCALAR_ADD)
        return false;
    for (int side = 0; side < 2; side++) {
        const Value *product = node->inputs[side], *bias = node->inputs[!side];
        bool is_matmul = value_made_by(product, &op_matmul) != NULL;
        if (!is_matmul && value_made_by(bias, &op_reshape))
            bias = bias->node->inputs[0];
        if ((is_matmul || value_made_by(product, &op_conv_input_gradient)) &&
            rewrite->uses[product->id] == 1 && value_rank(bias) == 1)
            return true;
    }
    return false;
}

/* Ordinary promotion; float32 if no operand has a say. */
static DType promote(const Caster *caster, const Node *node, Value *const *inputs)
{
    DType dtype = DTYPE_BOOL;
    for (int i = 0; i < node->input_count; i++)
        if (is_eligible(inputs[i]) && !yields(caster, node->inputs[i]))
            dtype = dtype_promote(dtype, inputs[i]->type.dtype);
    return dtype == DTYPE_BOOL ? DTYPE_FLOAT32 : dtype;
}

static void cast_inputs(Graph *g, const Node *node, Value **inputs, DType dtype)
{
    for (int i = 0; i < node->input_count; i++)
        if (is_eligible(inputs[i]))
            inputs[i] = convert(g, inputs[i], dtype);
}

static Value *cast_elementwise(Rewrite *rewrite, const Node *node, Value **inputs)
{
    const Caster *caster = rewrite->state;
    Graph *g = rewrite->target;
    bool is_bias = adds_bias(rewrite, node);
    DType dtype = is_bias                       ? caster->half
                  : wants_float32(caster, node) ? DTYPE_FLOAT32
                                                : promote(caster, node, inputs);
    /* Otherwise an operand that yields is not rounded, as a Python number is not. */
    if (is_bias || dtype == DTYPE_FLOAT32)
        cast_inputs(g, node, inputs, dtype);
    Value *result = graph_map(g, function_of(node), node->input_count, inputs);
    return is_eligible(result) ? graph_cast(g, result, dtype) : result;
}

static void apply_policy(Rewrite *rewrite, const Node *node, Value **inputs)
{
    const Caster *caster = rewrite->state;
    Graph *g = rewrite->target;
    Policy policy = policy_of(node);
    if (policy == POLICY_HALF || policy == POLICY_FLOAT32)
        cast_inputs(g, node, inputs, policy == POLICY_HALF ? caster->half : DTYPE_FLOAT32);
    else if (policy == POLICY_PROMOTE)
        cast_inputs(g, node, inputs, promote(caster, node, inputs));
    else /* Even an op that takes x as it comes needs its statistics as they were. */
        for (int i = policy == POLICY_AS_IS; i < node->input_count; i++)
            if (inputs[i])
                inputs[i] = convert(g, inputs[i], node->inputs[i]->type.dtype);
}

/* ---- Control flow ---- */

static Values cast_graph(Graph *target, const Graph *source, DType half, int *starts);

/* A body for operands like these. A sequence's dtype is its items'. */
static Graph *cast_body(const Rewrite *rewrite, const Graph *source, Value *const *operands)
{
    Graph *body = graph_new(rewrite->target->arena, rewrite->target->error);
    for (int i = 0; i < source->inputs.count; i++) {
        const Value *input = source->inputs.items[i];
        graph_inner_input(body, input->name, (Type){operands[i]->type.dtype, input->type.shape});
    }
    Values results = cast_graph(body, source, ((const Caster *)rewrite->state)->half, NULL);
    for (int i = 0; i < results.count; i++)
        graph_output(body, source->outputs.items[i].name, results.items[i]);
    return body;
}

/* Where the branches differ, the wider wins. */
static const void *cast_cond(const Rewrite *rewrite, const Node *node, Value **inputs)
{
    const CondAttributes *cond = node->attributes;
    Graph *first = cast_body(rewrite, cond->if_true, inputs + 1);
    Graph *second = cast_body(rewrite, cond->if_false, inputs + 1);
    for (int i = 0; i < node->output_count && !failed(first->error); i++) {
        Value **a = &first->outputs.items[i].value, **b = &second->outputs.items[i].value;
        DType dtype = dtype_promote((*a)->type.dtype, (*b)->type.dtype);
        *a = graph_cast(first, *a, dtype);
        *b = graph_cast(second, *b, dtype);
    }
    return arena_copy(first->arena, &(CondAttributes){first, second}, sizeof *cond);
}

/* The carries keep the dtypes that they were traced in. */
static const void *cast_scan(const Rewrite *rewrite, const Node *node, Value **inputs)
{
    ScanAttributes scan = *(const ScanAttributes *)node->attributes;
    for (int i = 0; i < scan.carries; i++)
        inputs[i] = convert(rewrite->target, inputs[i], node->inputs[i]->type.dtype);
    Graph *body = cast_body(rewrite, scan.body, inputs);
    for (int i = 0; i < scan.carries && !failed(body->error); i++)
        body->outputs.items[i].value =
            graph_cast(body, body->outputs.items[i].value, inputs[i]->type.dtype);
    scan.body = body;
    return arena_copy(body->arena, &scan, sizeof scan);
}

/* ---- The walk ---- */

static void cast_node(Rewrite *rewrite, const Node *node)
{
    Graph *g = rewrite->target;
    Value **inputs = rewrite_inputs(rewrite, node);
    const Value *result = node->outputs[0];
    if (node->op == &op_cast) {
        rewrite_replace(rewrite, result, graph_cast(g, inputs[0], result->type.dtype));
        return;
    }
    if (node->op == &op_elementwise && is_eligible(inputs[node->input_count - 1])) {
        rewrite_replace(rewrite, result, cast_elementwise(rewrite, node, inputs));
        return;
    }
    const void *attributes = node->attributes;
    if (node->op == &op_cond)
        attributes = cast_cond(rewrite, node, inputs);
    else if (node->op == &op_scan)
        attributes = cast_scan(rewrite, node, inputs);
    else if (node->op == &op_cross_entropy)
        pad_classes(rewrite, node, inputs);
    else
        apply_policy(rewrite, node, inputs);
    rewrite_replace_node(rewrite, node,
                         graph_node(g, node->op, attributes, node->input_count, inputs));
}

/* Builds `source` on the inputs of `target`, and gives its outputs in whatever dtypes they come. */
static Values cast_graph(Graph *target, const Graph *source, DType half, int *starts)
{
    Caster caster = survey(target->arena, source, half);
    Rewrite rewrite = rewrite_start(target, source, target->inputs.items, &caster);
    rewrite.starts = starts;
    return rewrite_finish(&rewrite, cast_node);
}

Graph *pass_autocast(Arena *arena, const Graph *source, DType half, int *starts, Error *error)
{
    if (failed(error))
        return NULL;
    /* The updates pass for outputs, to be cast back as those are. */
    Values ends = {0};
    LIST_EACH (output, &source->outputs)
        LIST_PUSH(arena, &ends, output->value);
    LIST_EACH (update, &source->updates)
        LIST_PUSH(arena, &ends, update->value);
    Graph pure = graph_part(source, arena, source->nodes, ends), *g = graph_new(arena, error);
    pure.inputs = source->inputs;
    g->random_sites = source->random_sites;
    g->place = source->place;
    LIST_EACH (input, &source->inputs)
        graph_inner_input(g, (*input)->name, (*input)->type);
    Values results = cast_graph(g, &pure, half, starts);
    for (int i = 0, outputs = source->outputs.count; i < ends.count; i++) {
        Value *result = graph_cast(g, results.items[i], ends.items[i]->type.dtype);
        if (i < outputs)
            graph_output(g, source->outputs.items[i].name, result);
        else
            graph_update(g, source->updates.items[i - outputs].slot, result);
    }
    return failed(error) ? NULL : g;
}

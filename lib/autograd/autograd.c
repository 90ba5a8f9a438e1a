/* Walks a graph backwards, applying each node's rule and summing what reaches each value. */
#include "autograd/autograd.h"

#include "autograd/rules.h"
#include "graph/decompose.h"
#include "graph/quantized.h"

/* The gradient of a slice of a value. Kept apart, the pieces of a split can be joined side by side,
 * where padding each with zeros and adding would cost a whole tensor a piece. */
typedef struct {
    const SliceAttributes *slice;
    Value *gradient;
} Piece;

typedef struct {
    bool varies; /* with a source */
    Value *sum;
    LIST(Piece) pieces;
} Adjoint;

typedef struct {
    Graph *g;
    LIST(Adjoint) adjoints; /* by value id */
} Sweep;

/* The pointer is good until the next call. */
static Adjoint *adjoint(Sweep *sweep, const Value *value)
{
    while (sweep->adjoints.count <= value->id)
        LIST_PUSH(sweep->g->arena, &sweep->adjoints, (Adjoint){0});
    return &sweep->adjoints.items[value->id];
}

static bool varies(Sweep *sweep, const Value *value)
{
    return value && adjoint(sweep, value)->varies;
}

static void accumulate(Sweep *sweep, const Value *value, Value *gradient)
{
    if (!gradient || !varies(sweep, value))
        return;
    Adjoint *total = adjoint(sweep, value);
    total->sum = total->sum ? graph_add(sweep->g, total->sum, gradient) : gradient;
}

/* Joins the last piece with those before it that follow on along its axis, and removes them. */
static Value *join_pieces(Graph *g, const Value *value, Adjoint *total)
{
    int axis = (int)total->pieces.items[total->pieces.count - 1].slice->axis;
    LIST(Value *) parts = {0};
    Dim end = dim_of(0);
    while (total->pieces.count) {
        Piece piece = total->pieces.items[total->pieces.count - 1];
        if (parts.count && (piece.slice->axis != axis || !dim_at_most(end, piece.slice->start)))
            break;
        total->pieces.count--;
        Dim gap = dim_sub(piece.slice->start, end);
        LIST_PUSH(g->arena, &parts, graph_pad(g, piece.gradient, axis, gap, dim_of(0), 0));
        end = dim_add(piece.slice->start, piece.slice->length);
    }
    Value *joined = graph_concat(g, axis, parts.count, parts.items);
    return graph_pad(g, joined, axis, dim_of(0), dim_sub(value_dim(value, axis), end), 0);
}

/* All that has reached a value; NULL when nothing has. */
static Value *gradient_of(Sweep *sweep, const Value *value)
{
    while (adjoint(sweep, value)->pieces.count)
        accumulate(sweep, value, join_pieces(sweep->g, value, adjoint(sweep, value)));
    return adjoint(sweep, value)->sum;
}

/* What the node gives back from bytes, if it ends a round trip through them; else NULL. */
static Value *rounded_by(const Node *node)
{
    const Node *rounding =
        node->op == &op_dequantize ? value_made_by(node->inputs[0], &op_quantize) : NULL;
    return rounding && !levels_of(node, node->inputs).along.nibbles ? rounding->inputs[0] : NULL;
}

/* As in PyTorch's fake_quantize, the gradient goes straight through, but for what was clamped. */
static void pass_rounding(Sweep *sweep, const Node *node)
{
    static const double farthest_rounding = 0.5005; /* in levels, with room for float32's error */
    Graph *g = sweep->g;
    Value *x = rounded_by(node), *y = node->outputs[0];
    Levels levels = levels_of(node, node->inputs);
    Value *step = graph_spread_levels(g, levels.scale, &x->type.shape, levels.along);
    Value *moved = graph_unary(g, SCALAR_ABS, graph_div(g, graph_sub(g, y, x), step));
    Value *is_inside = graph_less(g, moved, graph_scalar(g, farthest_rounding));
    accumulate(sweep, x, graph_where(g, is_inside, gradient_of(sweep, y), graph_scalar(g, 0)));
}

static void mark_outputs(Sweep *sweep, const Node *node)
{
    bool reached = varies(sweep, rounded_by(node));
    for (int i = 0; i < node->input_count && node->op != &op_detach; i++)
        reached = reached || varies(sweep, node->inputs[i]);
    for (int i = 0; reached && i < node->output_count; i++)
        adjoint(sweep, node->outputs[i])->varies |= dtype_is_inexact(node->outputs[i]->type.dtype);
}

static void apply_rule(Sweep *sweep, const Node *node, const Rule *rule)
{
    Graph *g = sweep->g;
    bool *wanted = NEW_ARRAY(g->arena, bool, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        wanted[i] = varies(sweep, node->inputs[i]);
    Backward b = {g,
                  node,
                  node->inputs,
                  NEW_ARRAY(g->arena, Value *, node->output_count),
                  NEW_ARRAY(g->arena, Value *, node->input_count),
                  wanted};
    for (int i = 0; i < rule->outputs && i < node->output_count; i++) {
        Value *dy = gradient_of(sweep, node->outputs[i]);
        b.dy[i] = dy ? dy : graph_full_like(g, node->outputs[i], 0);
    }
    if (node->op == &op_slice && ((const SliceAttributes *)node->attributes)->step == 1) {
        Adjoint *whole = adjoint(sweep, node->inputs[0]);
        if (whole->varies)
            LIST_PUSH(g->arena, &whole->pieces, (Piece){node->attributes, b.dy[0]});
        return;
    }
    rule->apply(&b);
    for (int i = 0; i < node->input_count; i++)
        accumulate(sweep, node->inputs[i], b.dx[i]);
}

static void mark_range(Sweep *sweep, int first, int end)
{
    for (int i = first; i < end; i++)
        mark_outputs(sweep, sweep->g->nodes.items[i]);
}

static void sweep_back(Sweep *sweep, int first, int end);

/* Builds the decomposition beside the node, and sends the node's gradients back through that.
 * What it repeats of the forward pass is merged or dropped later. */
static void apply_decomposition(Sweep *sweep, const Node *node)
{
    Graph *g = sweep->g;
    Decomposition *build = decomposition_of(node->op);
    if (!build) {
        graph_fail(g, "%s has no derivative; cut it off with .detach()", node->op->name);
        return;
    }
    Value *outputs[MAX_OUTPUTS] = {0};
    int first = g->nodes.count;
    build(g, node, node->inputs, outputs);
    int end = g->nodes.count;
    mark_range(sweep, first, end);
    for (int i = 0; i < node->output_count; i++)
        accumulate(sweep, outputs[i], gradient_of(sweep, node->outputs[i]));
    sweep_back(sweep, first, end);
}

static Place place_of_gradient(Arena *arena, const Node *node)
{
    Callee callee = node_callee(node);
    callee.is_gradient = true;
    Place place = node->place;
    place.callee = arena_copy(arena, &callee, sizeof callee);
    return place;
}

static void sweep_back(Sweep *sweep, int first, int end)
{
    Graph *g = sweep->g;
    for (int n = end - 1; n >= first && !failed(g->error); n--) {
        const Node *node = g->nodes.items[n];
        const Rule *rule = rule_for(node->op);
        g->place = place_of_gradient(g->arena, node);
        int reached = 0; /* one more than the last output that has a gradient */
        for (int i = 0; i < node->output_count; i++)
            reached = gradient_of(sweep, node->outputs[i]) ? i + 1 : reached;
        if (reached && varies(sweep, rounded_by(node))) {
            pass_rounding(sweep, node);
            continue;
        }
        bool passes_on = false;
        for (int i = 0; reached && i < node->input_count; i++)
            passes_on = passes_on || varies(sweep, node->inputs[i]);
        if (!passes_on)
            continue;
        /* Attention's own gradient leaves out the mask, which is seldom learnt. */
        if (rule && reached <= rule->outputs &&
            !(node->op == &op_attention && varies(sweep, node->inputs[3])))
            apply_rule(sweep, node, rule);
        else
            apply_decomposition(sweep, node);
    }
}

Value **autograd_pull_back(Graph *g, Values outputs, Value *const *cotangents, Values sources)
{
    Sweep sweep = {g};
    Place place = g->place;
    int first = g->nodes.count, end = first;
    LIST_EACH (source, &sources) {
        adjoint(&sweep, *source)->varies = dtype_is_inexact((*source)->type.dtype);
        first = (int)min_i64(first, (*source)->node ? (*source)->node->id + 1 : 0);
    }
    mark_range(&sweep, first, end);
    for (int i = 0; cotangents && i < outputs.count; i++)
        accumulate(&sweep, outputs.items[i], cotangents[i]);
    sweep_back(&sweep, first, end);
    Value **gradients = NEW_ARRAY(g->arena, Value *, sources.count);
    for (int i = 0; i < sources.count; i++)
        gradients[i] = gradient_of(&sweep, sources.items[i]);
    g->place = place;
    return gradients;
}

void autograd_gradients(Graph *g, Value *output, int count, Value *const *sources,
                        Value **gradients)
{
    Value *ones = graph_full_like(g, output, 1);
    Value **found =
        autograd_pull_back(g, (Values){&output, 1}, &ones, (Values){(Value **)sources, count});
    for (int i = 0; i < count; i++)
        gradients[i] = found[i];
}

Values autograd_or_zeros(Graph *g, Value **derivatives, Values like)
{
    for (int i = 0; i < like.count; i++)
        derivatives[i] = derivatives[i] ? derivatives[i] : graph_full_like(g, like.items[i], 0);
    return (Values){derivatives, like.count};
}

Value *autograd_alias(Graph *g, Value *x)
{
    return graph_apply(g, &op_expand, &(ShapeAttributes){x->type.shape}, VALUES(x));
}

/* Pulling back is linear in the cotangents, so pulling back through it transposes it. */
Value **autograd_push_forward(Graph *g, Values sources, Value *const *tangents, Values outputs)
{
    Values probes = {0};
    LIST_EACH (output, &outputs)
        LIST_PUSH(g->arena, &probes, autograd_alias(g, graph_full_like(g, *output, 0)));
    Value **pulled = autograd_pull_back(g, outputs, probes.items, sources);
    Values reached = {0};
    Value **weights = NEW_ARRAY(g->arena, Value *, sources.count);
    for (int i = 0; i < sources.count; i++) {
        if (pulled[i]) {
            weights[reached.count] = tangents[i];
            LIST_PUSH(g->arena, &reached, pulled[i]);
        }
    }
    return autograd_pull_back(g, reached, weights, probes);
}

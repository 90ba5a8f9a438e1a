/* Walks a graph backwards, applying each node's rule and summing what reaches each value. */
#include "autograd/autograd.h"

#include "autograd/rules.h"
#include "graph/decompose.h"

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

static void mark_outputs(Sweep *sweep, const Node *node)
{
    const Rule *rule = rule_for(node->op);
    bool reached = false;
    for (int i = 0; i < node->input_count; i++)
        reached = reached || varies(sweep, node->inputs[i]);
    for (int i = 0; reached && i < (rule ? rule->outputs : node->output_count); i++)
        adjoint(sweep, node->outputs[i])->varies |= dtype_is_float(node->outputs[i]->type.dtype);
}

static void apply_rule(Sweep *sweep, const Node *node, const Rule *rule)
{
    Graph *g = sweep->g;
    Backward b = {g, node, node->inputs, .dx = NEW_ARRAY(g->arena, Value *, node->input_count)};
    for (int i = 0; i < rule->outputs; i++) {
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
    Value *outputs[MAX_OUTPUTS];
    int first = g->nodes.count;
    build(g, node, node->inputs, outputs);
    int end = g->nodes.count;
    mark_range(sweep, first, end);
    for (int i = 0; i < node->output_count; i++)
        accumulate(sweep, outputs[i], gradient_of(sweep, node->outputs[i]));
    sweep_back(sweep, first, end);
}

static void sweep_back(Sweep *sweep, int first, int end)
{
    Graph *g = sweep->g;
    for (int n = end - 1; n >= first && !failed(g->error); n--) {
        const Node *node = g->nodes.items[n];
        const Rule *rule = rule_for(node->op);
        g->place = node->place;
        bool reached = false;
        for (int i = 0; i < (rule ? rule->outputs : node->output_count); i++)
            reached = gradient_of(sweep, node->outputs[i]) || reached;
        /* Attention's own gradient leaves out the mask, which is seldom learnt. */
        bool covered = rule && !(node->op == &op_attention && varies(sweep, node->inputs[3]));
        if (reached && covered)
            apply_rule(sweep, node, rule);
        else if (reached)
            apply_decomposition(sweep, node);
    }
}

void autograd_gradients(Graph *g, Value *output, int count, Value *const *sources,
                        Value **gradients)
{
    Sweep sweep = {g};
    Place place = g->place;
    int end = g->nodes.count;
    for (int i = 0; i < count; i++)
        adjoint(&sweep, sources[i])->varies = dtype_is_float(sources[i]->type.dtype);
    mark_range(&sweep, 0, end);
    accumulate(&sweep, output, graph_full_like(g, output, 1));
    sweep_back(&sweep, 0, end);
    for (int i = 0; i < count; i++)
        gradients[i] = gradient_of(&sweep, sources[i]);
    g->place = place;
}

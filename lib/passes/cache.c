/* Follows the axis of time forward from the tokens, and computes only its new positions.
 *
 * A node that treats those positions alone just gets fewer. One that needs all of another operand
 * too, as attention needs its keys, reads that from a slot which each run adds to; a recurrence
 * keeps its state in one. What does not depend on the tokens, such as a mask or a table of
 * positions, is made once at the full length, and each run picks its rows. */
#include "passes/cache.h"

#include "graph/axes.h"
#include "graph/control.h"
#include "graph/ops.h"
#include "passes/passes.h"
#include "passes/patterns.h"
#include "tensor/ops/decoding.h"

/* In place of a value's axis of time. */
enum { TIMELESS = -2, LOST = -3 };
enum { ATTENTION_TIME = 2 };

typedef struct {
    Store *store;
    int64_t capacity;
    Dim count; /* of the new positions */
    Value *past, *positions;
    int *axes;      /* by value id */
    Place *losses;  /* by value id: where its axis was lost */
    Map picked;     /* by value id and axis */
    Value **caches; /* by value id */
    bool is_proved;
} Cacher;

/* ---- What does not depend on the tokens ---- */

/* A mask is made row by row, since the whole grows with the square of the length. */
static Value *pick_rows(Rewrite *rewrite, const Value *value, int axis, int reach)
{
    Cacher *c = rewrite->state;
    Graph *g = rewrite->target;
    int key[] = {value->id, axis};
    Value *rows = map_get_bytes(&c->picked, key, sizeof key);
    if (rows)
        return rows;
    const Node *node = value->node;
    int long_axes = 0;
    for (int i = 0; i < value_rank(value); i++)
        long_axes += dim_is(value_dim(value, i), c->capacity);
    bool is_passed = false;
    for (int i = 0; node && value == node->outputs[0] && i < node->input_count; i++)
        is_passed |= node->op == &op_expand || node_input_axis(node, i, axis) != WHOLE;
    if (reach && is_passed && (long_axes > 1 || node->op == &op_expand)) {
        Value **inputs = rewrite_inputs(rewrite, node);
        for (int i = 0; i < node->input_count; i++)
            if (node_input_axis(node, i, axis) != WHOLE)
                inputs[i] =
                    pick_rows(rewrite, node->inputs[i], node_input_axis(node, i, axis), reach - 1);
        rows = graph_node_along(g, node, inputs, axis, c->count)->outputs[0];
    } else {
        rows = graph_index_select(g, rewrite_image(rewrite, value), axis, c->positions);
    }
    map_put_bytes(&c->picked, key, sizeof key, rows);
    return rows;
}

/* ---- What is remembered ---- */

static Slot *slot_like(const Cacher *c, const Value *value)
{
    int64_t sizes[MAX_RANK];
    for (int axis = 0; axis < value_rank(value); axis++)
        sizes[axis] = value_dim(value, axis).constant;
    return store_add(c->store, "cache", SLOT_STATE, value->type.dtype, value_rank(value), sizes);
}

/* All its positions so far. The rest hold zeros, or what an earlier sequence left. */
static Value *remember(Rewrite *rewrite, const Value *value)
{
    Cacher *c = rewrite->state;
    Graph *g = rewrite->target;
    if (c->axes[value->id] == TIMELESS)
        return rewrite_image(rewrite, value);
    if (!c->caches[value->id]) {
        Slot *slot = slot_like(c, value);
        c->caches[value->id] =
            graph_apply(g, &op_cache_rows, &(AxisAttributes){c->axes[value->id]},
                        VALUES(graph_slot(g, slot), rewrite_image(rewrite, value), c->past));
        graph_update(g, slot, c->caches[value->id]);
    }
    return c->caches[value->id];
}

/* [n, heads, 1, time, e], if the value only repeats each of those heads; else NULL. */
static const Value *shared_heads(const Value *value)
{
    const Node *reshape = value_made_by(value, &op_reshape);
    const Node *expand = reshape ? value_made_by(reshape->inputs[0], &op_expand) : NULL;
    if (!expand)
        return NULL;
    const Value *heads = expand->inputs[0];
    Shape shape = SHAPE(value_dim(value, 0), value_dim(expand->outputs[0], 1), dim_of(1),
                        value_dim(value, 2), value_dim(value, 3));
    return shape_equal(&heads->type.shape, &shape) ? heads : NULL;
}

static bool cache_attention(Rewrite *rewrite, const Node *node)
{
    Cacher *c = rewrite->state;
    Graph *g = rewrite->target;
    Value *const *in = node->inputs;
    const Value *mask = in[CACHED_MASK];
    for (int i = CACHED_QUERY; i <= CACHED_VALUE; i++)
        if (c->axes[in[i]->id] != ATTENTION_TIME)
            return false;
    if (mask && c->axes[mask->id] != TIMELESS)
        return false;
    Value *inputs[CACHED_INPUT_COUNT] = {rewrite_image(rewrite, in[CACHED_QUERY])};
    inputs[CACHED_PAST] = c->past;
    const Value *keys = shared_heads(in[CACHED_KEY]), *values = shared_heads(in[CACHED_VALUE]);
    bool shares = keys && values && dim_equal(value_dim(keys, 1), value_dim(values, 1));
    for (int i = CACHED_KEY; i <= CACHED_VALUE; i++)
        inputs[i] = shares ? graph_squeeze(g, remember(rewrite, shared_heads(in[i])), 2)
                           : remember(rewrite, in[i]);
    inputs[CACHED_MASK] =
        mask ? pick_rows(rewrite, mask, ATTENTION_TIME, MOST_NODES_CROSSED) : NULL;
    rewrite_replace(
        rewrite, node->outputs[0],
        graph_apply(g, &op_cached_attention, node->attributes, COUNT_OF(inputs), inputs));
    c->axes[node->outputs[0]->id] = ATTENTION_TIME;
    c->is_proved &= ((const AttentionAttributes *)node->attributes)->causal;
    return true;
}

static bool cache_recurrence(Rewrite *rewrite, const Node *node)
{
    enum { FIRST_STATE = 3 };
    Cacher *c = rewrite->state;
    Graph *g = rewrite->target;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && c->axes[node->inputs[i]->id] != (i ? TIMELESS : 0))
            return false;
    Value **inputs = rewrite_inputs(rewrite, node), **states = inputs + FIRST_STATE;
    Value *goes_on = graph_less(g, graph_integer(g, 0), c->past);
    Slot *slots[MAX_OUTPUTS];
    for (int i = 0; i < node->output_count - 1; i++) {
        slots[i] = slot_like(c, states[i]);
        states[i] = graph_where(g, goes_on, graph_slot(g, slots[i]), states[i]);
    }
    const Node *copy = graph_node(g, node->op, node->attributes, node->input_count, inputs);
    for (int i = 0; i < node->output_count - 1; i++)
        graph_update(g, slots[i], copy->outputs[i + 1]);
    rewrite_replace(rewrite, node->outputs[0], copy->outputs[0]);
    c->axes[node->outputs[0]->id] = 0;
    return true;
}

/* ---- The rest ---- */

/* `first` is its first input that depends on the tokens. */
static bool shorten(Rewrite *rewrite, const Node *node, int first)
{
    Cacher *c = rewrite->state;
    int axis = node_result_axis(node, first, c->axes[node->inputs[first]->id]);
    if (axis == WHOLE)
        return false;
    Value **inputs = rewrite_inputs(rewrite, node);
    for (int i = 0; i < node->input_count; i++) {
        const Value *input = node->inputs[i];
        if (!input)
            continue;
        int needed = node_input_axis(node, i, axis), has = c->axes[input->id];
        if (has == TIMELESS && needed != WHOLE) {
            inputs[i] = pick_rows(rewrite, input, needed, MOST_NODES_CROSSED);
        } else if (has != TIMELESS && needed == WHOLE && node->op == &op_matmul) {
            inputs[i] = remember(rewrite, input); /* attention that is spelt out */
            c->is_proved = false;
        } else if (has != TIMELESS && has != needed) {
            return false;
        }
    }
    rewrite_replace(rewrite, node->outputs[0],
                    graph_node_along(rewrite->target, node, inputs, axis, c->count)->outputs[0]);
    c->axes[node->outputs[0]->id] = axis;
    return true;
}

static void cache_node(Rewrite *rewrite, const Node *node)
{
    Cacher *c = rewrite->state;
    const Value *lost = NULL;
    int first = -1;
    for (int i = node->input_count - 1; i >= 0; i--) {
        int axis = node->inputs[i] ? c->axes[node->inputs[i]->id] : TIMELESS;
        first = axis == TIMELESS ? first : i;
        lost = axis == LOST ? node->inputs[i] : lost;
    }
    if (first < 0) {
        rewrite_keep(rewrite, node);
        return;
    }
    for (int i = 0; i < node->output_count; i++) {
        c->axes[node->outputs[i]->id] = LOST;
        c->losses[node->outputs[i]->id] = lost ? c->losses[lost->id] : node->place;
        rewrite_replace(rewrite, node->outputs[i], c->past); /* which no result will need */
    }
    if (!lost && !(node->op == &op_attention && cache_attention(rewrite, node)) &&
        !(node->op == &op_recurrence && cache_recurrence(rewrite, node)))
        shorten(rewrite, node, first);
}

/* ---- What the full length may change ---- */

static bool follows_length(const Graph *g, Dim dim)
{
    Dim time = value_dim(g->inputs.items[0], 1);
    Bindings shortest = {!dim_is_known(time), {time}, {1}};
    return !dim_equal(dim, dim_substitute(dim, &shortest));
}

/* It would give other numbers at another length, for the positions that the two share. */
static bool reads_length(const Graph *g, const Node *node)
{
    Dim read = node->op == &op_size    ? ((const SizeAttributes *)node->attributes)->size
               : node->op == &op_slice ? ((const SliceAttributes *)node->attributes)->start
                                       : dim_of(0);
    return node->op == &op_measure || follows_length(g, read);
}

/* So might this, even with no token in sight: the sum of a mask does, and its cumsum does not. */
static bool spans_length(const Graph *g, const Node *node)
{
    if (node->op == &op_recurrence ||
        (node->op == &op_attention && ((const AttentionAttributes *)node->attributes)->causal))
        return false;
    for (int i = 0; i < node->input_count; i++)
        for (int axis = 0; node->inputs[i] && axis < value_rank(node->inputs[i]); axis++)
            if (follows_length(g, value_dim(node->inputs[i], axis)) &&
                node_result_axis(node, i, axis) == WHOLE)
                return true;
    return false;
}

static const Node *find_live(Arena *arena, const Graph *g,
                             bool (*fits)(const Graph *g, const Node *node))
{
    const int *uses = graph_count_uses(arena, g);
    LIST_EACH (node, &g->nodes)
        if (node_is_live(*node, uses) && fits(g, *node))
            return *node;
    return NULL;
}

static Graph *at_full_length(Arena *arena, const Graph *source, int64_t capacity, Error *error)
{
    Graph *g = graph_new(arena, error);
    Type type = {source->inputs.items[0]->type.dtype, SHAPE(dim_of(1), dim_of(capacity))};
    Value *tokens = graph_input(g, "tokens", type);
    graph_output(g, "scores", graph_inline(g, source, &tokens).items[0]);
    return pass_simplify(arena, g, error);
}

Cached pass_cache(Arena *arena, const Graph *source, int64_t capacity, Store *store, Error *error)
{
    const Node *reader = find_live(arena, source, reads_length);
    if (reader)
        return (Cached){.obstacle = reader->place};
    const Graph *full = at_full_length(arena, source, capacity, error);
    if (!full)
        return (Cached){0};
    Graph *g = graph_new(arena, error);
    const Value *all = full->inputs.items[0], *scores = full->outputs.items[0].value;
    int values = full->values.count;
    Cacher c = {store,
                capacity,
                dim_symbol("count"),
                .axes = NEW_ARRAY(arena, int, values),
                .losses = NEW_ARRAY(arena, Place, values),
                .picked = {.arena = arena},
                .caches = NEW_ARRAY(arena, Value *, values),
                .is_proved = !find_live(arena, source, spans_length)};
    Value *tokens = graph_input(g, "tokens", (Type){all->type.dtype, SHAPE(dim_of(1), c.count)});
    c.past = graph_input(g, "past", (Type){DTYPE_INT64});
    c.positions = graph_positions(g, c.past, c.count);
    for (int i = 0; i < values; i++)
        c.axes[i] = i == all->id ? 1 : TIMELESS;
    Rewrite rewrite = rewrite_start(g, full, &tokens, &c);
    graph_output(g, "scores", rewrite_finish(&rewrite, cache_node).items[0]);
    return (Cached){c.axes[scores->id] == 1 && !failed(error) ? g : NULL, c.is_proved,
                    c.losses[scores->id]};
}

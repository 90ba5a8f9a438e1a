/* Builds a loaded ONNX model in its host's graph, and frees a batch that its file fixes at 1.
 *
 * Most such files work on a whole batch as they are, which is tried first. Any other is mapped over
 * the samples. That is always right, but a BatchNormalization then has no batch to learn from. */
#include "model/load/splice.h"

#include "autograd/vmap.h"
#include "graph/ops.h"

typedef struct {
    const Model *model;
    Values inputs;
    OnnxBuild how;
    Dim batch; /* the host's */
} Splice;

static bool is_freed(const Splice *splice, int input)
{
    const Shape *declared = &splice->model->onnx->inputs.items[input].type.shape;
    return declared->rank > 0 && dim_is(declared->dims[0], 1) &&
           !dim_is(value_dim(splice->inputs.items[input], 0), 1);
}

/* The model as a graph of its own, with `batch` for the freed sizes. */
static Graph *build_apart(const Graph *host, const Splice *splice, Dim batch, OnnxBuild how,
                          Error *error)
{
    Graph *g = graph_new(host->arena, error);
    g->place = host->place;
    g->random_sites = host->random_sites;
    g->shows_casts = host->shows_casts;
    for (int i = 0; i < splice->inputs.count; i++) {
        Type type = splice->inputs.items[i]->type;
        if (is_freed(splice, i))
            type.shape.dims[0] = batch;
        graph_inner_input(g, splice->model->onnx->inputs.items[i].name, type);
    }
    NamedValues outputs = onnx_build(splice->model->onnx, g, g->inputs.items, how);
    LIST_EACH (output, &outputs)
        graph_output(g, output->name, output->value);
    return failed(error) ? NULL : g;
}

static NamedValues name_values(Arena *arena, const Graph *source, Values values)
{
    NamedValues named = {0};
    for (int i = 0; i < values.count; i++)
        LIST_PUSH(arena, &named, (NamedValue){source->outputs.items[i].name, values.items[i]});
    return named;
}

/* ---- The whole batch at once ---- */

typedef struct {
    Arena *arena;
    Values values;
} Results;

static void note_result(void *context, const char *name, Value *value)
{
    Results *results = context;
    LIST_PUSH(results->arena, &results->values, value);
}

static bool has_batch_first_only(const Value *value, Dim batch)
{
    Bindings one = {1, {batch}, {1}};
    bool has = value_rank(value) > 0 && dim_equal(value_dim(value, 0), batch);
    for (int axis = 1; has && axis < value_rank(value); axis++)
        has = dim_equal(dim_substitute(value_dim(value, axis), &one), value_dim(value, axis));
    return has;
}

/* Whether each result that is computed from the samples has a row for each. */
static bool keeps_samples_apart(const Graph *g, const Results *results, Dim batch)
{
    bool *is_reached = NEW_ARRAY(g->arena, bool, g->values.count);
    LIST_EACH (input, &g->inputs)
        is_reached[(*input)->id] = dim_equal(value_dim(*input, 0), batch);
    LIST_EACH (value, &g->values) {
        const Node *node = (*value)->node;
        for (int i = 0; node && i < node->input_count; i++)
            is_reached[(*value)->id] |= node->inputs[i] && is_reached[node->inputs[i]->id];
    }
    LIST_EACH (result, &results->values)
        if (is_reached[(*result)->id] && !has_batch_first_only(*result, batch))
            return false;
    return true;
}

/* NULL if the file does not allow it. */
static Graph *build_for_batch(const Graph *host, const Splice *splice)
{
    Results results = {host->arena};
    OnnxBuild how = splice->how;
    how.freed_batch = dim_fresh_symbol("batch");
    how.tap = note_result;
    how.context = &results;
    Graph *g = build_apart(host, splice, how.freed_batch, how, NEW(host->arena, Error));
    return g && keeps_samples_apart(g, &results, how.freed_batch) ? g : NULL;
}

/* ---- A sample at a time ---- */

typedef struct {
    const Splice *splice;
    const Graph *single;
} Sampling;

static Values run_on_sample(Graph *g, Value *const *samples, void *context)
{
    const Sampling *sampling = context;
    Values inputs = {0};
    for (int i = 0; i < sampling->splice->inputs.count; i++)
        LIST_PUSH(g->arena, &inputs,
                  is_freed(sampling->splice, i) ? graph_unsqueeze(g, *samples++, 0)
                                                : sampling->splice->inputs.items[i]);
    Values outputs = graph_inline(g, sampling->single, inputs.items);
    LIST_EACH (output, &outputs)
        if (value_rank(*output) > 0 && dim_is(value_dim(*output, 0), 1))
            *output = graph_select(g, *output, 0, dim_of(0));
    return outputs;
}

static NamedValues map_over_samples(Graph *g, const Splice *splice)
{
    const Graph *single = build_apart(g, splice, dim_of(1), splice->how, g->error);
    if (single && single->updates.count)
        graph_fail(g,
                   "%s works only on a batch of 1, so its BatchNormalization cannot be trained; "
                   "export it with a free batch, or freeze those layers",
                   splice->model->name);
    if (!single || failed(g->error))
        return (NamedValues){0};
    Values batches = {0};
    for (int i = 0; i < splice->inputs.count; i++)
        if (is_freed(splice, i))
            LIST_PUSH(g->arena, &batches, splice->inputs.items[i]);
    Values outputs =
        graph_vmap(g, splice->batch, batches, true, run_on_sample, &(Sampling){splice, single});
    return failed(g->error) ? (NamedValues){0} : name_values(g->arena, single, outputs);
}

/* ---- Choosing ---- */

static NamedValues build(Graph *g, Splice *splice)
{
    for (int i = 0; i < splice->inputs.count; i++) {
        Dim rows = is_freed(splice, i) ? value_dim(splice->inputs.items[i], 0) : splice->batch;
        if (!dim_is(splice->batch, 1) && !dim_equal(rows, splice->batch))
            graph_fail(g, "the inputs of %s differ in their first size", splice->model->name);
        splice->batch = rows;
    }
    if (failed(g->error) || dim_is(splice->batch, 1))
        return onnx_build(splice->model->onnx, g, splice->inputs.items, splice->how);
    const Graph *whole = build_for_batch(g, splice);
    return whole ? name_values(g->arena, whole, graph_inline(g, whole, splice->inputs.items))
                 : map_over_samples(g, splice);
}

static void blame_sizes(Graph *g, const Model *model, Values inputs)
{
    for (int i = 0; i < inputs.count; i++) {
        const Input *input = &model->onnx->inputs.items[i];
        bool differs = false;
        for (int axis = 1; axis < input->type.shape.rank; axis++)
            differs |= dim_is_known(input->type.shape.dims[axis]) &&
                       !dim_equal(input->type.shape.dims[axis], value_dim(inputs.items[i], axis));
        if (differs)
            error_append(g->error,
                         text_format(g->arena, "; it was made for %s = %s, and gets %s",
                                     input->name, shape_text(g->arena, &input->type.shape),
                                     value_shape_text(g, inputs.items[i])));
    }
}

NamedValues splice_onnx(Graph *g, const Model *model, Values inputs, OnnxBuild how)
{
    if (!splice_check_inputs(g, model, inputs))
        return (NamedValues){0};
    if (!onnx_check(model->onnx, how.ends, g->error)) {
        error_place(g->error, g->place);
        return (NamedValues){0};
    }
    NamedValues outputs = build(g, &(Splice){model, inputs, how, dim_of(1)});
    if (failed(g->error))
        blame_sizes(g, model, inputs);
    return outputs;
}

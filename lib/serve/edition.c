/* Loads a model, and does ahead of the first request all that can be. */
#include "serve/edition.h"

#include "data/table/encoder.h"
#include "graph/rows.h"

static void check_real(const Value *value, const char *name, Error *error)
{
    if (dtype_is_complex(value->type.dtype))
        fail_usage(error,
                   "'%s' is complex, which no request or answer can hold; have the model use "
                   "torch.view_as_real or torch.view_as_complex",
                   name);
}

static bool load(Edition *edition)
{
    Job *job = &edition->job;
    const ModelSource *source = edition->source;
    Overrides overrides = {0}; /* a copy, since opening marks them */
    LIST_EACH (override, &source->overrides)
        LIST_PUSH(job->arena, &overrides, *override);
    Model *model = edition->model = model_open(
        job, source->path, source->weights, arena_copy(job->arena, &overrides, sizeof overrides));
    if (!model || !table_set_decimal(&model->data.schema, source->decimal, job->error) ||
        !model_bundle(model, &source->picks, &edition->bundle))
        return false;
    model_mention_weights(model);
    const Graph *graph = edition->bundle.graph;
    LIST_EACH (input, &graph->inputs)
        check_real(*input, (*input)->name, job->error);
    LIST_EACH (output, &graph->outputs)
        check_real(output->value, output->name, job->error);
    edition->is_batched = graph_keeps_rows_apart(graph);
    edition->program = program_compile(job->arena, job->context, graph, WEIGHTS_STEADY, job->error);
    if (!edition->program)
        return false;
    edition->context = context_new(job->arena, context_device(job->context),
                                   pool_size(context_pool(job->context)), job->error);
    return edition->context && program_settle(edition->program, edition->context, job->error);
}

Edition *edition_open(const Job *job, const ModelSource *source, Error *error)
{
    Arena *arena = arena_new();
    Edition *edition = NEW(arena, Edition);
    *edition = (Edition){*job, .source = source};
    edition->job.arena = arena;
    edition->job.error = &edition->error;
    if (load(edition))
        return edition;
    *error = edition->error;
    edition_close(edition);
    return NULL;
}

void edition_close(Edition *edition)
{
    arena_free(edition->job.arena);
}

bool edition_run(const Edition *edition, const Tensor *inputs, int64_t first_sample,
                 Tensor *outputs, Error *error)
{
    const Model *model = edition->model;
    store_set_random_key(model->store, model->data.batching.seed, 0, first_sample);
    return program_run(edition->program, edition->context, inputs, outputs, error);
}

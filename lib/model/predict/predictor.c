/* Runs batches of samples of any kind, and deals with those that fail. */
#include "model/predict/predictor.h"

#include <inttypes.h>

/* Enough rows to keep the kernels busy, and few enough that their activations stay small. */
enum { MAX_DEFAULT_BATCH = 256, ELEMENTS_PER_BATCH = 1 << 20 };

bool predictor_keeps_rows(const Predictor *predictor)
{
    if (predictor->model->inputs.count == 0)
        return false;
    const Type *input = &predictor->model->inputs.items[0].type;
    bool keeps = input->shape.rank > 0;
    LIST_EACH (output, &predictor->graph->outputs)
        keeps &= dim_equal(first_dim(&output->value->type), first_dim(input));
    return keeps;
}

bool predictor_takes_samples(const Predictor *predictor)
{
    if (!predictor_keeps_rows(predictor))
        return false;
    Dim rows = first_dim(&predictor->model->inputs.items[0].type);
    return !dim_is_known(rows) || dim_is(rows, 1);
}

int64_t predictor_batch_size(const Predictor *predictor, int64_t width)
{
    Dim rows = first_dim(&predictor->model->inputs.items[0].type);
    if (dim_is_known(rows))
        return rows.constant;
    if (predictor->request->batch_size)
        return predictor->request->batch_size;
    return min_i64(ceil_div(ELEMENTS_PER_BATCH, max_i64(width, 1)), MAX_DEFAULT_BATCH);
}

static const char *path_of(const Origin *source)
{
    return source ? source->path : NULL;
}

bool predictor_hand_over(void *context, Predictions predictions)
{
    Predictor *predictor = context;
    if (predictions.problem)
        job_tell(predictor->model->job, MESSAGE_PROBLEM, "%s", predictions.problem);
    predictions.first_row = predictor->rows_done + 1;
    predictor->rows_done += path_of(predictions.sources) ? 0 : predictions.count;
    return predictor->sink->take(predictor->sink, &predictions);
}

static bool pass_on(Predictor *predictor, Predictions predictions)
{
    if (!predictor->relay)
        return predictor_hand_over(predictor, predictions);
    relay_note(predictor->relay, &predictions);
    return true;
}

bool predictor_take_turn(Predictor *predictor, int64_t count, bool (*work)(void *), void *context)
{
    if (!predictor->relay || predictor->is_in_turn)
        return work(context);
    int64_t before = predictor->samples_done;
    predictor->is_in_turn = true;
    bool done = !relay_is_own_turn(predictor->relay) || work(context);
    predictor->is_in_turn = false;
    predictor->samples_done = before + (done ? count : 0);
    return done && relay_end_turn(predictor->relay, count);
}

typedef struct {
    Predictor *predictor;
    Predictions predictions;
} Rejection;

static bool reject(void *context)
{
    const Rejection *rejection = context;
    rejection->predictor->samples_done++;
    return pass_on(rejection->predictor, rejection->predictions);
}

bool predictor_reject(Predictor *predictor, const Origin *source, const char *problem)
{
    return predictor_take_turn(predictor, 1, reject,
                               &(Rejection){predictor, {1, source, .problem = problem}});
}

static bool deliver(Predictor *predictor, Predictions predictions)
{
    predictor->samples_done += predictions.count;
    predictions.outputs = predictor->outputs;
    predictions.by_row = true;
    for (int i = 0; i < predictor->graph->outputs.count; i++)
        predictions.by_row &=
            predictor->outputs[i].rank > 0 && predictor->outputs[i].sizes[0] == predictions.count;
    if (!predictions.by_row)
        predictions.count = 1;
    return pass_on(predictor, predictions);
}

static bool compile(Predictor *predictor)
{
    Job *job = predictor->model->job;
    Weights weights = predictor->one_batch ? WEIGHTS_READ_ONCE : WEIGHTS_STEADY;
    predictor->program =
        program_compile(job->arena, job->context, predictor->graph, weights, job->error);
    return predictor->program;
}

bool predictor_run_graph(Predictor *predictor, const Tensor *inputs, Error *fault)
{
    const Model *model = predictor->model;
    Runner *runner = predictor->request->runner;
    if (runner)
        return runner->run(runner, inputs, predictor->samples_done, predictor->outputs, fault);
    store_set_random_key(model->store, model->data.batching.seed, 0, predictor->samples_done);
    return program_run(predictor->program, model->job->context, inputs, predictor->outputs, fault);
}

typedef struct {
    Predictor *predictor;
    Samples *samples;
    int64_t first, count;
} Stint;

static bool run_stint(void *context)
{
    const Stint *stint = context;
    Predictor *predictor = stint->predictor;
    Samples *samples = stint->samples;
    int64_t first = stint->first, count = stint->count;
    const Model *model = predictor->model;
    if (!predictor->request->runner && !predictor->program && !compile(predictor))
        return false;
    const Origin *sources = samples->sources ? samples->sources + first : NULL;
    Error fault;
    fault.kind = ERROR_NONE;
    if (samples->run ? samples->run(samples, first, count, &fault)
                     : predictor_run_graph(predictor, samples->load(samples, first, count), &fault))
        return deliver(predictor, (Predictions){count, sources, .total = samples->total});

    const char *source = path_of(sources) ? path_of(sources) : samples->file;
    if (fault.kind == ERROR_MEMORY || !samples->are_separate)
        return fail(model->job->error, "%s: %s%s", source, fault.message,
                    samples->are_separate && count > 1 ? "; lower --batch-size" : "");
    if (count > 1)
        return predictor_run(predictor, samples, first, count / 2) &&
               predictor_run(predictor, samples, first + count / 2, count - count / 2);
    if (path_of(sources))
        error_prefix(&fault, "%s", source);
    else
        error_prefix(&fault, "row %" PRId64,
                     (predictor->relay ? predictor->samples_done : predictor->rows_done) + 1);
    return predictor_reject(predictor, sources, fault.message);
}

bool predictor_run(Predictor *predictor, Samples *samples, int64_t first, int64_t count)
{
    return predictor_take_turn(predictor, count, run_stint,
                               &(Stint){predictor, samples, first, count});
}

/* Runs batches of samples of any kind, and deals with those that fail. */
#include "model/predict.h"

#include <inttypes.h>

/* Enough rows to keep the kernels busy, and few enough that their activations stay small. */
enum { MAX_DEFAULT_BATCH = 256, ELEMENTS_PER_BATCH = 1 << 20 };

bool predictor_keeps_rows(const Predictor *predictor)
{
    const Type *input = &predictor->model->inputs.items[0].type;
    bool keeps = input->shape.rank > 0;
    LIST_EACH (output, &predictor->graph->outputs)
        keeps &= dim_equal(first_dim(&output->value->type), first_dim(input));
    return keeps;
}

int64_t predictor_batch_size(const Predictor *predictor, int64_t width)
{
    Dim rows = first_dim(&predictor->model->inputs.items[0].type);
    if (dim_is_known(rows))
        return rows.constant;
    if (predictor->batch_size)
        return predictor->batch_size;
    return min_i64(ceil_div(ELEMENTS_PER_BATCH, max_i64(width, 1)), MAX_DEFAULT_BATCH);
}

bool predictor_reject(Predictor *predictor, Predictions sample, const char *problem)
{
    job_tell(predictor->model->job, MESSAGE_PROBLEM, "%s", problem);
    predictor->samples_done++;
    sample.count = 1;
    sample.problem = problem;
    return predictor->sink->take(predictor->sink, &sample);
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
    predictor->rows_done += predictions.paths ? 0 : predictions.count;
    return predictor->sink->take(predictor->sink, &predictions);
}

bool predictor_run(Predictor *predictor, Samples *samples, int64_t first, int64_t count)
{
    const Model *model = predictor->model;
    Predictions predictions = {count, samples->paths ? samples->paths + first : NULL,
                               predictor->rows_done + 1, samples->total};
    store_set_random_key(model->store, model->data.batching.seed, 0, predictor->samples_done);
    Error fault;
    fault.kind = ERROR_NONE;
    if (program_run(predictor->program, model->job->context, samples->load(samples, first, count),
                    predictor->outputs, &fault))
        return deliver(predictor, predictions);

    const char *source = samples->paths ? samples->paths[first] : samples->file;
    if (fault.kind == ERROR_MEMORY || !samples->are_separate)
        return fail(model->job->error, "%s: %s%s", source, fault.message,
                    samples->are_separate && count > 1 ? "; lower --batch-size" : "");
    if (count > 1)
        return predictor_run(predictor, samples, first, count / 2) &&
               predictor_run(predictor, samples, first + count / 2, count - count / 2);
    if (samples->paths)
        error_prefix(&fault, "%s", source);
    else
        error_prefix(&fault, "row %" PRId64, ++predictor->rows_done);
    return predictor_reject(predictor, predictions, fault.message);
}

/* Runs a model on arrays: whole, or some rows at a time. */
#include "model/predict.h"

#include <inttypes.h>

/* Enough rows to keep the kernels busy, and few enough that their activations stay small. */
enum { MAX_DEFAULT_BATCH = 256, ELEMENTS_PER_BATCH = 1 << 20 };

typedef struct {
    Predictor *predictor;
    Feed *feeds;
    bool *streams;   /* for each input, whether it is cut into batches */
    Tensor *buffers; /* for each input that cannot be used where it lies */
    Tensor *batch;
    Bindings bindings; /* the free dimensions, but for the one that is cut */
    int64_t rows, batch_size;
} Pass;

static Dim first_dim(const Type *type)
{
    return type->shape.rank ? type->shape.dims[0] : dim_of(-1);
}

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
    sample.count = 1;
    sample.problem = problem;
    return predictor->sink->take(predictor->sink, &sample);
}

/* Decides which inputs are cut into batches, and fits the arrays to them. */
static bool fit(Pass *pass, Arena *arena, const Column *columns)
{
    const Predictor *predictor = pass->predictor;
    const Inputs *inputs = &predictor->model->inputs;
    Error *error = predictor->model->job->error;
    Dim rows = first_dim(&inputs->items[0].type);
    bool streams = predictor->batch_size || dim_is(rows, 1) || dim_equal(rows, dim_symbol("batch"));
    if (predictor->batch_size && !predictor_keeps_rows(predictor))
        return fail_usage(error,
                          "%s does not give one row of each output a sample; leave out "
                          "--batch-size",
                          predictor->model->name);
    streams &= predictor_keeps_rows(predictor) && !dim_is(rows, 0);

    for (int i = 0; i < inputs->count; i++) {
        const Input *input = &inputs->items[i];
        pass->streams[i] = streams && dim_equal(first_dim(&input->type), rows);
        if (!feed_fit(arena, &columns[i], input, pass->streams[i], &pass->bindings, &pass->feeds[i],
                      error))
            return false;
        int64_t count = pass->feeds[i].form.sizes[0], expected = pass->feeds[0].form.sizes[0];
        if (pass->streams[i] && count != expected)
            return fail(error, "%s: '%s' has %" PRId64 " rows but '%s' has %" PRId64,
                        columns[i].file, input->name, count, inputs->items[0].name, expected);
    }
    return true;
}

static bool choose_batches(Pass *pass)
{
    const Model *model = pass->predictor->model;
    const Feed *first = &pass->feeds[0];
    pass->batch_size = pass->rows = first->form.rank ? first->form.sizes[0] : 1;
    if (!pass->streams[0] || pass->rows == 0)
        return true;
    int64_t size = predictor_batch_size(pass->predictor, tensor_count(&first->form) / pass->rows);
    if (dim_is_known(first_dim(&model->inputs.items[0].type)) && pass->rows % size)
        return fail(model->job->error,
                    "%s has %" PRId64 " rows, but the model takes exactly "
                    "%" PRId64 " at a time",
                    first->column->file, pass->rows, size);
    pass->batch_size = min_i64(size, pass->rows);
    return true;
}

/* Sizes that the model cannot take are the whole array's fault, not that of each row. */
static bool check_sizes(const Pass *pass)
{
    const Model *model = pass->predictor->model;
    Bindings bindings = pass->bindings;
    Dim rows = dim_substitute(first_dim(&model->inputs.items[0].type), &bindings);
    if (!dim_is_known(rows) && bindings.count < MAX_SYMBOLS) {
        bindings.symbols[bindings.count] = rows;
        bindings.sizes[bindings.count++] = pass->batch_size;
    }
    Error fault = {0};
    return graph_check(pass->predictor->graph, &bindings, &fault) ||
           fail(model->job->error, "%s does not suit the model: %s", pass->feeds[0].column->file,
                fault.message);
}

/* Points the batch at these rows of an input, converting them first if they need it. */
static void load(Pass *pass, int input, int64_t first, int64_t count)
{
    const Feed *feed = &pass->feeds[input];
    Tensor *tensor = &pass->batch[input];
    *tensor = feed->form;
    if (tensor->rank)
        tensor->sizes[0] = count;
    tensor->data = feed_view(feed, first);
    if (!tensor->data) {
        tensor->data = pass->buffers[input].data;
        feed_read(feed, first, count, tensor->data);
    }
}

static bool prepare(Pass *pass, Arena *arena)
{
    const Model *model = pass->predictor->model;
    for (int i = 0; i < model->inputs.count; i++) {
        Tensor form = pass->feeds[i].form;
        if (pass->streams[i])
            form.sizes[0] = pass->batch_size;
        if (!feed_view(&pass->feeds[i], 0) && !tensor_new(arena, form.dtype, form.rank, form.sizes,
                                                         &pass->buffers[i], model->job->error))
            return false;
        if (!pass->streams[i])
            load(pass, i, 0, form.rank ? form.sizes[0] : 1);
    }
    return true;
}

static bool deliver(Pass *pass, Predictions predictions)
{
    Predictor *predictor = pass->predictor;
    predictions.outputs = predictor->outputs;
    predictions.by_row = true;
    for (int i = 0; i < predictor->graph->outputs.count; i++)
        predictions.by_row &=
            predictor->outputs[i].rank > 0 && predictor->outputs[i].sizes[0] == predictions.count;
    if (!predictions.by_row)
        predictions.count = 1;
    predictor->rows_done += predictions.count;
    return predictor->sink->take(predictor->sink, &predictions);
}

/* A batch that fails on its values, as on an index out of range, is halved until the rows at fault
 * stand alone. */
static bool run_rows(Pass *pass, int64_t first, int64_t count)
{
    Predictor *predictor = pass->predictor;
    const Model *model = predictor->model;
    for (int i = 0; i < model->inputs.count; i++)
        if (pass->streams[i])
            load(pass, i, first, count);
    Predictions predictions = {count, NULL, predictor->rows_done + 1,
                               predictor->one_input ? pass->rows : -1};
    Error fault;
    fault.kind = ERROR_NONE;
    if (program_run(predictor->program, model->job->context, pass->batch, predictor->outputs,
                    &fault))
        return deliver(pass, predictions);

    bool is_free = !dim_is_known(first_dim(&model->inputs.items[0].type));
    if (pass->streams[0] && count == 1) {
        error_prefix(&fault, "row %" PRId64, ++predictor->rows_done);
        return predictor_reject(predictor, predictions, fault.message);
    }
    if (pass->streams[0] && is_free)
        return run_rows(pass, first, count / 2) &&
               run_rows(pass, first + count / 2, count - count / 2);
    return fail(model->job->error, "%s: %s", pass->feeds[0].column->file, fault.message);
}

bool predict_arrays(Predictor *predictor, Arena *arena, const Column *columns)
{
    int count = predictor->model->inputs.count;
    Pass pass = {predictor, NEW_ARRAY(arena, Feed, count), NEW_ARRAY(arena, bool, count),
               NEW_ARRAY(arena, Tensor, count), NEW_ARRAY(arena, Tensor, count)};
    if (!fit(&pass, arena, columns) || !choose_batches(&pass))
        return false;
    if (pass.streams[0] && pass.rows == 0)
        return true;
    if (!check_sizes(&pass) || !prepare(&pass, arena))
        return false;
    int64_t first = 0;
    do {
        if (!run_rows(&pass, first, min_i64(run.batch_size, pass.rows - first)))
            return false;
        first += run.batch_size;
    } while (first < pass.rows);
    return true;
}

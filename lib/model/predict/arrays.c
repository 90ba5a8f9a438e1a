/* Runs a model on arrays: whole, or some rows at a time. */
#include "model/predict/predictor.h"

#include <inttypes.h>

typedef struct {
    Samples samples;
    Predictor *predictor;
    Feed *feeds;
    bool *streams;   /* for each input, whether it is cut into batches */
    Tensor *buffers; /* for each input that cannot be used where it lies */
    Tensor *batch;
    Bindings bindings; /* the free dimensions, but for the one that is cut */
    int64_t rows, batch_size;
} Pass;

/* Decides which inputs are cut into batches, and fits the arrays to them. */
static bool fit(Pass *pass, Arena *arena, const Column *columns)
{
    const Predictor *predictor = pass->predictor;
    const Inputs *inputs = &predictor->model->inputs;
    Error *error = predictor->model->job->error;
    Dim rows = first_dim(&inputs->items[0].type);
    bool streams =
        predictor->request->batch_size || dim_is(rows, 1) || dim_equal(rows, dim_symbol("batch"));
    if (predictor->request->batch_size && !predictor_keeps_rows(predictor))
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

static const Tensor *load_rows(Samples *samples, int64_t first, int64_t count)
{
    Pass *pass = (Pass *)samples;
    for (int i = 0; i < pass->predictor->model->inputs.count; i++)
        if (pass->streams[i])
            load(pass, i, first, count);
    return pass->batch;
}

/* With no rows nothing runs, but the sink still learns what the outputs are like. */
static bool deliver_nothing(Pass *pass)
{
    Predictor *predictor = pass->predictor;
    for (int i = 0; i < predictor->graph->outputs.count; i++) {
        const Type *type = &predictor->graph->outputs.items[i].value->type;
        Shape shape = shape_substitute(&type->shape, &pass->bindings);
        int64_t sizes[MAX_RANK] = {0};
        for (int axis = 1; axis < shape.rank; axis++)
            sizes[axis] =
                dim_is_known(shape.dims[axis]) ? max_i64(shape.dims[axis].constant, 0) : 0;
        if (!tensor_new(predictor->model->job->arena, type->dtype, shape.rank, sizes,
                        &predictor->outputs[i], predictor->model->job->error))
            return false;
    }
    Predictions none = {
        .total = pass->samples.total, .outputs = predictor->outputs, .by_row = true};
    return !predictor->sink || predictor->sink->take(predictor->sink, &none);
}

bool predict_arrays(Predictor *predictor, Arena *arena, const Column *columns)
{
    int count = predictor->model->inputs.count;
    if (count == 0) {
        Pass once = {{load_rows, .file = predictor->model->name, .total = 1}, predictor};
        return predictor_run(predictor, &once.samples, 0, 1);
    }
    Pass pass = {{load_rows, .file = columns->file}, predictor,
                 NEW_ARRAY(arena, Feed, count),      NEW_ARRAY(arena, bool, count),
                 NEW_ARRAY(arena, Tensor, count),    NEW_ARRAY(arena, Tensor, count)};
    if (!fit(&pass, arena, columns) || !choose_batches(&pass))
        return false;
    Dim rows = first_dim(&predictor->model->inputs.items[0].type);
    pass.samples.total = predictor->one_input ? pass.rows : -1;
    pass.samples.are_separate = pass.streams[0] && (!dim_is_known(rows) || dim_is(rows, 1));
    if (pass.streams[0] && pass.rows == 0)
        return deliver_nothing(&pass);
    if (!check_sizes(&pass) || !prepare(&pass, arena))
        return false;
    predictor->one_batch = predictor->one_input && pass.batch_size == pass.rows;
    int64_t first = 0;
    do {
        if (!predictor_run(predictor, &pass.samples, first,
                           min_i64(pass.batch_size, pass.rows - first)))
            return false;
        first += pass.batch_size;
    } while (first < pass.rows);
    return true;
}

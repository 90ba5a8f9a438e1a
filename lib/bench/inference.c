/* A model's inference as a workload: one batch, of given arrays or of random numbers. */
#include "bench/workload.h"

#include "base/splitmix.h"
#include "data/feed.h"
#include "model/imported.h"
#include "model/predict/predict.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    Workload workload;
    Model *model;
    const WorkloadSettings *settings;
    Dim batch; /* the dimension that counts the samples, free or not */
    Bindings sizes;
    Tensor *inputs, *outputs;
    Program *program;
} Inferring;

/* ---- Sizes ---- */

/* The free dimension with this name, or else a number. The others are offered to `suggestion`. */
static Dim find_dimension(const Model *model, Suggestion *suggestion)
{
    LIST_EACH (input, &model->inputs) {
        for (int axis = 0; axis < input->type.shape.rank; axis++) {
            DimParts parts = dim_split(input->type.shape.dims[axis]);
            if (parts.kind == DIM_SYMBOL && text_equal(parts.name, suggestion->word))
                return input->type.shape.dims[axis];
            if (parts.kind == DIM_SYMBOL)
                suggestion_offer(suggestion, parts.name);
        }
    }
    return dim_of(1);
}

static Dim find_batch(const Model *model)
{
    Dim named = find_dimension(model, &(Suggestion){.word = "batch"});
    bool has_rows = model->inputs.count && model->inputs.items[0].type.shape.rank;
    return dim_is_known(named) && has_rows ? first_dim(&model->inputs.items[0].type) : named;
}

static bool set_size(Inferring *in, Dim dim, int64_t size)
{
    Error *error = in->workload.job->error;
    if (!dim_is_known(dim_substitute(dim, &in->sizes)) && in->sizes.count == MAX_SYMBOLS)
        return fail(error, "the model has more than %d free dimensions", MAX_SYMBOLS);
    if (dim_is_known(dim_substitute(dim, &in->sizes)))
        return fail_usage(error, "the size of '%s' is given twice", dim_split(dim).name);
    in->sizes.symbols[in->sizes.count] = dim;
    in->sizes.sizes[in->sizes.count++] = size;
    return true;
}

static bool read_size(Inferring *in, const char *assignment)
{
    Job *job = in->workload.job;
    const char *equals = strrchr(assignment, '=');
    int64_t size;
    if (!equals || !text_to_integer(equals + 1, 1, INT32_MAX, &size))
        return fail_usage(job->error, "--size takes NAME=N, with a whole number from 1, not '%s'",
                          assignment);
    Suggestion suggestion = {text_slice(job->arena, assignment, (size_t)(equals - assignment))};
    Dim dim = find_dimension(in->model, &suggestion);
    if (dim_is_known(dim))
        return fail_usage(
            job->error, "%s has no free dimension '%s'%s", in->model->name, suggestion.word,
            suggestion.best ? suggestion_hint(&suggestion) : "; tch inspect shows its inputs");
    return set_size(in, dim, size);
}

static bool read_sizes(Inferring *in)
{
    const WorkloadSettings *settings = in->settings;
    Error *error = in->workload.job->error;
    int64_t batch_size = settings->batch_size;
    if (settings->sizes.count && settings->arrays.count)
        return fail_usage(error, "the arrays set the sizes; leave out --size");
    if (batch_size && dim_is_known(in->batch) && batch_size != in->batch.constant)
        return fail_usage(error, "%s fixes its batch at %" PRId64 "; leave out --batch-size",
                          in->model->name, in->batch.constant);
    if (batch_size && !dim_is_known(in->batch))
        set_size(in, in->batch, batch_size);
    LIST_EACH (assignment, &settings->sizes)
        read_size(in, *assignment);
    return !failed(error);
}

/* ---- Inputs ---- */

/* Floats lie in [0, 1) and bytes take any value. Other integers are 0 or 1, which suits an index, a
 * label and a mask alike. */
static void fill_at_random(const Tensor *tensor, uint64_t seed)
{
    double range = tensor->dtype == DTYPE_UINT8 ? 256 : 2;
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++) {
        double fraction = (double)(splitmix_next(&seed) >> 56) / 256;
        tensor_set(tensor, i, dtype_is_float(tensor->dtype) ? fraction : (int)(fraction * range));
    }
}

static bool make_inputs(Inferring *in)
{
    Job *job = in->workload.job;
    if (!dim_is_known(dim_substitute(in->batch, &in->sizes)))
        set_size(in, in->batch, 1);
    for (int i = 0; i < in->model->inputs.count; i++) {
        const Input *input = &in->model->inputs.items[i];
        Shape shape = shape_substitute(&input->type.shape, &in->sizes);
        int64_t sizes[MAX_RANK];
        for (int axis = 0; axis < shape.rank; axis++) {
            if (!dim_is_known(shape.dims[axis]))
                return fail_usage(job->error, "%s takes %s = %s; give --size %s=N, or arrays",
                                  in->model->name, input->name, type_text(job->arena, &input->type),
                                  dim_split(shape.dims[axis]).name);
            sizes[axis] = shape.dims[axis].constant;
        }
        if (!tensor_new(job->arena, input->type.dtype, shape.rank, sizes, &in->inputs[i],
                        job->error))
            return false;
        fill_at_random(&in->inputs[i], splitmix_hash((uint64_t)i));
    }
    return true;
}

/* Where the batch's size is settled, the first rows are taken. */
static bool read_inputs(Inferring *in)
{
    Job *job = in->workload.job;
    Request request = {in->settings->arrays};
    if (!predict_read_arrays(
            in->model, &request,
            "bench takes one array for each input: x.npy, NAME=x.npy or an .npz file"))
        return false;
    Dim rows = dim_substitute(in->batch, &in->sizes);
    for (int i = 0; i < in->model->inputs.count; i++) {
        const Input *input = &in->model->inputs.items[i];
        bool is_cut = dim_is_known(rows) && dim_equal(first_dim(&input->type), in->batch);
        Feed feed;
        if (!feed_fit(job->arena, &request.arrays[i], input, is_cut, &in->sizes, &feed, job->error))
            return false;
        Tensor form = feed.form;
        if (is_cut && form.sizes[0] < rows.constant)
            return fail(job->error, "%s has %" PRId64 " rows, too few for a batch of %" PRId64,
                        feed.column->file, form.sizes[0], rows.constant);
        if (is_cut)
            form.sizes[0] = rows.constant;
        if (!tensor_new(job->arena, form.dtype, form.rank, form.sizes, &in->inputs[i], job->error))
            return false;
        feed_read(&feed, 0, form.rank ? form.sizes[0] : 1, in->inputs[i].data);
    }
    return true;
}

/* ---- Running ---- */

static bool infer(Workload *workload, int64_t *samples)
{
    Inferring *in = (Inferring *)workload;
    Job *job = workload->job;
    *samples += dim_substitute(in->batch, &in->sizes).constant;
    return program_run(in->program, job->context, in->inputs, in->outputs, job->error);
}

/* Some ONNX models can be built only for the very arrays that they are to run on. */
static bool build(Inferring *in, Bundle *bundle)
{
    if (model_bundle(in->model, &(Words){0}, bundle))
        return true;
    if (!in->model->unsettled)
        return false;
    in->workload.job->error->kind = ERROR_NONE;
    imported_settle(in->model, in->inputs);
    return model_bundle(in->model, &(Words){0}, bundle);
}

Workload *workload_of_model(Model *model, const WorkloadSettings *settings)
{
    Job *job = model->job;
    Inferring *in = NEW(job->arena, Inferring);
    *in = (Inferring){{job, infer},
                      model,
                      settings,
                      find_batch(model),
                      .inputs = NEW_ARRAY(job->arena, Tensor, model->inputs.count + 1)};
    Bundle bundle;
    if (!read_sizes(in) || !(settings->arrays.count ? read_inputs : make_inputs)(in) ||
        !build(in, &bundle))
        return NULL;
    for (int i = 0; i < model->inputs.count; i++)
        LIST_PUSH(job->arena, &in->workload.inputs,
                  (Input){model->inputs.items[i].name, tensor_type(&in->inputs[i])});
    in->outputs = NEW_ARRAY(job->arena, Tensor, bundle.graph->outputs.count);
    in->program =
        program_compile(job->arena, job->context, bundle.graph, WEIGHTS_STEADY, job->error);
    return in->program ? &in->workload : NULL;
}

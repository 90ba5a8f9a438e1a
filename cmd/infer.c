/* tch infer */
#include "command.h"

#include "base/path.h"
#include "data/table/encoder.h"
#include "model/predict/predict.h"
#include "model/runs.h"
#include "model/sinks/masks.h"

#include <limits.h>

static const char *weights, *output = "-", *format, *decimal;
static Words picks, keeps;
static int64_t top, batch_size;

static const Option options[] = {
    WEIGHTS_OPTION(&weights),
    {NULL, 'o', OPTION_TEXT, &output, "FILE",
     "write records; the outputs, to .npy or .npz; masks, to DIR/"},
    {"format", 0, OPTION_TEXT, &format, "FORMAT", "of the records: tsv, csv or jsonl"},
    {"top", 0, OPTION_NUMBER, &top, "K", "give the K likeliest classes"},
    {"keep", 0, OPTION_TEXTS, &keeps, "COLUMN,...", "give these cells in place of a row's number"},
    {"batch-size", 0, OPTION_NUMBER, &batch_size, "N", "run N samples at a time"},
    DECIMAL_OPTION(&decimal),
    TRANSFORM_OPTION,
    CLASSES_OPTION,
    OUTPUT_OPTION(&picks),
    {0},
};

/* By --format, or else by the output's extension. */
static bool choose_format(Job *job, const char *path, RecordFormat *chosen)
{
    for (int i = 0; record_formats[i]; i++) {
        *chosen = (RecordFormat)i;
        if (format ? text_equal(format, record_formats[i])
                   : path_has_extension(path, record_formats[i]))
            return true;
    }
    static const char *const others[] = {"pt", "pth", "safetensors", "onnx", "bin", "json"};
    for (int i = 0; !format && i < COUNT_OF(others); i++)
        if (path_has_extension(path, others[i]))
            return fail_usage(job->error,
                              "infer writes no .%s files; end the name in .npy, .npz, .tsv, .csv "
                              "or .jsonl, or give --format",
                              others[i]);
    *chosen = RECORDS_TSV;
    return !format || fail_usage(job->error, "--format takes tsv, csv or jsonl, not '%s'", format);
}

/* Settles all that can be settled of the output before the model is open. */
static bool plan_output(Job *job, const Request *request, bool to_arrays, RecordSettings *settings)
{
    bool to_masks = text_ends_with(output, "/") || path_is_folder(output);
    *settings = (RecordSettings){to_masks ? "-" : output, .top = top, .keep = request->keep,
                                 .mask_folder = to_masks ? output : NULL};
    const char *option = top ? "--top" : keeps.count ? "--keep" : format ? "--format" : NULL;
    if (to_arrays && option)
        return fail_usage(job->error,
                          "%s is for records, but %s gets the outputs untouched; leave one out",
                          option, output);
    if (to_masks && top)
        return fail_usage(job->error, "--top is for labels, but %s gets masks; leave one out",
                          output);
    LIST_EACH (input, &request->operands)
        if (to_masks && !masks_spare(output, *input, job->error))
            return false;
    return choose_format(job, settings->path, &settings->format) &&
           runs_reserve_output(job->arena, settings->path, job->error);
}

static bool infer(Model *model, Request *request, const RecordSettings *settings)
{
    bool to_npz = path_has_extension(output, "npz"), to_npy = path_has_extension(output, "npy");
    Bundle bundle;
    if (!model_bundle(model, &picks, &bundle))
        return false;
    model_mention_weights(model);
    if (to_npy)
        bundle.graph->outputs.count = 1;
    if (picks.count && !top && !settings->mask_folder)
        bundle.properties.count = 0; /* what is picked by name comes as numbers */
    if (team_is_led(model->job->team))
        return predict(model, bundle.graph, request, NULL);
    Sink *sink = to_npz || to_npy ? sink_arrays(model, bundle.graph, output, to_npz)
                                  : sink_records(model, &bundle, settings);
    return sink && predict(model, bundle.graph, request, sink);
}

/* With a graph built for the very arrays that the general one could not take. */
static bool infer_again(Model *model, Request *request, const RecordSettings *settings)
{
    Error *error = model->job->error, first = *error;
    bool was_built = !model->unsettled;
    error->kind = ERROR_NONE;
    if (predict_settle(model, request) && infer(model, request, settings))
        return true;
    if (was_built && model->unsettled)
        *error = first;
    return false;
}

static bool run(Job *job, Invocation *invocation)
{
    bool to_arrays = path_has_extension(output, "npz") || path_has_extension(output, "npy");
    Request request = {{invocation->operands.items + 1, invocation->operands.count - 1},
                       batch_size};
    RecordSettings settings;
    LIST_EACH (list, &keeps)
        predict_keep_columns(job->arena, &request, *list, job->error);
    if (failed(job->error) || !plan_output(job, &request, to_arrays, &settings))
        return false;

    Model *model = model_open(job, operand(invocation, 0), weights, &invocation->overrides);
    if (!model || !table_set_decimal(&model->data.schema, decimal, job->error))
        return false;
    return infer(model, &request, &settings) ||
           ((model->unsettled || request.arrays) && infer_again(model, &request, &settings));
}

const Command command_infer = {
    .name = "infer",
    .operands = "MODEL [INPUT]...",
    .summary = "Predict, one record a sample",
    .details = "An input is an image, a sound, a table, a text or a folder of them; or x.npy,\n"
               "NAME=x.npy or an .npz file. Standard input, which is - or no input, carries\n"
               "paths, rows, lines or one such file.\n"
               "Under mpirun or srun the processes share the work.\n\n"
               "  tch infer runs/fashion/model.bin clothes/ --top 3\n"
               "  tch infer runs/wine --keep id --format csv < new.csv\n"
               "  tch infer models/mlp.ini -w weights.pt x.npy -o y.npy\n",
    .options = options,
    .least_operands = 1,
    .most_operands = INT_MAX,
    .names_inputs = true,
    .works_in_team = true,
    .run = run,
};

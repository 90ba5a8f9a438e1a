/* tch infer */
#include "command.h"

#include "base/path.h"
#include "model/predict.h"
#include "model/runs.h"

#include <limits.h>

static const char *weights, *output = "-", *format;
static Words picks;
static int64_t top, batch_size;

static const Option options[] = {
    WEIGHTS_OPTION(&weights),
    {NULL, 'o', OPTION_TEXT, &output, "FILE", "write records; or the outputs, to .npy or .npz"},
    {"format", 0, OPTION_TEXT, &format, "FORMAT", "of the records: tsv, csv or jsonl"},
    {"top", 0, OPTION_NUMBER, &top, "K", "give the K likeliest classes"},
    {"batch-size", 0, OPTION_NUMBER, &batch_size, "N", "run N samples at a time"},
    OUTPUT_OPTION(&picks),
    {0},
};

/* By --format, or else by the output's extension. */
static bool choose_format(Job *job, RecordFormat *chosen)
{
    for (int i = 0; record_formats[i]; i++) {
        *chosen = (RecordFormat)i;
        if (format ? text_equal(format, record_formats[i])
                   : path_has_extension(output, record_formats[i]))
            return true;
    }
    static const char *const others[] = {"pt", "pth", "safetensors", "onnx", "bin", "json"};
    for (int i = 0; !format && i < COUNT_OF(others); i++)
        if (path_has_extension(output, others[i]))
            return fail_usage(job->error,
                              "infer writes no .%s files; end the name in .npy, .npz, .tsv, .csv "
                              "or .jsonl, or give --format",
                              others[i]);
    *chosen = RECORDS_TSV;
    return !format || fail_usage(job->error, "--format takes tsv, csv or jsonl, not '%s'", format);
}

static bool run(Job *job, Invocation *invocation)
{
    bool to_npz = path_has_extension(output, "npz"), to_npy = path_has_extension(output, "npy");
    RecordFormat record_format = RECORDS_TSV;
    if ((to_npz || to_npy) && (format || top))
        return fail_usage(job->error,
                          "%s is for records, but %s gets the outputs untouched; "
                          "leave one out",
                          format ? "--format" : "--top", output);
    if (!choose_format(job, &record_format) || !runs_reserve_output(job->arena, output, job->error))
        return false;

    Model *model = model_open(job, operand(invocation, 0), weights, &invocation->overrides);
    Bundle bundle;
    if (!model || !model_bundle(model, &picks, &bundle))
        return false;
    model_mention_weights(model);
    if (to_npy)
        bundle.graph->outputs.count = 1;
    if (!top && picks.count)
        bundle.properties.count = 0; /* what is picked by name comes as numbers */
    Sink *sink = to_npz || to_npy ? sink_arrays(job, bundle.graph, output, to_npz)
                                  : sink_records(model, &bundle, output, record_format, top);
    Words inputs = {invocation->operands.items + 1, invocation->operands.count - 1};
    return sink && predict(model, bundle.graph, &inputs, batch_size, sink);
}

const Command command_infer = {
    .name = "infer",
    .operands = "MODEL [INPUT]...",
    .summary = "Predict, one record a sample",
    .details = "An input is an image, a folder of images, x.npy, NAME=x.npy or an .npz file.\n"
               "Standard input, which is - or no input, carries paths or one such file.\n\n"
               "  tch infer runs/fashion/model.bin photos/ --top 3\n"
               "  tch infer models/mlp.ini -w weights.pt x.npy -o y.npy\n",
    .options = options,
    .least_operands = 1,
    .most_operands = INT_MAX,
    .names_inputs = true,
    .run = run,
};

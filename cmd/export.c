/* tch export */
#include "command.h"

#include "io/weights/safetensors.h"
#include "io/weights/torch.h"
#include "model/runs.h"
#include "model/state.h"
#include "onnx/export.h"

#include <string.h>
#include <unistd.h>

static int64_t opset;
static OnnxExport onnx;

static bool write_onnx(const char *path, const Bundle *bundle, Error *error)
{
    onnx.opset = (int)opset;
    return onnx_export(path, bundle, &onnx, error);
}

static bool write_torch(const char *path, const Bundle *bundle, Error *error)
{
    Arena *arena = bundle->graph->arena;
    NamedTensors tensors = state_tensors(arena, &bundle->state);
    return torch_write(path, document_of_tensors(arena, &tensors), error);
}

static bool write_safetensors(const char *path, const Bundle *bundle, Error *error)
{
    NamedTensors tensors = state_tensors(bundle->graph->arena, &bundle->state);
    return safetensors_write(path, &tensors, error);
}

typedef struct {
    const char *extension;
    bool (*write)(const char *path, const Bundle *bundle, Error *error);
    bool has_graph, chosen;
} Format;

static Format formats[] = {
    {"onnx", write_onnx, true},
    {"bin", bytecode_write, true},
    {"pt", write_torch},
    {"safetensors", write_safetensors},
};
static const char *weights, *output;
static Words picks;

static const Option options[] = {
    {"onnx", 0, OPTION_FLAG, &formats[0].chosen, NULL, "write an ONNX model"},
    {"bytecode", 0, OPTION_FLAG, &formats[1].chosen, NULL, "write tch's own bytecode"},
    {"torch", 0, OPTION_FLAG, &formats[2].chosen, NULL, "write the state_dict as torch.save does"},
    {"safetensors", 0, OPTION_FLAG, &formats[3].chosen, NULL,
     "write the state_dict as safetensors"},
    {"opset", 0, OPTION_NUMBER, &opset, "N", "ONNX's opset, from 13 to 26; 17 by default"},
    WEIGHTS_OPTION(&weights),
    {NULL, 'o', OPTION_TEXT, &output, "FILE", "by default the model's name with a new extension"},
    OUTPUT_OPTION(&picks),
    TRANSFORM_OPTION,
    CLASSES_OPTION,
    {0},
};

static const Format *choose_format(Error *error)
{
    const Format *format = NULL;
    int chosen = 0;
    for (int i = 0; i < COUNT_OF(formats); i++) {
        format = formats[i].chosen ? &formats[i] : format;
        chosen += formats[i].chosen;
    }
    if (chosen != 1)
        fail_usage(error,
                   "export needs exactly one of --onnx, --bytecode, --torch and --safetensors");
    else if (opset && format->write != write_onnx)
        fail_usage(error, "only ONNX has opsets; leave out --opset");
    else if (opset && (opset < ONNX_OLDEST_OPSET || opset > ONNX_NEWEST_OPSET))
        fail_usage(error, "--opset must be from %d to %d", ONNX_OLDEST_OPSET, ONNX_NEWEST_OPSET);
    else if (picks.count && !format->has_graph)
        fail_usage(error, "a state_dict has no outputs to pick; leave out --output");
    else if (output && text_equal(output, "-") && isatty(STDOUT_FILENO))
        fail_usage(error, "the model is not text, and standard output is a terminal; give -o FILE");
    return failed(error) ? NULL : format;
}

/* A run that was trained for integers keeps floats in its checkpoints. */
static void mention_floats(const Model *model)
{
    const Entry *entry =
        model->step ? section_entry(config_section(model->config, "train"), "quantize") : NULL;
    if (entry && strstr(entry->value.text, "int"))
        job_tell(model->job, MESSAGE_NOTICE,
                 "%s holds floats; for its integers, export the run's " RUN_BYTECODE, model->name);
}

static bool run(Job *job, Invocation *invocation)
{
    const Format *format = choose_format(job->error);
    const char *source = operand(invocation, 0);
    if (format && !source && (source = runs_newest(job->arena, job->error)))
        job_tell(job, MESSAGE_NOTICE, "exporting %s, the newest run", source);
    if (!format || !source)
        return false;
    const char *path = output ? output
                              : text_format(job->arena, "%s.%s",
                                            runs_model_name(job->arena, source), format->extension);
    const char *data_path = onnx_data_path(job->arena, path);
    if (!runs_reserve_output(job->arena, path, job->error) ||
        (format->write == write_onnx && !output_reserve_companion(data_path, job->error)))
        return false;
    job->keeps_halves = format->write == bytecode_write;
    Model *model = model_open(job, source, weights, &invocation->overrides);
    Bundle bundle;
    if (!model || !model_bundle(model, &picks, &bundle))
        return false;
    model_mention_weights(model);
    if (format->has_graph)
        mention_floats(model);
    if (!format->write(path, &bundle, job->error))
        return false;
    if (onnx.wrote_data)
        job_tell(job, MESSAGE_NOTICE, "the weights are in %s, which must stay beside the model",
                 data_path);
    if (!output)
        puts(path);
    return true;
}

const Command command_export = {
    .name = "export",
    .operands = "--onnx|--bytecode|--torch|--safetensors [MODEL]",
    .summary = "Convert a model, or its weights",
    .details = "With no model it takes the newest run under runs/. With no -o it prints the name\n"
               "of the file that it wrote.\n\n"
               "  tch export --onnx runs/fashion -o fashion.onnx\n",
    .options = options,
    .most_operands = 1,
    .is_light = true,
    .run = run,
};

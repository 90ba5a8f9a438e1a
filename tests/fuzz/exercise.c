/* Uses what a reader gave, as the commands would. */
#include "fuzz/fuzz.h"

#include "model/imported.h"
#include "model/predict/predict.h"
#include "model/summary/diagram.h"
#include "onnx/export.h"
#include "passes/patterns.h"
#include "tensor/ops/quantized.h"

#include <string.h>

enum { MOST_TOUCHED = 1 << 16 };

void exercise_tensor(const Tensor *tensor)
{
    demand(tensor_check_sizes(tensor->rank, tensor->sizes, &(Error){0}));
    Arena *arena = arena_new();
    Tensor copy;
    if (tensor_count(tensor) <= MOST_TOUCHED)
        tensor_clone(arena, tensor, DTYPE_FLOAT32, &copy, &(Error){0});
    arena_free(arena);
}

void exercise_tensors(const NamedTensors *tensors)
{
    LIST_EACH (named, tensors)
        exercise_tensor(&named->tensor);
}

static void infer(Model *model, const Bundle *bundle, const char *sample)
{
    Request request = {{&sample, 1}};
    Sink *sink = sink_records(model, bundle, &(RecordSettings){"/dev/null", RECORDS_JSONL});
    if (sink)
        predict(model, bundle->graph, &request, sink);
}

void exercise_sample(Job *job, const char *model, const char *sample)
{
    fuzz_equip(job);
    Model *opened = model_open(job, model, NULL, &(Overrides){0});
    Bundle bundle;
    if (opened && model_bundle(opened, &(Words){0}, &bundle))
        infer(opened, &bundle, sample);
}

/* Free dimensions are 2, 3, 4, ... in the order of their first use. */
static bool make_input(Job *job, const Type *type, Bindings *bindings, Tensor *tensor)
{
    int64_t sizes[MAX_RANK];
    for (int axis = 0; axis < type->shape.rank; axis++) {
        Dim dim = dim_substitute(type->shape.dims[axis], bindings);
        sizes[axis] = dim_is_known(dim) ? dim.constant : 2 + bindings->count;
        if (!dim_is_known(dim) && bindings->count < MAX_SYMBOLS) {
            bindings->symbols[bindings->count] = dim;
            bindings->sizes[bindings->count++] = sizes[axis];
        }
    }
    if (!tensor_new(job->arena, type->dtype, type->shape.rank, sizes, tensor, job->error))
        return false;
    for (int64_t i = 0; i < min_i64(tensor_count(tensor), 64); i++)
        tensor_set(tensor, i, (double)((i + 1) % 3));
    return true;
}

/* An ONNX model may have no graph until it has arrays. */
static bool settle(Model *model)
{
    Job *job = model->job;
    Bindings bindings = {0};
    Tensor *arrays = NEW_ARRAY(job->arena, Tensor, model->inputs.count);
    for (int i = 0; i < model->inputs.count; i++)
        if (!make_input(job, &model->inputs.items[i].type, &bindings, &arrays[i]))
            return false;
    imported_settle(model, arrays);
    return true;
}

static void run_on_arrays(Job *job, const Graph *g)
{
    Bindings bindings = {0};
    Tensor *inputs = NEW_ARRAY(job->arena, Tensor, g->inputs.count);
    for (int i = 0; i < g->inputs.count; i++)
        if (!make_input(job, &g->inputs.items[i]->type, &bindings, &inputs[i]))
            return;
    Tensor *outputs = NEW_ARRAY(job->arena, Tensor, g->outputs.count);
    if (!graph_run(job->arena, job->context, g, inputs, outputs, job->error) ||
        !graph_applies(g, &op_dequantize))
        return;
    /* Only steady weights reach the integer kernels. */
    Program *program = program_compile(job->arena, job->context, g, WEIGHTS_STEADY, job->error);
    if (program)
        program_run(program, job->context, inputs, outputs, job->error);
}

/* What tch writes, it must read. */
static void export(Job *job, const Bundle *bundle)
{
    File file;
    Error *error = job->error;
    onnx_export("/dev/null", bundle, &(OnnxExport){ONNX_OLDEST_OPSET}, &(Error){0});
    onnx_export("/dev/null", bundle, &(OnnxExport){ONNX_NEWEST_OPSET}, &(Error){0});
    if (!bytecode_write("exported", bundle, error) ||
        !file_read(job->arena, "exported", &file, error))
        return;
    bytecode_read(job->arena, &file, store_new(job->arena), VERIFY_WEIGHTS, NULL, &(Bundle){0},
                  error);
    if (failed(error))
        fprintf(stderr, "%s\n", error->message);
    demand(!failed(error));
}

/* A stranger's names must not reach the page as tags. */
static void draw(Job *job, Model *model, const Graph *graph)
{
    Summary summary = {"model", .model = model, .graph = graph};
    Diagram diagram = diagram_of(job->arena, &summary);
    demand(*diagram_dot(job->arena, &diagram));
    demand(!strstr(summary_html(job->arena, &summary), "<script"));
}

void exercise_model(Job *job, const File *file)
{
    static const char *const samples[][2] = {{"image", "image.png"},
                                             {"audio", "sound.wav"},
                                             {"table", "table.csv"},
                                             {"text", "text.txt"}};
    fuzz_equip(job);
    Model *model = model_of_file(job, file, NULL, &(Overrides){0});
    Bundle bundle;
    bool is_open = model && model_bundle(model, &(Words){0}, &bundle);
    if (model && model->unsettled) {
        job->error->kind = ERROR_NONE;
        is_open = settle(model) && model_bundle(model, &(Words){0}, &bundle);
    }
    demand(is_open != failed(job->error));
    if (!is_open)
        return;
    export(fuzz_job(job), &bundle);
    draw(job, model, bundle.graph);
    run_on_arrays(fuzz_job(job), bundle.graph);
    for (int i = 0; i < COUNT_OF(samples); i++)
        if (model->data.schema.medium == medium_named(samples[i][0]))
            infer(model, &bundle, samples[i][1]);
}

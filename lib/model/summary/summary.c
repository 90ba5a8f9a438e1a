/* Describes files: a model layer by layer, and anything else tensor by tensor. */
#include "model/summary/summary.h"

#include "base/path.h"
#include "graph/cost.h"
#include "io/array/idx.h"
#include "io/array/npz.h"
#include "io/format.h"
#include "io/image/image.h"
#include "io/sound.h"
#include "io/weights/torch.h"
#include "io/weights/weights.h"
#include "model/checkpoint.h"
#include "model/runs.h"
#include "model/state.h"

#include <inttypes.h>
#include <math.h>

enum { LARGEST_TRIAL_SIZE = 4096 };

/* ---- Models ---- */

typedef struct {
    Arena *arena;
    const Graph *graph;
    LIST(LayerSummary) calls; /* in the order in which they returned */
    Map by_name;              /* the same, for ONNX */
    int nodes_seen;
} Calls;

/* Tied parameters count once. */
static int64_t count_parameters(Arena *arena, const StateDict *state)
{
    Map seen = {.arena = arena};
    int64_t count = 0;
    LIST_EACH (entry, state) {
        if (entry->slot->kind == SLOT_PARAMETER &&
            !map_get_bytes(&seen, &entry->slot, sizeof(Slot *)))
            count += tensor_count(&entry->slot->tensor);
        map_put_bytes(&seen, &entry->slot, sizeof(Slot *), entry);
    }
    return count;
}

static void note_call(Interpreter *in, const ModuleCall *call, void *context)
{
    Calls *calls = context;
    if (call->depth == 0)
        return;
    const Value *output = result_tensor(in, call->result);
    StateDict parameters = module_parameters(in, call->module);
    LayerSummary layer = {call->module->path ? call->module->path : "",
                          call->module->class_name,
                          call->depth - 1,
                          output ? &output->type : NULL,
                          count_parameters(calls->arena, &parameters),
                          .first_node = call->first_node,
                          .end_node = calls->graph->nodes.count};
    LIST_PUSH(calls->arena, &calls->calls, layer);
}

/* One sample, and for the other free dimensions the least power of two that the model accepts. */
static bool choose_sizes(const Model *model, const Graph *g, Bindings *sizes)
{
    Error refusal = {0};
    for (int64_t size = 1; size <= LARGEST_TRIAL_SIZE; size *= 2) {
        *sizes = (Bindings){0};
        LIST_EACH (input, &model->inputs) {
            for (int axis = 0; axis < input->type.shape.rank; axis++) {
                Dim dim = dim_substitute(input->type.shape.dims[axis], sizes);
                if (dim_is_known(dim) || sizes->count == MAX_SYMBOLS)
                    continue;
                sizes->symbols[sizes->count] = dim;
                sizes->sizes[sizes->count++] = dim_equal(dim, dim_symbol("batch")) ? 1 : size;
            }
        }
        refusal.kind = ERROR_NONE;
        if (graph_check(g, sizes, &refusal))
            return true;
    }
    return false;
}

static double count_flops(const Summary *summary, int first_node, int end_node)
{
    double flops = summary->has_flops ? 0 : NAN;
    for (int i = first_node; summary->has_flops && i < end_node; i++)
        flops += node_flops(summary->graph->nodes.items[i], &summary->sizes);
    return flops;
}

/* Lists each layer before those that it called: it moves back past them, on past its callers. */
static void list_layers(Summary *summary, const Calls *calls)
{
    const LayerSummary *items = calls->calls.items;
    summary->layers.count = calls->calls.count;
    summary->layers.items = NEW_ARRAY(calls->arena, LayerSummary, calls->calls.count);
    for (int i = 0; i < calls->calls.count; i++) {
        int first = i;
        while (first > 0 && items[first - 1].depth > items[i].depth)
            first--;
        LayerSummary *layer = &summary->layers.items[first + items[i].depth];
        *layer = items[i];
        layer->flops = count_flops(summary, items[i].first_node, items[i].end_node);
    }
}

/* An ONNX node stands for a layer, under the name of its result. */
static void note_value(void *context, const char *name, Value *value)
{
    Calls *calls = context;
    LayerSummary *layer = map_get(&calls->by_name, name);
    if (layer) {
        layer->output = &value->type;
        layer->first_node = calls->nodes_seen;
        layer->end_node = calls->graph->nodes.count;
    }
    calls->nodes_seen = calls->graph->nodes.count;
}

static void expect_values(const OnnxModel *model, Calls *calls)
{
    OnnxValues values = onnx_values(model);
    LIST_EACH (value, &values)
        LIST_PUSH(calls->arena, &calls->calls,
                  (LayerSummary){value->name, value->operator, .parameters = value->parameters});
    LIST_EACH (layer, &calls->calls)
        map_put(&calls->by_name, layer->name, layer);
}

/* What the file declares is still worth telling: it shows where the model may be cut. */
static bool overlook_failure(const Model *model, Summary *summary)
{
    Job *job = model->job;
    if (!model->onnx || job->error->kind != ERROR_FAILED)
        return false;
    summary->obstacle = text_copy(job->arena, job->error->message);
    job->error->kind = ERROR_NONE;
    LIST_EACH (output, &model->onnx->outputs)
        LIST_PUSH(job->arena, &summary->outputs, *output);
    return true;
}

bool summarize_model(Model *model, Summary *summary)
{
    Arena *arena = model->job->arena;
    Calls calls = {arena, .by_name = {.arena = arena}};
    if (model->onnx)
        expect_values(model->onnx, &calls);
    const Graph *g = model_trace(
        model,
        (Tracing){.hook = note_call, .tap = note_value, .context = &calls, .graph = &calls.graph});
    if (!g && !overlook_failure(model, summary))
        return false;
    summary->model = model;
    summary->graph = g;
    for (int i = 0; g && i < g->outputs.count; i++)
        LIST_PUSH(arena, &summary->outputs,
                  (OnnxOutput){g->outputs.items[i].name, &g->outputs.items[i].value->type});
    summary->tensors = state_tensors(arena, &model->state);
    summary->parameters = count_parameters(arena, &model->state);
    summary->has_flops = g && choose_sizes(model, g, &summary->sizes);
    summary->flops = count_flops(summary, 0, g ? g->nodes.count : 0);
    list_layers(summary, &calls);
    return true;
}

const char *summary_sizes(Arena *arena, const Summary *summary)
{
    Text text = {.arena = arena};
    for (int i = 0; summary->has_flops && i < summary->sizes.count; i++)
        text_append(&text, "%s %s = %" PRId64, i ? "," : "with",
                    dim_split(summary->sizes.symbols[i]).name, summary->sizes.sizes[i]);
    return text_string(&text);
}

/* ---- Files of tensors ---- */

typedef bool TensorsReader(Arena *arena, const File *file, NamedTensors *tensors, Error *error);

static bool read_array(Arena *arena, const File *file, NamedTensors *tensors, Error *error)
{
    NamedTensor array = {path_name(file->name)};
    bool done = format_of(file) == FORMAT_NPY
                    ? npy_read_as(arena, file, ARRAY_ANY_ADDRESS, &array.tensor, error)
                    : idx_read(arena, file, &array.tensor, error);
    LIST_PUSH(arena, tensors, array);
    return done;
}

static bool read_archive(Arena *arena, const File *file, NamedTensors *tensors, Error *error)
{
    return npz_read(arena, file, ARRAY_ANY_ADDRESS, tensors, error);
}

static bool read_image(Arena *arena, const File *file, NamedTensors *tensors, Error *error)
{
    Image image;
    if (!image_read(arena, file, 0, &image, error))
        return false;
    int64_t sizes[] = {image.channels, image.height, image.width};
    LIST_PUSH(arena, tensors,
              (NamedTensor){path_name(file->name), tensor_wrap(DTYPE_UINT8, 3, sizes, NULL)});
    return true;
}

static bool read_sound(Arena *arena, const File *file, NamedTensors *tensors, Error *error)
{
    const Sound *sound = sound_open(arena, file, error);
    if (!sound || !sound_read(arena, sound, 1, error))
        return false;
    int64_t sizes[] = {sound->channels, sound->frames};
    const char *name = text_format(arena, "%s at %d Hz", path_name(file->name), sound->sample_rate);
    LIST_PUSH(arena, tensors, (NamedTensor){name, tensor_wrap(DTYPE_FLOAT32, 2, sizes, NULL)});
    return true;
}

static const struct {
    const char *kind;
    TensorsReader *read; /* NULL for a model */
} kinds[FORMAT_COUNT] = {
    [FORMAT_TEXT] = {"model"},
    [FORMAT_BYTECODE] = {"bytecode"},
    [FORMAT_ONNX] = {"onnx"},
    [FORMAT_TORCH] = {"weights", weights_read},
    [FORMAT_TORCHSCRIPT] = {"weights", weights_read},
    [FORMAT_SAFETENSORS] = {"weights", weights_read},
    [FORMAT_SAFETENSORS_INDEX] = {"weights", weights_read},
    [FORMAT_NPY] = {"arrays", read_array},
    [FORMAT_IDX] = {"arrays", read_array},
    [FORMAT_GZIP] = {"arrays", read_array},
    [FORMAT_NPZ] = {"arrays", read_archive},
    [FORMAT_PNG] = {"image", read_image},
    [FORMAT_JPEG] = {"image", read_image},
    [FORMAT_WAV] = {"sound", read_sound},
    [FORMAT_FLAC] = {"sound", read_sound},
    [FORMAT_WEBP] = {"image", read_image},
};

bool summarize(Job *job, const char *path, const char *weights, Overrides *overrides,
               Summary *summary)
{
    File file;
    path = runs_resolve(job->arena, path, job->error);
    if (!path || !file_read(job->arena, path, &file, job->error))
        return false;
    FileFormat format = format_of(&file);
    bool checkpoint = format == FORMAT_TORCH &&
                      is_checkpoint(torch_read(job->arena, &file, CHECKSUMS_SKIP, job->error));
    *summary = (Summary){checkpoint ? "checkpoint" : kinds[format].kind};
    if (!summary->kind)
        return fail(job->error,
                    "%s is %s; tch can describe its own models, weights, arrays, "
                    "images and sounds",
                    file.name, format_title(format));
    if (checkpoint || !kinds[format].read) {
        Model *model = model_of_file(job, &file, weights, overrides);
        return model && summarize_model(model, summary);
    }
    if (weights || overrides->count)
        return fail_usage(job->error, "%s is not a model, so it takes no %s", file.name,
                          weights ? "weights" : "overrides");
    return !failed(job->error) &&
           kinds[format].read(job->arena, &file, &summary->tensors, job->error);
}

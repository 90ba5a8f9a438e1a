/* Loads weights into a model, strictly. */
#include "model/state.h"

#include "base/path.h"
#include "data/media/text.h"
#include "io/format.h"
#include "io/weights/torch.h"
#include "io/weights/weights.h"
#include "model/adapters.h"
#include "model/checkpoint.h"
#include "model/hub/hub.h"
#include "model/properties.h"
#include "model/runs.h"

NamedTensors state_tensors(Arena *arena, const StateDict *state)
{
    NamedTensors tensors = {0};
    LIST_EACH (entry, state)
        LIST_PUSH(arena, &tensors, (NamedTensor){entry->name, entry->slot->tensor});
    return tensors;
}

/* BatchNorm's, which old files and ONNX models lack. */
static bool is_batch_counter(const char *name)
{
    return text_ends_with(name, "num_batches_tracked");
}

static int list_mismatches(Job *job, const StateDict *state, const NamedTensors *weights,
                           const Map *given, const char *name)
{
    int64_t earlier = job->problems;
    Map wanted = {.arena = given->arena}, supplied = {.arena = given->arena};
    LIST_EACH (entry, state) {
        map_put(&wanted, entry->name, entry);
        if (map_get(given, entry->name))
            map_put_bytes(&supplied, &entry->slot, sizeof(Slot *), entry);
    }
    LIST_EACH (entry, state) {
        const Tensor *tensor = map_get(given, entry->name);
        Shape shape = tensor_type(&entry->slot->tensor).shape;
        Shape found = tensor ? tensor_type(tensor).shape : shape;
        if (!shape_equal(&shape, &found))
            job_tell(job, MESSAGE_PROBLEM, "%s: %s is %s, but the model's is %s", name, entry->name,
                     shape_text(given->arena, &found), shape_text(given->arena, &shape));
        bool is_counter = is_batch_counter(entry->name);
        DType dtype = entry->slot->tensor.dtype;
        /* A state_dict that was cast as a whole has BatchNorm's counter as a float. */
        bool loses_fraction = tensor && dtype_is_float(tensor->dtype) && !dtype_is_inexact(dtype);
        bool loses_part = tensor && dtype_is_complex(tensor->dtype) && !dtype_is_complex(dtype);
        if ((loses_fraction && !is_counter) || loses_part)
            job_tell(job, MESSAGE_PROBLEM, "%s: %s is %s, but the model's is %s", name, entry->name,
                     dtype_names[tensor->dtype], dtype_names[dtype]);
        /* Tied weights need only one of their names. */
        if (!map_get_bytes(&supplied, &entry->slot, sizeof(Slot *)) && !is_counter)
            job_tell(job, MESSAGE_PROBLEM, "%s: %s is missing", name, entry->name);
    }
    LIST_EACH (weight, weights)
        if (!map_get(&wanted, weight->name) && !is_batch_counter(weight->name))
            job_tell(job, MESSAGE_PROBLEM, "%s: %s is not in the model", name, weight->name);
    return (int)(job->problems - earlier);
}

static void keep_half(Slot *slot)
{
    if (slot->kind == SLOT_PARAMETER && slot->tensor.dtype == DTYPE_FLOAT32 && !slot->tensor.data) {
        slot->tensor.dtype = DTYPE_BFLOAT16;
        slot->stands_for_float32 = true;
    }
}

/* `advice` follows the usual cure for a mismatch. */
static bool fill(Model *model, const StateDict *state, const NamedTensors *weights,
                 const char *name, const char *advice)
{
    Error *error = model->job->error;
    Map given = {.arena = arena_new()};
    LIST_EACH (weight, weights)
        map_put(&given, weight->name, &weight->tensor);
    int mismatches = list_mismatches(model->job, state, weights, &given, name);
    if (mismatches)
        fail(error,
             "the weights do not fit %s in the %d place%s above; give the model the layers "
             "and args that they were made with%s",
             model->name, mismatches, mismatches == 1 ? "" : "s", advice);
    LIST_EACH (entry, state) {
        const Tensor *tensor = map_get(&given, entry->name);
        if (!tensor || failed(error))
            continue;
        if (model->job->keeps_halves && tensor->dtype == DTYPE_BFLOAT16)
            keep_half(entry->slot);
        slot_fill(entry->slot, tensor, error);
    }
    arena_free(given.arena);
    model->has_weights = true;
    return !failed(error);
}

/* Gives the weights the model's names. Only the run that trains adapters keeps them apart. */
static bool match_names(const Model *model, NamedTensors *weights, const char *name)
{
    Arena *arena = model->job->arena;
    NamedTensors own = state_tensors(arena, &model->state);
    *weights = weights_prefixed_like(arena, weights, &own);
    return model->adapters.count || adapters_merge(arena, weights, name, model->job->error);
}

bool state_load(Model *model, const NamedTensors *weights, const char *name)
{
    NamedTensors merged = *weights;
    return match_names(model, &merged, name) && fill(model, &model->state, &merged, name, "");
}

static bool fill_all_but(Model *model, const NamedTensors *weights, const char *name,
                         const Patterns *reinit)
{
    Arena *arena = model->job->arena;
    Words names = {0};
    StateDict state = {0};
    NamedTensors kept = {0};
    Map passed = {.arena = arena};
    LIST_EACH (entry, &model->state) {
        LIST_PUSH(arena, &names, entry->name);
        if (patterns_match_slot(reinit, &model->state, entry->slot))
            map_put(&passed, entry->name, entry);
        else
            LIST_PUSH(arena, &state, *entry);
    }
    LIST_EACH (weight, weights) {
        LIST_PUSH(arena, &names, weight->name);
        if (!map_get(&passed, weight->name) && !patterns_match(reinit, weight->name))
            LIST_PUSH(arena, &kept, *weight);
    }
    return patterns_check(reinit, &names, "weight", model->job->error) &&
           fill(model, &state, &kept, name,
                ", or start those afresh with reinit = [\"NAME.*\"] in [train]");
}

/* It does not verify checksums. Only a lack of memory is an error, since that leaves it unknown
 * whether the file is a checkpoint. */
static bool find_checkpoint(Arena *arena, const File *file, Checkpoint *checkpoint, Error *error)
{
    Error ignored = {0};
    const Document *document =
        format_of(file) == FORMAT_TORCH ? torch_read(arena, file, CHECKSUMS_SKIP, &ignored) : NULL;
    if (ignored.kind == ERROR_MEMORY && !failed(error))
        *error = ignored;
    return document && checkpoint_of_document(arena, document, file->name, checkpoint, &ignored);
}

void state_take_schema(Model *model, const char *path)
{
    Arena *arena = model->job->arena;
    Error ignored = {0}; /* state_load_file will tell of it */
    File file;
    Checkpoint checkpoint;
    path = runs_resolve(arena, path, &ignored);
    if (!path || !path_is_file(path) || !file_read(arena, path, &file, &ignored))
        return;
    if (hub_is_config(path))
        hub_take_schema(model, &file);
    else if (find_checkpoint(arena, &file, &checkpoint, model->job->error))
        properties_read_schema(model, &checkpoint.properties, file.name);
}

bool state_borrow_tokenizer(Model *model, const char *path)
{
    Job *job = model->job;
    const DatasetSpec *train = model->data.train;
    const char *config = path_join(job->arena, path, HUB_CONFIG);
    if (!train || train->medium != &text_medium || !path_is_file(config))
        return true;
    Model *lender = model_new(job, NULL);
    File file;
    if (!file_read(job->arena, config, &file, job->error) || !hub_take_schema(lender, &file))
        return false;
    data_borrow(&model->data, &lender->data.schema);
    return true;
}

bool state_load_file(Model *model, const char *path, const Patterns *reinit)
{
    Arena *arena = model->job->arena;
    Error *error = model->job->error;
    File file;
    NamedTensors weights = {0};
    path = runs_resolve(arena, path, error);
    if (!path)
        return false;
    if (hub_is_config(path)
            ? !hub_read_weights(model, path, &file, &weights)
            : !file_read(arena, path, &file, error) || !weights_read(arena, &file, &weights, error))
        return false;
    Checkpoint checkpoint;
    const Entry *transform = NULL;
    if (find_checkpoint(arena, &file, &checkpoint, error)) {
        weights = checkpoint.weights;
        transform = section_entry(config_section(checkpoint.config, "data"), "transform");
    }
    model->trained_with = transform ? entry_text(arena, transform) : NULL;
    return reinit ? match_names(model, &weights, file.name) &&
                        fill_all_but(model, &weights, file.name, reinit)
                  : state_load(model, &weights, file.name);
}

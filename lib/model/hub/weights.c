/* Finds a hub folder's weights, and gives them the names that a model has for them. */
#include "model/hub/folder.h"

#include "base/path.h"
#include "io/weights/weights.h"
#include "model/patterns.h"

#include <string.h>

static const char *const weight_files[] = {"model.safetensors", "model.safetensors.index.json",
                                           "pytorch_model.bin"};

/* The names that TensorFlow gave a norm's parameters. */
static const struct {
    const char *former, *present;
} endings[] = {{".gamma", ".weight"}, {".beta", ".bias"}};

static const char *modernize(Arena *arena, const char *name)
{
    for (int i = 0; i < COUNT_OF(endings); i++)
        if (text_ends_with(name, endings[i].former))
            return text_format(arena, "%.*s%s", (int)(strlen(name) - strlen(endings[i].former)),
                               name, endings[i].present);
    return name;
}

/* A model with a head has its body under a prefix, and one without has not. Either takes the
 * other's weights. NULL if the model has no such weight. */
static const char *name_in_model(const Model *model, const Map *wanted, const char *name)
{
    Arena *arena = wanted->arena;
    if (map_get(wanted, name) || !model->state.count)
        return name;
    name = modernize(arena, name);
    const char *first = model->state.items[0].name, *dot = strchr(name, '.');
    const char *choices[] = {name,
                             text_format(arena, "%.*s.%s", (int)strcspn(first, "."), first, name),
                             dot ? dot + 1 : name};
    for (int i = 0; i < COUNT_OF(choices); i++)
        if (map_get(wanted, choices[i]))
            return choices[i];
    return NULL;
}

/* A stray that cannot be spared keeps its name, for the caller to complain of. */
static NamedTensors rename_all(const Model *model, const NamedTensors *found)
{
    Arena *arena = model->job->arena;
    Map wanted = {.arena = arena}, given = {.arena = arena};
    LIST_EACH (entry, &model->state)
        map_put(&wanted, entry->name, entry);
    LIST_EACH (weight, found)
        map_put(&given, weight->name, weight);
    Patterns spare =
        patterns_read(model->in, arena, config_section(model->config, "args"), "spare_weights");
    NamedTensors weights = {0};
    LIST_EACH (weight, found) {
        const char *name = name_in_model(model, &wanted, weight->name);
        if (name && !map_get(&given, name))
            map_put(&given, name, weight);
        bool is_its_own = name && map_get(&given, name) == weight;
        if (is_its_own || !patterns_match(&spare, weight->name))
            LIST_PUSH(arena, &weights,
                      (NamedTensor){is_its_own ? name : weight->name, weight->tensor});
    }
    return weights;
}

bool hub_read_weights(Model *model, const char *config, File *file, NamedTensors *weights)
{
    Job *job = model->job;
    HubFolder folder = {job, config};
    for (int i = 0; i < COUNT_OF(weight_files); i++) {
        NamedTensors found;
        if (hub_folder_read(&folder, weight_files[i], file) &&
            weights_read(job->arena, file, &found, job->error)) {
            *weights = rename_all(model, &found);
            return !failed(job->error);
        }
    }
    if (hub_folder_read(&folder, "pytorch_model.bin.index.json", file))
        return fail(job->error,
                    "%s: shards of torch.save are not read; save the model again with "
                    "transformers' save_pretrained(), which writes safetensors",
                    file->name);
    if (hub_folder_read(&folder, "onnx/model.onnx", file))
        return fail(job->error, "%s has its weights only as ONNX; give %s as the model",
                    path_folder(job->arena, config), file->name);
    return fail(job->error, "%s has no %s, %s or %s; download its weights",
                path_folder(job->arena, config), weight_files[0], weight_files[1], weight_files[2]);
}

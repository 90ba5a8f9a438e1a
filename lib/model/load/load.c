/* Opens the models that load() names: from their files, or from a checkpoint's copy. */
#include "model/load/load.h"

#include "io/format.h"
#include "model/checkpoint.h"
#include "model/hub/hub.h"
#include "model/imported.h"
#include "model/load/mirror.h"
#include "model/properties.h"
#include "model/runs.h"
#include "nn/sparse/sparse.h"

#include <string.h>

enum { MAX_NESTING = 8 };
/* What opening a model costs its host's evaluation, which so bounds their number. */
enum { STEPS_PER_LOAD = 20000, CONFIG_BYTES_PER_STEP = 4 };

struct Part {
    const char *path; /* as it was typed */
    Model *model;
    Module *mirror;
    bool is_in_tree;       /* else a checkpoint lacks its weights, and it needs its file */
    Properties properties; /* of one that has a config */
    File bytes;            /* of bytecode, or of an ONNX model's outline */
};

/* The checkpoint's copy of the next part, unless an override has changed what that is. */
static const Document *find_copy(const Model *host, const char *path)
{
    const Document *copy = document_at(host->copies, host->parts.count, DOCUMENT_DICT);
    const Document *copied = document_get(copy, "path", DOCUMENT_STRING);
    return !host->root && copied && text_equal(copied->string, path) ? copy : NULL;
}

static bool pay_for_text(const Model *model, size_t size)
{
    return interpreter_spend(model->payer, (int64_t)size / CONFIG_BYTES_PER_STEP);
}

static bool open_bytes(Model *model, const Document *copy, Part *part)
{
    Job *job = model->job;
    const Document *outline = document_get(copy, "onnx", DOCUMENT_TENSOR);
    const Document *bytes = outline ? outline : document_get(copy, "bytecode", DOCUMENT_TENSOR);
    const Tensor *stored = bytes ? bytes->tensor : NULL;
    if (!stored || stored->dtype != DTYPE_UINT8 || stored->rank != 1 ||
        !tensor_is_contiguous(stored) ||
        !(outline || is_bytecode(&(File){part->path, stored->data, tensor_bytes(stored)})))
        return fail(job->error, "the checkpoint's copy of %s is damaged", part->path);
    Tensor aligned;
    if (!tensor_clone(job->arena, stored, DTYPE_UINT8, &aligned, job->error))
        return false;
    part->bytes = (File){part->path, aligned.data, tensor_bytes(&aligned)};
    return outline ? imported_open_outline(model, &part->bytes)
                   : model_read(model, &part->bytes, NULL, &(Overrides){0});
}

/* Its weights come later, with the host's. */
static bool open_copy(Model *model, const Document *copy, Part *part)
{
    Job *job = model->job;
    const Document *text = document_get(copy, "config", DOCUMENT_STRING);
    const Document *dict = document_get(copy, "properties", DOCUMENT_DICT);
    Properties properties = dict ? checkpoint_read_properties(job->arena, dict) : (Properties){0};
    if (dict && !properties_read_schema(model, &properties, part->path))
        return false;
    if (!text)
        return open_bytes(model, copy, part);
    model->copies = document_get(copy, "loaded", DOCUMENT_LIST);
    Config *config = config_parse(job->arena, part->path, text->string, job->error);
    if (config)
        config->fence = model->fence;
    return config && pay_for_text(model, strlen(text->string)) && model_build(model, config);
}

/* The file that a path, or the run folder there, stands for; NULL on error. */
static const char *resolve(const Model *model, const char *path)
{
    Job *job = model->job;
    path = fence_check(model->fence, path, job->error) ? runs_resolve(job->arena, path, job->error)
                                                       : NULL;
    bool is_near =
        path && (hub_is_cached(job->arena, path) || fence_check(model->fence, path, job->error));
    return is_near ? path : NULL;
}

/* The model comes with its host's fence. */
static bool open_file(Model *model, const char *path, const char *weights, Part *part)
{
    Job *job = model->job;
    File file;
    path = resolve(model, path);
    if (!path || (weights && !resolve(model, weights)) ||
        !file_read(job->arena, path, &file, job->error))
        return false;
    /* To a config that is trusted, a model file is like an include. A checkpoint is not. */
    bool is_text = format_of(&file) == FORMAT_TEXT && !hub_is_config(path);
    if (model->fence || !(is_text || job->trusts_models))
        model->fence = fence_new(job->arena, file.name, model->fence);
    if (!pay_for_text(model, is_text ? file.size : 0) ||
        !model_read(model, &file, weights, &(Overrides){0}))
        return false;
    if (model->graph)
        part->bytes = file;
    return language_initialize(job, model->in);
}

static Object load(Arguments *a)
{
    Model *host = a->context;
    Part part = {arg_string(a, "model")};
    const char *path = arg_path(a, "model");
    const char *weights = arg_given(a, "weights") ? arg_path(a, "weights") : NULL;
    const char *output = arg_given(a, "output") ? arg_string(a, "output") : NULL;
    if (!a->generator)
        return refuse(a, "this loads the model at every call; make it an attribute of the module");
    if (host->depth == MAX_NESTING)
        return refuse(a, "models load one another over %d deep; does %s load itself?", MAX_NESTING,
                      part.path);
    if (!interpreter_spend(a->in, STEPS_PER_LOAD))
        return NONE;

    Model *model = model_new(host->job, host);
    model->fence = host->fence;
    model->payer = a->in;
    const Document *copy = find_copy(host, part.path);
    int first_slot = host->store->slots.count;
    if (!(copy ? open_copy(model, copy, &part) : open_file(model, path, weights, &part))) {
        Place place = a->g->place;
        if (host->depth == 0)
            error_prefix(host->job->error, "%s:%d", place.file, place.line);
        return NONE;
    }
    mirror_rename_constants(host->store, first_slot);
    Module *mirror = mirror_new(a, host, model, output);
    part.model = model;
    if (!host->root)
        data_borrow(&host->data, &model->data.schema);
    if (model->data.is_learnt && model->root)
        part.properties = properties_of_model(model);
    part.mirror = mirror;
    if (!host->root)
        LIST_PUSH(a->arena, &host->parts, arena_copy(a->arena, &part, sizeof part));
    return object_module(mirror);
}

void load_register(Interpreter *in, Model *host)
{
    static const Native rows[] = {{"load(model, weights=None, output=None)", load}, {0}};
    interpreter_register(in, "builtins", rows, host);
    sparse_register_reader(in, &host->fence);
}

void load_settle(Model *host)
{
    LIST_EACH (each, &host->parts) {
        Part *part = *each;
        part->is_in_tree = part->mirror->path != NULL;
        /* Nothing would ever fill the weights of such an outline. */
        if (!part->is_in_tree && part->model->onnx && part->bytes.data)
            fail(host->job->error, "%s has a copy of %s, but not its weights", host->name,
                 part->path);
    }
}

void load_freeze(Model *host, const Slot *parameter)
{
    LIST_EACH (part, &host->parts) {
        imported_freeze((*part)->model, parameter);
        load_freeze((*part)->model, parameter);
    }
}

bool load_brings_weights(const Model *host)
{
    LIST_EACH (part, &host->parts)
        if ((*part)->model->has_weights || load_brings_weights((*part)->model))
            return true;
    return false;
}

bool load_has_weights_of(const Model *host, const Slot *slot)
{
    LIST_EACH (part, &host->parts) {
        const Model *model = (*part)->model;
        LIST_EACH (entry, &model->state)
            if (entry->slot == slot && (model->has_weights || load_has_weights_of(model, slot)))
                return true;
    }
    return false;
}

/* Only training needs it, so it is made on demand. With none, a checkpoint needs the file. */
static bool has_outline(Part *part)
{
    const Model *model = part->model;
    return part->bytes.data ||
           onnx_outline(model->job->arena, model->onnx, &part->bytes, &(Error){0});
}

static Document *describe_part(Arena *arena, Part *part)
{
    if (!part->is_in_tree || (part->model->onnx && !has_outline(part)))
        return document_new(arena, DOCUMENT_NONE);
    Document *copy = document_new(arena, DOCUMENT_DICT);
    document_put(arena, copy, "path", document_string(arena, part->path));
    if (part->bytes.data) {
        int64_t size = (int64_t)part->bytes.size;
        Tensor bytes = tensor_wrap(DTYPE_UINT8, 1, &size, (void *)part->bytes.data);
        document_put(arena, copy, part->model->onnx ? "onnx" : "bytecode",
                     document_tensor(arena, &bytes));
        return copy;
    }
    document_put(arena, copy, "config",
                 document_string(arena, config_text(arena, part->model->config)));
    if (part->properties.count)
        document_put(arena, copy, "properties",
                     checkpoint_describe_properties(arena, &part->properties));
    Document *loaded = load_describe(arena, part->model);
    if (loaded)
        document_put(arena, copy, "loaded", loaded);
    return copy;
}

Document *load_describe(Arena *arena, const Model *host)
{
    Document *copies = host->parts.count ? document_new(arena, DOCUMENT_LIST) : NULL;
    LIST_EACH (part, &host->parts)
        document_append(arena, copies, describe_part(arena, *part));
    return copies;
}

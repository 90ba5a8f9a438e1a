/* Tells a config from data, and finds the class of dataset that reads the data. */
#include "train/given.h"

#include "base/path.h"
#include "data/folder/folder.h"
#include "data/media/text.h"
#include "io/format.h"
#include "io/json/json_lines.h"
#include "model/imported.h"
#include "model/load/load.h"

enum { LARGEST_UNMARKED_CONFIG = 1 << 20 };

/* Tables and texts are text too, so a file must be named as a config or have a [data] section. */
static Config *find_config(Job *job, const File *file)
{
    if (path_has_extension(file->name, "ini"))
        return config_of_file(job->arena, file, job->error);
    Config *config = format_of(file) == FORMAT_TEXT && file->size <= LARGEST_UNMARKED_CONFIG
                         ? config_of_file(job->arena, file, &(Error){0})
                         : NULL;
    return config && config_section(config, "data") ? config : NULL;
}

static bool read_file(Job *job, Given *given)
{
    if (file_read(job->arena, given->path, &given->file, job->error))
        given->config = find_config(job, &given->file);
    return !failed(job->error);
}

bool given_read(Job *job, const char *path, Overrides *overrides, Given *given)
{
    bool is_folder = path_is_folder(path);
    bool is_pipe =
        text_equal(path, "-") || (path_exists(path) && !is_folder && !path_is_file(path));
    *given = (Given){path, is_folder, is_pipe};
    if (!is_folder && !is_pipe && read_file(job, given) && given->config)
        overrides_offer(overrides, given->config);
    return !failed(job->error);
}

/* How a medium's labelled samples are kept. */
typedef struct {
    const char *medium, *class_name;
    bool is_folder;
    const char *description;
} Keeping;

/* Whether it was made for lines of JSON, or could make nothing of one long text. */
static bool reads_lines(const Schema *schema)
{
    const TextState *state = schema->medium == &text_medium ? schema->state : NULL;
    return state && (state->keys.text || schema->task != TASK_GENERATE);
}

static const Keeping *find_keeping(const Medium *medium)
{
    static const Keeping keepings[] = {
        {"image", "ImageFolder", true, "a folder of images with a folder for each class"},
        {"audio", "AudioFolder", true, "a folder of sounds with a folder for each class"},
        {"table", "CSV", false, "a table with the target's column"},
        {"text", "Text", false, "a text"},
    };
    for (int i = 0; medium && i < COUNT_OF(keepings); i++)
        if (text_equal(keepings[i].medium, medium->name))
            return &keepings[i];
    return NULL;
}

bool given_read_pipe(Given *given, Model *model)
{
    const Keeping *keeping = find_keeping(data_schema(&model->data)->medium);
    return !given->is_pipe || (keeping && !keeping->is_folder) || read_file(model->job, given);
}

static FileFormat format_of_given(const Given *given)
{
    return given->file.name ? format_of(&given->file) : FORMAT_UNKNOWN;
}

static const char *quote(const Model *model, const char *path)
{
    return object_repr(model->in, object_string(path));
}

static const DatasetSpec *evaluate_spec(const Model *model, const char *class_name,
                                        const char *arguments)
{
    const char *text = text_format(model->job->arena, "%s(%s)", class_name, arguments);
    return object_as_dataset(model->in, interpreter_evaluate_text(model->in, "DATA", text), "DATA");
}

/* The model's own dataset, if it is of this class, has options that the other should share. */
static const DatasetSpec *spec_at(const Model *model, const char *class_name, const char *path)
{
    const DatasetSpec *plain = evaluate_spec(model, class_name, quote(model, path));
    const DatasetSpec *own = model->data.valid ? model->data.valid : model->data.train;
    if (!plain)
        return NULL;
    const DatasetSpec *like = own && own->open == plain->open ? own : plain;
    DatasetSpec *copy = arena_copy(model->job->arena, like, like->size);
    copy->path = path;
    /* The user names this path. Any others are the model's, and stay within its fence. */
    copy->named = (Words){0};
    LIST_EACH (other, &like->named)
        if (!text_equal(*other, like->path))
            LIST_PUSH(model->job->arena, &copy->named, *other);
    return copy;
}

static const DatasetSpec *find_masks(const Given *given, const Model *model)
{
    Arena *arena = model->job->arena;
    const char *images = path_join(arena, given->path, "images");
    const char *masks = path_join(arena, given->path, "masks");
    if (path_is_folder(images) && path_is_folder(masks))
        return evaluate_spec(
            model, "Segmentation",
            text_format(arena, "%s, %s", quote(model, images), quote(model, masks)));
    fail(model->job->error,
         "%s lacks the folders images and masks; make those, or give a config with "
         "valid = Segmentation(IMAGES, MASKS) in [data]",
         given->path);
    return NULL;
}

static const DatasetSpec *find_spec(const Given *given, Model *model)
{
    const Schema *schema = data_schema(&model->data);
    /* A model that was trained on arrays may read images all the same. */
    const Medium *medium = schema->medium ? schema->medium : medium_named("image");
    const Keeping *keeping = find_keeping(medium);
    FileFormat format = format_of_given(given);
    if (medium == &text_medium && !given->is_folder &&
        (reads_lines(schema) || (given->file.name && is_json_lines(&given->file))))
        return spec_at(model, "JSONL", given->path);
    if (given->is_folder && schema->task == TASK_SEGMENT)
        return find_masks(given, model);
    if (keeping && keeping->is_folder && given->is_folder && folder_share(given->path, medium) > 0)
        return spec_at(model, keeping->class_name, given->path);
    if (keeping && !keeping->is_folder && !given->is_folder &&
        (format == FORMAT_TEXT || format == FORMAT_UNKNOWN))
        return spec_at(model, keeping->class_name, given->path);
    if (medium == medium_named("image") && path_has_extension(given->path, "tar"))
        return spec_at(model, "WebDataset", given->path);
    bool has_own = keeping && schema->medium;
    fail(model->job->error,
         "%s is %s; give a config with a [data] section, %s%sor an .npz file of the inputs and "
         "'" TARGET "'",
         given->path, given->is_folder ? "a folder" : format_title(format),
         has_own ? keeping->description : "", has_own ? ", " : "");
    return NULL;
}

Dataset *given_open(const Given *given, Model *model)
{
    Job *job = model->job;
    if (format_of_given(given) == FORMAT_NPZ)
        return dataset_of_tensors(job->arena, &given->file, &model->inputs, job->error);
    const DatasetSpec *spec = find_spec(given, model);
    return spec ? data_open_other(&model->data, spec, &model->inputs) : NULL;
}

/* The config's data is read as the model reads it, as far as the model knows how. */
static void read_settings(Interpreter *in, Model *model, const Config *config,
                          DataSettings *settings)
{
    const Schema *own = data_schema(&model->data);
    settings->schema = *own;
    settings->is_learnt = model->data.is_learnt;
    data_settings(in, config, settings);
    if (own->classes.count)
        settings->schema.classes = own->classes;
    if (own->task != TASK_UNKNOWN)
        settings->schema.task = own->task;
    if (model->onnx ? imported_lacks_preprocessing(model)
                    : model->config && !config_section(model->config, "data"))
        model->data.transforms = settings->transforms;
}

Model *given_host(Model *model, const Config *config)
{
    Model *host = model_new(model->job, model);
    host->in = language_new(model->job, config, model->store);
    load_register(host->in, host); /* for the teacher, which sees this config's transforms */
    read_settings(host->in, model, config, &host->data);
    return host;
}

/* Reads [data]. */
#include "data/settings.h"

#include "base/path.h"
#include "data/facts.h"
#include "data/keys.h"
#include "data/transform_store.h"
#include "lang/setting.h"

enum { DEFAULT_BATCH_SIZE = 32 };

void data_register(Interpreter *in)
{
    datasets_register(in);
    transforms_register(in);
}

/* The dataset that would read a path, by its look; or NULL. */
static const char *class_for_path(const char *path)
{
    static const char *const classes[][2] = {{"npz", "Tensors"}, {"csv", "CSV"},
                                             {"tsv", "CSV"},     {"jsonl", "JSONL"},
                                             {"txt", "Text"},    {"tar", "WebDataset"}};
    for (int i = 0; i < COUNT_OF(classes); i++)
        if (path_has_extension(path, classes[i][0]))
            return classes[i][1];
    return path_is_folder(path) ? "ImageFolder" : NULL;
}

/* A bare path fails as an expression, for a cause that would not help. */
static Object dataset_setting(Interpreter *in, Arena *arena, const Section *section,
                              const char *key, Error *error)
{
    const Entry *entry = section_entry(section, key);
    if (!entry || failed(error))
        return NONE;
    Object value = setting(in, section, key);
    const char *path = failed(error)                 ? entry_text(arena, entry)
                       : value.kind == OBJECT_STRING ? value.string
                                                     : NULL;
    const char *folder = entry->value.folder ? entry->value.folder : ".";
    const char *class = path && *path ? class_for_path(path_join(arena, folder, path)) : NULL;
    if (class) {
        *error = (Error){0};
        fail_at(error, entry->place, "%s must be a dataset, not a path; write %s(\"%s\")", key,
                class, path);
    }
    return value;
}

static void read_valid(Interpreter *in, Object valid, DataSettings *settings)
{
    if (!object_is_number(valid)) {
        settings->valid = object_as_dataset(in, valid, "valid");
        return;
    }
    settings->valid_fraction = object_as_real(in, valid, "valid");
    if (!(settings->valid_fraction > 0 && settings->valid_fraction < 1))
        object_refuse(in, valid, "valid", "a dataset, or a fraction between 0 and 1");
    if (!settings->train)
        interpreter_fail(in, "valid is a fraction of train, which [data] lacks");
}

static Words read_classes(Interpreter *in, Arena *arena, const Section *section)
{
    Words classes = {0};
    Object names = setting(in, section, "classes");
    if (names.kind == OBJECT_NONE)
        return classes;
    Sequence items = object_as_items(in, names, "classes");
    LIST_EACH (item, &items)
        LIST_PUSH(arena, &classes,
                  item->kind == OBJECT_INT ? object_repr(in, *item)
                                           : object_as_string(in, *item, "a class name"));
    return classes;
}

/* Mixing follows all that is done to single samples, so a list must not promise otherwise. */
static void check_mixing(const Transforms *transforms, Error *error)
{
    const Transform *mixer = NULL;
    LIST_EACH (transform, transforms) {
        if ((*transform)->mixes)
            mixer = *transform;
        else if (mixer && !(*transform)->build)
            fail_at(error, mixer->place, "%s works on whole batches; put it after %s", mixer->name,
                    (*transform)->name);
    }
}

static void read_transforms(Interpreter *in, const Section *section, DataSettings *settings)
{
    Arena *arena = settings->arena;
    settings->transforms = settings->train_transforms =
        object_as_transforms(in, arena, setting(in, section, "transform"), "transform");
    const Transform *mixer = transforms_mixer(&settings->transforms);
    if (mixer)
        fail_at(settings->error, mixer->place,
                "%s mixes training samples; move it to train_transform", mixer->name);
    const char *saved = transforms_save(arena, &settings->transforms);
    Error fault = {0};
    if (saved && !transforms_check_text(saved, &fault))
        interpreter_fail(in, "%s", fault.message);
    Object given = setting(in, section, "train_transform");
    if (given.kind == OBJECT_NONE)
        return;
    settings->train_transforms = object_as_transforms(in, arena, given, "train_transform");
    check_mixing(&settings->train_transforms, settings->error);
    const char *wanted = transforms_graph_text(arena, &settings->transforms);
    if (!text_equal(transforms_graph_text(arena, &settings->train_transforms), wanted))
        interpreter_fail(in,
                         "Normalize is part of the model, so train_transform must have the same "
                         "as transform, which has %s",
                         transforms_touch_graph(&settings->transforms) ? wanted : "none");
}

/* What the config says comes before what a checkpoint knows, and that before what the data shows.
 */
static void start_schema(Interpreter *in, const Section *section, DataSettings *settings)
{
    Schema *schema = &settings->schema;
    Words classes = read_classes(in, settings->arena, section);
    TaskKind known = settings->is_learnt ? schema->task : TASK_UNKNOWN;
    schema->task = (TaskKind)setting_choice(in, section, "task", task_names, (int)known);
    schema->classes = classes.count ? classes : schema->classes;
    if (!settings->is_learnt && settings->train)
        schema->medium = settings->train->medium;
}

bool data_settings(Interpreter *in, const Config *config, DataSettings *settings)
{
    Arena *arena = settings->arena;
    Error *error = settings->error;
    const Section *section = config ? config_section(config, "data") : NULL;
    settings->in = in;
    settings->fence = config ? config->fence : NULL;
    facts_register(in, settings);
    if (config && !keys_check(config, error))
        return false;
    Batching *batching = &settings->batching;
    const Section *training = config ? config_section(config, "train") : NULL;
    const Entry *loss = section_entry(training, "loss");
    settings->loss = loss ? entry_text(arena, loss) : NULL;
    batching->seed = setting_int(in, training, "seed", 0, 0);
    settings->train =
        object_as_dataset(in, dataset_setting(in, arena, section, "train", error), "train");
    read_valid(in, dataset_setting(in, arena, section, "valid", error), settings);
    start_schema(in, section, settings);
    settings->stage = WHOLE_CLOSED;

    read_transforms(in, section, settings);
    batching->batch_size = setting_int(in, section, "batch_size", 1, DEFAULT_BATCH_SIZE);
    batching->shuffle = setting_bool(in, section, "shuffle", true);
    static const char *const samplers[] = {"balanced", NULL};
    batching->is_balanced = setting_choice(in, section, "sampler", samplers, -1) == 0;
    if (batching->is_balanced && !batching->shuffle)
        interpreter_fail(in, "a balanced sampler draws at random; remove it, or shuffle = False");
    batching->drop_last = setting_bool(in, section, "drop_last", false);
    return !failed(error);
}

/* Reads [data], and gives the language its datasets. */
#include "data/settings.h"

#include "base/path.h"
#include "data/keys.h"
#include "data/order.h"
#include "lang/setting.h"

enum { DEFAULT_BATCH_SIZE = 32 };

/* ---- Datasets ---- */

struct DatasetSpec {
    Dataset *(*open)(Arena *arena, const DatasetSpec *spec, const Inputs *inputs, Error *error);
    const char *path, *labels;
};

static const OpaqueClass dataset_class = {"a dataset such as Tensors(\"data.npz\")"};

static Object give_dataset(Arguments *a, DatasetSpec spec)
{
    return object_opaque(&dataset_class, arena_copy(a->arena, &spec, sizeof spec));
}

static Dataset *open_idx(Arena *arena, const DatasetSpec *spec, const Inputs *inputs, Error *error)
{
    return dataset_open_idx(arena, spec->path, spec->labels, error);
}

static Object idx(Arguments *a)
{
    const char *images = arg_path(a, "images");
    const char *labels = arg_given(a, "labels") ? arg_path(a, "labels") : NULL;
    return give_dataset(a, (DatasetSpec){open_idx, images, labels});
}

static Dataset *open_tensors(Arena *arena, const DatasetSpec *spec, const Inputs *inputs,
                             Error *error)
{
    File file;
    return file_read(arena, spec->path, &file, error)
               ? dataset_of_tensors(arena, &file, inputs, error)
               : NULL;
}

static Object tensors(Arguments *a)
{
    return give_dataset(a, (DatasetSpec){open_tensors, arg_path(a, "npz")});
}

static const Native datasets[] = {
    {"IDX(images, labels=None)", idx},
    {"Tensors(npz)", tensors},
    {0},
};

/* ---- What a model may know of its data ---- */

static Object class_names(Arguments *a)
{
    Object names = setting(a->in, config_section(a->context, "data"), "classes");
    if (names.kind == OBJECT_NONE)
        return refuse(a, "the data has no class names; add classes = [\"cat\", \"dog\"] to [data]");
    return names;
}

static const Native facts[] = {
    {"classes", class_names},
    {0},
};

void data_register(Interpreter *in, const Config *config)
{
    interpreter_register(in, "datasets", datasets, NULL);
    transforms_register(in);
    if (config)
        interpreter_register(in, "data", facts, (void *)config);
}

/* ---- The section ---- */

static const DatasetSpec *as_dataset(Interpreter *in, Object object, const char *what)
{
    return object.kind == OBJECT_NONE ? NULL : object_as_opaque(in, object, what, &dataset_class);
}

/* A bare file name would be taken for an expression, and fail as one. */
static Object dataset_setting(Interpreter *in, Arena *arena, const Section *section,
                              const char *key, Error *error)
{
    const Entry *entry = section_entry(section, key);
    const char *text = entry ? entry_text(arena, entry) : "";
    if (entry && path_has_extension(text, "npz"))
        fail_at(error, entry->place, "%s must be a dataset, not a file name; write Tensors(\"%s\")",
                key, text);
    return setting(in, section, key);
}

static void read_valid(Interpreter *in, Object valid, DataSettings *settings)
{
    if (!object_is_number(valid)) {
        settings->valid = as_dataset(in, valid, "valid");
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

bool data_settings(Interpreter *in, Arena *arena, const Config *config, DataSettings *settings,
                   Error *error)
{
    const Section *section = config ? config_section(config, "data") : NULL;
    *settings = (DataSettings){0};
    if (config && !keys_check(config, error))
        return false;
    settings->train = as_dataset(in, dataset_setting(in, arena, section, "train", error), "train");
    read_valid(in, dataset_setting(in, arena, section, "valid", error), settings);
    settings->transforms =
        object_as_transforms(in, arena, setting(in, section, "transform"), "transform");
    settings->classes = read_classes(in, arena, section);

    Batching *batching = &settings->batching;
    batching->batch_size = setting_int(in, section, "batch_size", 1, DEFAULT_BATCH_SIZE);
    batching->shuffle = setting_bool(in, section, "shuffle", true);
    batching->drop_last = setting_bool(in, section, "drop_last", false);
    batching->seed = setting_int(in, config ? config_section(config, "train") : NULL, "seed", 0, 0);
    return !failed(error);
}

static Dataset *open_dataset(Arena *arena, const DatasetSpec *spec, const Inputs *inputs,
                             Error *error)
{
    return spec && !failed(error) ? spec->open(arena, spec, inputs, error) : NULL;
}

bool data_open(Arena *arena, const DataSettings *settings, const Inputs *inputs, Dataset **train,
               Dataset **valid, Error *error)
{
    bool splits = settings->valid_fraction > 0;
    Dataset *whole = train || splits ? open_dataset(arena, settings->train, inputs, error) : NULL;
    if (train)
        *train = whole;
    *valid = splits ? NEW(arena, Dataset) : open_dataset(arena, settings->valid, inputs, error);
    if (splits && whole)
        order_split(arena, whole, settings->valid_fraction, settings->batching.seed, *valid, error);
    if (failed(error))
        *valid = NULL;
    return !failed(error);
}

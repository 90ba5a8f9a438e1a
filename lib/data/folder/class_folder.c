/* The dataset whose classes are folders, for any medium. */
#include "base/map.h"
#include "base/path.h"
#include "data/folder/folder.h"
#include "data/labels.h"
#include "data/names.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    Decoder base;
    const char *folder;
    const Medium *medium;
    const Schema *schema;
    Names files; /* from the folder on */
} ClassFolder;

typedef struct {
    const char *name;
    int64_t label; /* -1 if the schema has no such class */
    int64_t count;
} Subfolder;

/* What a walk gathers. */
typedef struct {
    Names *files;
    Spool *labels;
    LIST(Subfolder) subfolders;
    Map by_name;
    int64_t loose; /* files that lie in no class's folder */
    bool takes_loose;
} Census;

const char *class_folder_path(Arena *arena, const Dataset *dataset, int64_t row)
{
    const ClassFolder *set = (const ClassFolder *)dataset->decoder;
    return path_join(arena, set->folder, names_at(&set->files, row));
}

static void read_row(const Decoder *decoder, int64_t row, Sample *sample)
{
    const ClassFolder *set = (const ClassFolder *)decoder;
    File file;
    sample->name = path_join(sample->arena, set->folder, names_at(&set->files, row));
    if (file_read(sample->arena, sample->name, &file, sample->error))
        set->medium->decode(set->schema, &file, sample);
}

/* Only a model that classifies needs its files sorted into classes. */
static bool may_classify(const Schema *schema)
{
    return schema->task == TASK_CLASSIFY || schema->task == TASK_UNKNOWN;
}

/* Training from inside the folder leaves its runs there, which must not stop the next. */
static bool list_class_names(Arena *arena, const DatasetSpec *spec, Words *names, Error *error)
{
    Words all;
    bool done = folder_subfolders(arena, spec->path, &all, error);
    *names = (Words){0};
    LIST_EACH (name, &all)
        if (!text_equal(*name, "runs") ||
            folder_share(path_join(arena, spec->path, *name), spec->medium) > 0)
            LIST_PUSH(arena, names, *name);
    return done;
}

static Words names_in_utf8(Arena *arena, const Words *names)
{
    Words converted = {0};
    LIST_EACH (name, names)
        LIST_PUSH(arena, &converted, label_in_utf8(arena, *name));
    return converted;
}

static void list_subfolders(Arena *arena, Census *census, const Words *names, const Words *classes)
{
    ClassIndex index = class_index_new(arena, classes);
    LIST_EACH (name, names)
        LIST_PUSH(arena, &census->subfolders,
                  (Subfolder){*name, class_index_find(&index, label_in_utf8(arena, *name))});
    LIST_EACH (subfolder, &census->subfolders)
        map_put(&census->by_name, subfolder->name, subfolder);
}

/* A model that was trained on bare numbers cannot say which folder is which of its classes. */
static void number_subfolders(const Opening *opening, const char *folder, Census *census)
{
    bool all_numbers = true;
    LIST_EACH (subfolder, &census->subfolders)
        all_numbers &= label_is_number(subfolder->name) && subfolder->name[0] != '-';
    for (int i = 0; all_numbers && i < census->subfolders.count; i++)
        census->subfolders.items[i].label = strtoll(census->subfolders.items[i].name, NULL, 10);
    if (!all_numbers && opening->listener)
        opening->listener(
            text_format(opening->arena,
                        "the model has no class names, so the folders in %s are numbered "
                        "from 0 in sorted order; name them by their labels if that is wrong",
                        folder));
}

static bool visit(const Walk *walk, const char *path)
{
    Census *census = walk->context;
    const char *relative = walk_relative(walk, path);
    char name[NAME_MAX + 1];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(relative, "/"), relative);
    Subfolder *subfolder = map_get(&census->by_name, name);
    if (!subfolder) {
        census->loose++;
        return !census->takes_loose || names_add(census->files, relative, walk->error);
    }
    subfolder->count++;
    return names_add(census->files, relative, walk->error) &&
           spool_append(census->labels, &subfolder->label, sizeof(int64_t), walk->error);
}

/* ---- The usual slips ---- */

static bool check_not_split(Arena *arena, const char *folder, const Words *classes, Error *error)
{
    Splits splits = folder_splits(arena, folder);
    const char *held_out = splits.valid ? splits.valid : splits.test;
    LIST_EACH (class, classes)
        if (splits.train && text_equal(*class, splits.train))
            return true;
    if (!splits.train || !held_out)
        return true;
    return fail(error,
                "%s holds %s/ and %s/, which are parts of a dataset and not classes; give %s "
                "to train on, and %s to validate on",
                folder, splits.train, held_out, path_join(arena, folder, splits.train),
                path_join(arena, folder, held_out));
}

static bool check_classes(const Opening *opening, const Walk *walk, const Words *classes)
{
    const Census *census = walk->context;
    Arena *arena = opening->arena;
    bool names_classes = opening->learns && !opening->schema->classes.count;
    const char *own = path_name(path_absolute(arena, walk->folder));
    for (int i = 0; census->files->count == 0 && i < opening->schema->classes.count; i++)
        if (text_equal(opening->schema->classes.items[i], own))
            return fail(walk->error, "%s is the folder of one class; give the folder that holds it",
                        walk->folder);
    if (census->files->count == 0)
        return fail(
            walk->error,
            "%s has its files in no class folders; put each class's in a folder of its own, "
            "or set task = regress in [data] if the model needs no labels",
            walk->folder);
    LIST_EACH (subfolder, &census->subfolders) {
        if (subfolder->count && subfolder->label < 0)
            return label_fail_unknown(opening, path_join(arena, walk->folder, subfolder->name),
                                      subfolder->name);
        if (!subfolder->count && names_classes)
            return fail(walk->error, "the class folder %s holds no %s; add some, or move it away",
                        path_join(arena, walk->folder, subfolder->name), walk->medium->plural);
    }
    if (!names_classes || classes->count != 1 || !may_classify(opening->schema))
        return true;
    Words inner;
    const char *only = path_join(arena, walk->folder, census->subfolders.items[0].name);
    if (folder_subfolders(arena, only, &inner, walk->error) && inner.count > 1)
        return fail(walk->error, "%s has only one class, '%s'; give %s, which holds more",
                    walk->folder, classes->items[0], only);
    return fail(walk->error,
                "%s has only one class, '%s'; add a folder for each other class, or set "
                "task = regress in [data] if the model needs no labels",
                walk->folder, classes->items[0]);
}

static void tell_of_omissions(const Opening *opening, const Walk *walk)
{
    const Census *census = walk->context;
    if (opening->listener && walk->foreign)
        opening->listener(walk_notice(opening->arena, walk));
    if (opening->listener && census->loose && !census->takes_loose)
        opening->listener(text_format(
            opening->arena, "skipped %" PRId64 " file%s in %s that no class's folder holds",
            census->loose, census->loose == 1 ? "" : "s", walk->folder));
}

/* ---- Opening ---- */

static bool add_labels(const Opening *opening, Dataset *dataset, Spool *labels)
{
    File file;
    return spool_finish(labels, &file, opening->error) &&
           dataset_add(opening->arena, dataset,
                       (Column){TARGET, dataset->name,
                                tensor_wrap(DTYPE_INT64, 1, &dataset->count, (void *)file.data)},
                       opening->error);
}

Dataset *class_folder_open(const DatasetSpec *spec, const Opening *opening, bool skips_bad)
{
    Arena *arena = opening->arena;
    Error *error = opening->error;
    Schema *schema = opening->schema;
    Words names;
    if (!list_class_names(arena, spec, &names, error) ||
        !check_not_split(arena, spec->path, &schema->classes, error))
        return NULL;
    Words found = names_in_utf8(arena, &names);
    const Words *classes = schema->classes.count ? &schema->classes : &found;

    ClassFolder *set = NEW(arena, ClassFolder);
    *set = (ClassFolder){{read_row, .skips_bad = skips_bad},
                         spec->path,
                         spec->medium,
                         schema,
                         names_new(arena, spec->path)};
    Census census = {&set->files, spool_new(arena, spec->path), .by_name = {.arena = arena},
                     .takes_loose = names.count == 0 && !may_classify(schema)};
    list_subfolders(arena, &census, &names, classes);
    if (opening->follows_training && !schema->classes.count && may_classify(schema))
        number_subfolders(opening, spec->path, &census);
    Walk walk = {spec->path, spec->medium, error, visit, .context = &census};
    if (!folder_walk(&walk) || !(walk.found || walk_fail_empty(&walk)) ||
        !check_classes(opening, &walk, classes) || !names_finish(&set->files, error))
        return NULL;
    tell_of_omissions(opening, &walk);
    if (opening->learns)
        schema->classes = *classes;

    Dataset *dataset = NEW(arena, Dataset);
    *dataset = (Dataset){spec->path, set->files.count, .decoder = &set->base};
    return census.takes_loose || add_labels(opening, dataset, census.labels) ? dataset : NULL;
}

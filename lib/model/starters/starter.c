/* Picks the starter that suits some data. */
#include "model/starters/starter.h"

#include "base/path.h"
#include "io/format.h"
#include "starter_list.h"

#define X(name) extern const Starter name##_starter;
STARTERS(X)
#undef X

enum { UNBALANCED = 4 };

const char *starter_quote(const Start *start, const char *text)
{
    return object_repr(start->in, object_string(text));
}

const Dataset *starter_open(const Start *start, const char *call, Opening opening)
{
    const DatasetSpec *spec =
        object_as_dataset(start->in, interpreter_evaluate_text(start->in, "DATA", call), "DATA");
    return spec ? spec->open(spec, &opening) : NULL;
}

ClassSizes starter_class_sizes(Arena *arena, const Dataset *dataset, int classes)
{
    const Column *labels = dataset_column(dataset, TARGET);
    int64_t *counts = NEW_ARRAY(arena, int64_t, classes);
    for (int64_t row = 0; row < dataset->count; row++)
        counts[column_integer(labels, row)]++;
    ClassSizes sizes = {INT64_MAX, 0};
    for (int label = 0; label < classes; label++)
        sizes =
            (ClassSizes){min_i64(sizes.fewest, counts[label]), max_i64(sizes.most, counts[label])};
    return sizes;
}

void starter_write_sampler(ClassSizes sizes, Text *config)
{
    if (sizes.most > UNBALANCED * sizes.fewest)
        text_append(config, "sampler = balanced # draws rare classes as often as common ones\n");
}

static const Starter *choose(const Start *start)
{
#define X(name) &name##_starter,
    static const Starter *const starters[] = {STARTERS(X) NULL};
#undef X
    const Starter *best = NULL;
    double highest = 0;
    for (const Starter *const *starter = starters; *starter; starter++) {
        double likeness =
            start->hints && !(*starter)->takes_hints ? 0 : (*starter)->likeness(start);
        if (likeness > highest) {
            highest = likeness;
            best = *starter;
        }
    }
    return best;
}

const char *starter_config(Job *job, const char *path, const TableHints *hints)
{
    bool is_folder = path_is_folder(path);
    File file;
    if (!is_folder && !file_read(job->arena, path, &file, job->error))
        return NULL;
    if (!is_folder && !path_is_file(path)) {
        fail_usage(job->error, "a config must name its data, so save %s to a file first",
                   file.name);
        return NULL;
    }
    Start start = {job, language_new(job, NULL, store_new(job->arena)), path,
                   .file = is_folder ? NULL : &file, hints};
    /* Absolute, since nothing says where the config will be saved. */
    start.quoted = starter_quote(&start, path_absolute(job->arena, path));
    const Starter *starter = choose(&start);
    Text config = {.arena = job->arena};
    if (starter)
        return starter->write(&start, &config) ? text_string(&config) : NULL;
    if (hints)
        fail_usage(job->error, "%s, and %s is not a table",
                   hints->targets.count ? "--target names a column" : "--decimal is for tables",
                   path);
    else if (is_folder)
        fail(job->error,
             "%s holds no images or sounds; put each class's files in a folder of its own", path);
    else
        fail(job->error, "%s is %s; give a folder of images or sounds, a table or a text", path,
             file.size ? format_title(format_of(&file)) : "empty");
    return NULL;
}

/* Looks into run folders. */
#include "model/runs.h"

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

#include <ctype.h>
#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { LONGEST_HUB_WORD = 96 };

static const char *const models[] = {RUN_BEST, RUN_LAST, RUN_BYTECODE};

const char *const run_files[] = {RUN_METRICS,  RUN_LAST,   RUN_PREVIOUS, RUN_BEST,
                                 RUN_BYTECODE, RUN_CONFIG, RUN_PAGE,     NULL};

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

FileNames runs_list_events(Arena *arena, const char *folder)
{
    FileNames names = {0};
    DIR *listing = opendir(folder);
    for (struct dirent *entry; listing && (entry = readdir(listing));)
        if (text_starts_with(entry->d_name, RUN_EVENTS_PREFIX) &&
            text_ends_with(entry->d_name, RUN_EVENTS_SUFFIX))
            LIST_PUSH(arena, &names, text_copy(arena, entry->d_name));
    if (listing)
        closedir(listing);
    if (names.count)
        qsort(names.items, (size_t)names.count, sizeof *names.items, compare_names);
    return names;
}

bool runs_reserve_output(Arena *arena, const char *path, Error *error)
{
    const char *place = path_absolute(arena, path);
    if (path_exists(path) && text_position(path_name(place), run_files) >= 0 &&
        path_exists(path_join(arena, path_folder(arena, place), RUN_METRICS)))
        return fail_usage(
            error, "the output would replace %s, which belongs to a run; give another file", path);
    return output_reserve(path, error);
}

static size_t hub_word_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || (text[length] && strchr("-._", text[length])))
        length++;
    return length && length <= LONGEST_HUB_WORD && !strchr("-.", text[0]) ? length : 0;
}

bool is_hub_name(const char *text)
{
    size_t owner = hub_word_length(text);
    size_t name = owner && text[owner] == '/' ? hub_word_length(text + owner + 1) : 0;
    return name && !text[owner + 1 + name] && !strstr(text, "--") && !strstr(text, "..");
}

const char *runs_resolve(Arena *arena, const char *path, Error *error)
{
    File file;
    if (is_hub_name(path) && !text_starts_with(path, RUNS_FOLDER "/") &&
        !path_exists(path_folder(arena, path)) && !file_read(arena, path, &file, error)) {
        error_append(error, text_format(arena,
                                        "; if it is on the Hugging Face hub, give the folder "
                                        "that 'tch pull %s' prints",
                                        path));
        return NULL;
    }
    if (!path_is_folder(path))
        return path;
    for (int i = 0; i < COUNT_OF(models); i++) {
        const char *model = path_join(arena, path, models[i]);
        if (path_exists(model))
            return model;
    }
    const char *config = path_join(arena, path, HUB_CONFIG);
    if (path_exists(config))
        return config;
    fail(error,
         "%s is not a run folder: it has no " RUN_BEST ", " RUN_LAST " or " RUN_BYTECODE
         ", nor the " HUB_CONFIG " of a hub folder",
         path);
    return NULL;
}

/* In seconds since 1970; negative for a folder that holds no model. */
static double last_written(Arena *arena, const char *folder)
{
    double latest = -1;
    for (int i = 0; i < COUNT_OF(models); i++) {
        struct stat status;
        if (stat(path_join(arena, folder, models[i]), &status) != 0)
            continue;
        double written = (double)status.st_mtim.tv_sec + 1e-9 * (double)status.st_mtim.tv_nsec;
        latest = written > latest ? written : latest;
    }
    return latest;
}

const char *runs_newest(Arena *arena, Error *error)
{
    const char *newest = NULL;
    double latest = -1;
    DIR *listing = opendir(RUNS_FOLDER);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        const char *folder = path_join(arena, RUNS_FOLDER, entry->d_name);
        double written = entry->d_name[0] == '.' ? -1 : last_written(arena, folder);
        if (written > latest) {
            latest = written;
            newest = folder;
        }
    }
    if (listing)
        closedir(listing);
    if (!newest)
        fail_usage(error, "there is no run under " RUNS_FOLDER "/; name a model, or train one");
    return newest;
}

const char *runs_model_name(Arena *arena, const char *path)
{
    if (!path_is_folder(path))
        return path_stem(arena, path);
    const char *whole = path_absolute(arena, path), *parent = path_folder(arena, whole);
    const char *repository = path_name(path_folder(arena, parent));
    if (!text_equal(path_name(parent), "snapshots") || !text_starts_with(repository, "models--"))
        return path_name(whole);
    for (const char *dashes; (dashes = strstr(repository, "--"));)
        repository = dashes + strlen("--");
    return repository;
}

/* Looks into run folders. */
#include "model/runs.h"

#include "base/path.h"

#include <dirent.h>
#include <sys/stat.h>

static const char *const models[] = {RUN_BEST, RUN_LAST, RUN_BYTECODE};

const char *runs_resolve(Arena *arena, const char *path, Error *error)
{
    if (!path_is_folder(path))
        return path;
    for (int i = 0; i < COUNT_OF(models); i++) {
        const char *model = path_join(arena, path, models[i]);
        if (path_exists(model))
            return model;
    }
    fail(error, "%s is not a run folder: it has no " RUN_BEST ", " RUN_LAST " or " RUN_BYTECODE,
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

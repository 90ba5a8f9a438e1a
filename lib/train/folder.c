/* Claims run folders, and keeps their logs. */
#include "train/folder.h"

#include "base/path.h"
#include "base/text.h"
#include "model/runs.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

static const char *const run_files[] = {RUN_METRICS, RUN_LAST, RUN_BEST, RUN_BYTECODE, RUN_CONFIG};

const char *folder_file(const RunFolder *folder, Arena *arena, const char *name)
{
    return path_join(arena, folder->path, name);
}

/* The first of a run's files that is in the folder; else NULL. */
static const char *find_run(const RunFolder *folder)
{
    for (int i = 0; i < COUNT_OF(run_files); i++)
        if (path_exists(folder_file(folder, folder->arena, run_files[i])))
            return run_files[i];
    return NULL;
}

/* The config stays until it is replaced, since it may be the very one that is being run. */
static bool remove_run(RunFolder *folder, Error *error)
{
    for (int i = 0; i < COUNT_OF(run_files); i++) {
        const char *path = folder_file(folder, folder->arena, run_files[i]);
        if (text_equal(run_files[i], RUN_CONFIG))
            folder->had_config = path_exists(path);
        else if (unlink(path) != 0 && errno != ENOENT)
            return fail_errno(error, "cannot remove %s", path);
    }
    return true;
}

/* Creating the log is the claim: of two runs that start together, only one can. Gives false with
 * no error when the folder is taken. */
static bool try_claim(RunFolder *folder, const char *path, bool force, Error *error)
{
    folder->path = path;
    folder->made_folder = !path_exists(path);
    if (!path_make_folders(path, error) ||
        (force ? !remove_run(folder, error) : !!find_run(folder)))
        return false;
    folder->log = fopen(folder_file(folder, folder->arena, RUN_METRICS), "wxe");
    if (!folder->log && errno != EEXIST)
        fail_errno(error, "cannot write in the folder %s", path);
    return folder->log != NULL;
}

bool folder_claim(RunFolder *folder, Arena *arena, const char *path, const char *name, bool force,
                  const char *config, Error *error)
{
    *folder = (RunFolder){arena};
    if (path && !try_claim(folder, path, force, error)) {
        const char *found = find_run(folder);
        return fail(error,
                    "%s holds a run already (it has %s); give --force to replace it, or "
                    "another folder",
                    path, found ? found : RUN_METRICS);
    }
    for (int number = 1; !folder->log && !failed(error); number++) {
        const char *suffix = number == 1 ? "" : text_format(arena, "-%d", number);
        try_claim(folder, text_format(arena, RUNS_FOLDER "/%s%s", name, suffix), force, error);
    }
    return folder->log &&
           file_write(folder_file(folder, arena, RUN_CONFIG), config, strlen(config), error);
}

bool folder_log(RunFolder *folder, const char *line, Error *error)
{
    if (fprintf(folder->log, "%s\n", line) >= 0 && fflush(folder->log) == 0)
        return true;
    return fail_errno(error, "cannot write %s/" RUN_METRICS, folder->path);
}

void folder_release(RunFolder *folder)
{
    if (!folder->log)
        return;
    Arena *arena = folder->arena;
    bool is_empty = ftell(folder->log) == 0 && !path_exists(folder_file(folder, arena, RUN_LAST));
    fclose(folder->log);
    folder->log = NULL;
    if (!is_empty)
        return;
    unlink(folder_file(folder, arena, RUN_METRICS));
    if (!folder->had_config)
        unlink(folder_file(folder, arena, RUN_CONFIG));
    if (folder->made_folder)
        rmdir(folder->path);
}

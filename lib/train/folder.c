/* Claims run folders, replaces the runs in them, and keeps their logs. */
#include "train/folder.h"

#include "base/path.h"
#include "base/text.h"
#include "model/runs.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

const char *folder_file(const RunFolder *folder, Arena *arena, const char *name)
{
    return path_join(arena, folder->path, name);
}

static const char *own(const RunFolder *folder, const char *name)
{
    return folder_file(folder, folder->arena, name);
}

/* "", "-2", "-3", ... */
static const char *suffix(Arena *arena, int number)
{
    return number == 1 ? "" : text_format(arena, "-%d", number);
}

static const char *free_name(const RunFolder *folder, const char *stem, const char *extension)
{
    for (int number = 1;; number++) {
        const char *path = own(folder, text_format(folder->arena, "%s%s%s", stem,
                                                   suffix(folder->arena, number), extension));
        if (!path_exists(path))
            return path;
    }
}

/* ---- Claiming ---- */

/* Whether the folder is free for this run. The lock ends with the process, however that ends. A
 * file system that has no locks goes without. */
static bool check_vacant(RunFolder *folder, bool force, Error *refusal)
{
    if (flock(folder->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return fail(refusal, "another job is training in %s; wait for it, or give another folder",
                    folder->path);
    const char *const *found = run_files;
    while (*found && !path_exists(own(folder, *found)))
        found++;
    if (*found && text_equal(*found, RUN_CONFIG))
        return fail(refusal,
                    "%s is your own file, not a run's, and the run would overwrite it; rename it, "
                    "or give another folder",
                    own(folder, RUN_CONFIG));
    folder->is_pending = *found != NULL;
    return !*found || force ||
           fail(refusal,
                "%s holds a run already (it has %s); give --force to replace it, or another folder",
                folder->path, *found);
}

/* That the folder is taken goes to `refusal`, and any other fault to `error`. */
static bool try_claim(RunFolder *folder, const char *path, bool force, Error *refusal, Error *error)
{
    folder->path = path;
    folder->made_folder = !path_exists(path);
    if (!path_make_folders(path, error))
        return false;
    folder->lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->lock < 0)
        return fail_errno(error, "cannot open the folder %s", path);
    if (check_vacant(folder, force, refusal)) {
        folder->log = output_open(folder->arena, own(folder, RUN_METRICS), &(Error){0});
        if (folder->log)
            return true;
        fail_errno(error, "cannot write in the folder %s", path);
    }
    close(folder->lock);
    return false;
}

bool folder_claim(RunFolder *folder, Arena *arena, const char *path, const char *name, bool force,
                  Error *error)
{
    *folder = (RunFolder){arena};
    if (path)
        return try_claim(folder, path, force, error, error);
    for (int number = 1; !folder->log && !failed(error); number++)
        try_claim(folder, text_format(arena, RUNS_FOLDER "/%s%s", name, suffix(arena, number)),
                  force, force ? error : &(Error){0}, error);
    return folder->log;
}

/* ---- Starting ---- */

const char *folder_keep_weights(RunFolder *folder, const char *weights)
{
    for (const char *const *name = run_files; *name; name++) {
        if (path_same(weights, own(folder, *name))) {
            folder->weights = weights;
            folder->kept_weights = free_name(folder, "initial", ".pt");
        }
    }
    return folder->kept_weights;
}

static bool publish(RunFolder *folder, Error *error)
{
    return output_commit(folder->log, error) &&
           file_write(own(folder, RUN_CONFIG), folder->config, strlen(folder->config), error);
}

bool folder_begin(RunFolder *folder, const char *config, Error *error)
{
    folder->config = config;
    return folder->is_pending || publish(folder, error);
}

bool folder_take_over(RunFolder *folder, Error *error)
{
    if (!folder->is_pending)
        return true;
    const char *earlier = free_name(folder, "replaced", "");
    if ((folder->weights && !file_copy(folder->weights, folder->kept_weights, error)) ||
        !path_make_folders(earlier, error))
        return false;
    folder->earlier = earlier;
    for (const char *const *name = run_files; *name; name++)
        if (rename(own(folder, *name), path_join(folder->arena, earlier, *name)) != 0 &&
            errno != ENOENT)
            return fail_errno(error, "cannot move %s into %s", own(folder, *name), earlier);
    folder->is_pending = false;
    return publish(folder, error);
}

/* ---- Running and ending ---- */

bool folder_log(RunFolder *folder, const char *line, Error *error)
{
    if (fprintf(folder->log->stream, "%s\n", line) >= 0 && fflush(folder->log->stream) == 0)
        return true;
    return fail_errno(error, "cannot write %s", folder->log->path);
}

static void remove_run(Arena *arena, const char *path)
{
    for (const char *const *name = run_files; *name; name++)
        unlink(path_join(arena, path, *name));
}

void folder_release(RunFolder *folder, bool finished)
{
    if (!folder->log)
        return;
    if (finished && folder->earlier) {
        remove_run(folder->arena, folder->earlier);
        rmdir(folder->earlier);
    }
    if (!folder->is_pending && ftell(folder->log->stream) == 0 &&
        !path_exists(own(folder, RUN_LAST)) && !path_exists(own(folder, RUN_BEST))) {
        remove_run(folder->arena, folder->path);
        if (folder->made_folder)
            rmdir(folder->path);
    }
    close(folder->lock);
    folder->log = NULL;
}

/* The run folder, as training makes and fills it.
 *
 * A run that is being replaced stays as it is until the new one has a checkpoint to write. It then
 * moves into a subfolder, and is removed only when the new one has finished. */
#pragma once

#include "base/file.h"

typedef struct {
    Arena *arena;
    const char *path;
    const char *config; /* the text for config.ini */
    int lock;
    Output *log; /* NULL until the folder is claimed */
    bool made_folder;
    bool is_pending;                    /* the earlier run is still in place */
    const char *earlier;                /* the subfolder that it has moved to */
    const char *weights, *kept_weights; /* a file of the earlier run, and where its copy goes */
} RunFolder;

/* Locks `path`, or the first free one of runs/NAME, runs/NAME-2, ... when that is NULL. A folder
 * that holds a run is refused without `force`, and one that is in use always. */
bool folder_claim(RunFolder *folder, Arena *arena, const char *path, const char *name, bool force,
                  Error *error);
/* If `weights` is a file of the run being replaced, the place where a copy will be kept; else NULL.
 */
const char *folder_keep_weights(RunFolder *folder, const char *weights);
/* Starts the run with this config. */
bool folder_begin(RunFolder *folder, const char *config, Error *error);
/* Call it before writing a checkpoint: it moves an earlier run out of the way. */
bool folder_take_over(RunFolder *folder, Error *error);

const char *folder_file(const RunFolder *folder, Arena *arena, const char *name);
/* Adds a line to metrics.jsonl, where it can be read at once. */
bool folder_log(RunFolder *folder, const char *line, Error *error);

/* Lets go of the folder. A run that logged and saved nothing leaves nothing. */
void folder_release(RunFolder *folder, bool finished);

/* The run folder, as training makes and fills it. */
#pragma once

#include "base/file.h"

typedef struct {
    Arena *arena;
    const char *path;
    FILE *log;
    bool made_folder, had_config;
} RunFolder;

/* Claims `path`, or the first free one of runs/NAME, runs/NAME-2, ... when that is NULL, and writes
 * the config into it. A run that is there already is refused, or with `force` removed. */
bool folder_claim(RunFolder *folder, Arena *arena, const char *path, const char *name, bool force,
                  const char *config, Error *error);

const char *folder_file(const RunFolder *folder, Arena *arena, const char *name);
/* Adds a line to metrics.jsonl, where it can be read at once. */
bool folder_log(RunFolder *folder, const char *line, Error *error);

/* Lets go of the folder. A run that logged and saved nothing leaves nothing. */
void folder_release(RunFolder *folder);

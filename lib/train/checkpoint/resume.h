/* Finds the point from which the run in a folder goes on. */
#pragma once

#include "io/weights/document.h"
#include "model/job.h"
#include "train/folder.h"

typedef struct {
    const Document *checkpoint; /* NULL for a run that has saved none */
    const char *name;           /* of its file */
    const char *config;
    int64_t step;
} Saved;

typedef struct {
    Saved newest;
    int64_t best_step; /* of best.pt; 0 if that is missing or damaged */
    bool is_last_damaged;
} Resumption;

/* Verifies the checkpoints, and warns of each that is damaged. It is an error if all are. The
 * result lies in `arena`. */
bool resumption_find(Job *job, Arena *arena, const RunFolder *folder, Resumption *resumption);

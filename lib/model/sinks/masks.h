/* A segmentation's scores, and the PNG files of class indices that are made from them. */
#pragma once

#include "base/map.h"
#include "model/sinks/record.h"

/* One sample's. */
typedef struct {
    int64_t planes, height, width;
    const float *scores; /* [planes, height, width] */
    float bar;           /* above which a lone plane means the second of two classes */
    int32_t *winners;    /* [height, width] */
} ScoreMap;

/* From an output of that shape, or with no axis of planes. False if it holds a NaN. */
bool score_map_read(Arena *arena, const Tensor *output, bool is_normalized, ScoreMap *map);

typedef struct {
    Job *job;
    const char *folder;
    Map names; /* that have been given, in lower case; each with the last number put after it */
} Masks;

/* Makes the folder. */
bool masks_start(Masks *masks, Job *job, const char *folder, int64_t classes);
/* Refuses an input, file or folder, that could be overwritten by what is written to `folder`. */
bool masks_spare(const char *folder, const char *input, Error *error);
/* Writes a record's mask, at its source's size if it has one, and gives the record the file's name,
 * which is in `arena`. No name is given twice. */
bool masks_write(Masks *masks, Arena *arena, const ScoreMap *map, Record *record);

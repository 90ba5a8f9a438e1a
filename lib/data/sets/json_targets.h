/* Targets that come as JSON values, one a sample: a name, a number, or a list of either. */
#pragma once

#include "data/labels.h"

/* Start it with json_targets_new. */
typedef struct {
    const Opening *opening;
    const char *key; /* for messages */
    int64_t count;
    /* As the first sample has it. */
    bool is_list, has_names;
    int64_t width; /* of a list of numbers */

    Labels names;
    Spool *numbers; /* doubles: the numbers, or else how many names each sample has */
    bool has_fractions;
} JsonTargets;

JsonTargets json_targets_new(const Opening *opening, const char *key);
/* `place` is for messages. */
bool json_targets_add(JsonTargets *targets, const json_t *value, const char *place);
/* Adds the target. A name becomes a label, and a list of names a flag for each class. Numbers are
 * int64 if all are written as integers, and else float32. */
bool json_targets_finish(JsonTargets *targets, Dataset *dataset);

/* For the starters of folders: the training and validation parts that a folder has. */
#pragma once

#include "data/dataset.h"
#include "model/starters/starter.h"

typedef struct {
    const char *train;      /* an expression of `root` for its folder */
    const char *valid;      /* likewise, or NULL if there is none with labels */
    const Dataset *dataset; /* the training set */
    Schema schema;          /* as learnt from that */
} Parts;

/* Opens them as datasets of the class `class_name`, whose files are of `medium`. */
bool parts_open(const Start *start, const char *class_name, const Medium *medium, Parts *parts);

/* The [data] section of a config. Evaluating it opens no file: datasets are opened on request. */
#pragma once

#include "data/loader.h"
#include "data/transform.h"

typedef LIST(const char *) Words;

/* Adds the datasets, the transforms and `data.classes` to an interpreter of `config`. */
void data_register(Interpreter *in, const Config *config);

/* What `IDX(...)` evaluates to. */
typedef struct DatasetSpec DatasetSpec;

typedef struct {
    const DatasetSpec *train, *valid; /* either may be NULL */
    double valid_fraction;            /* of `train`, in place of `valid`; else 0 */
    Transforms transforms;
    Words classes;
    Batching batching; /* its seed is [train]'s */
} DataSettings;

/* Gives the defaults where `config` is NULL or has no [data]. `error` is the interpreter's. */
bool data_settings(Interpreter *in, Arena *arena, const Config *config, DataSettings *settings,
                   Error *error);

/* Opens the sets that are asked for; `train` may be NULL. A set that the settings lack is NULL. */
bool data_open(Arena *arena, const DataSettings *settings, const Inputs *inputs, Dataset **train,
               Dataset **valid, Error *error);

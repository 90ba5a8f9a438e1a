/* Editions: the served model as one reading of its files found it. */
#pragma once

#include "model/predict/predict.h"

typedef struct {
    const char *name; /* that clients know it by */
    const char *path, *weights;
    Overrides overrides;
    Words picks;
    const char *decimal; /* may be NULL */
} ModelSource;

/* Any thread may read it. Only the one that opened it may run it or close it. */
typedef struct {
    Job job; /* its own; the arena holds all of it */
    Error error;
    const ModelSource *source;
    Model *model;
    Bundle bundle;
    Program *program;
    Context *context; /* its own, so that its plans and their memory end with it */
    bool is_batched;  /* the rows of different requests may be run together */
} Edition;

/* It takes the device and the number of threads from the job. A failure is left in `error`, not in
 * the job. */
Edition *edition_open(const Job *job, const ModelSource *source, Error *error);
void edition_close(Edition *edition);
/* As a Runner does. */
bool edition_run(const Edition *edition, const Tensor *inputs, int64_t first_sample,
                 Tensor *outputs, Error *error);

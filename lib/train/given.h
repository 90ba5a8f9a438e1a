/* The DATA of `tch eval` and `tch quantize`: what it is, and how to open it through a model's
 * schema. */
#pragma once

#include "model/model.h"

typedef struct {
    const char *path;
    bool is_folder, is_pipe;
    File file;      /* it has no name until it is read */
    Config *config; /* if it is one */
} Given;

/* Reads a regular file. A config is offered the overrides. */
bool given_read(Job *job, const char *path, Overrides *overrides, Given *given);
/* A pipe can be read only once, so a model of tables or texts leaves it to its dataset. */
bool given_read_pipe(Given *given, Model *model);
/* For one that is no config: arrays, or a folder or file of the model's medium. NULL on error. */
Dataset *given_open(const Given *given, Model *model);
/* For one that is: a blank model with the config's interpreter and [data]. */
Model *given_host(Model *model, const Config *config);

/* Starters: the first config for some data, as `tch init` prints it. The build finds each
 * `const Starter NAME_starter` under lib/model/starters/. */
#pragma once

#include "base/file.h"
#include "base/text.h"
#include "data/spec.h"
#include "model/language.h"

/* What the command line says of a table. */
typedef struct {
    Words targets;
    const char *decimal; /* or NULL */
} TableHints;

typedef struct {
    Job *job;
    Interpreter *in;         /* to try out and to spell what the config will say */
    const char *path;        /* of the data */
    const char *quoted;      /* the same, as a string for the config */
    const File *file;        /* its contents; NULL for a folder */
    const TableHints *hints; /* NULL if there are none */
} Start;

typedef struct {
    /* How much of the data looks like its kind, from 0 to 1. The highest wins. It reports nothing.
     */
    double (*likeness)(const Start *start);
    /* A commented config that trains well as it stands. */
    bool (*write)(const Start *start, Text *config);
    bool takes_hints;
} Starter;

/* A string, as the config will have it. */
const char *starter_quote(const Start *start, const char *text);
/* Opens the dataset that the expression `call` gives, as training will. NULL on error. */
const Dataset *starter_open(const Start *start, const char *call, Opening opening);

/* The samples in the smallest and the largest class of a dataset that has one label each. */
typedef struct {
    int64_t fewest, most;
} ClassSizes;

ClassSizes starter_class_sizes(Arena *arena, const Dataset *dataset, int classes);
/* The line of [data] that balances the classes, if they need it. */
void starter_write_sampler(ClassSizes sizes, Text *config);

/* NULL on error. */
const char *starter_config(Job *job, const char *path, const TableHints *hints);

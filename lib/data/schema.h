/* A schema: what a model knows of its data. It is learnt from the training set, and travels with
 * the model, so that inference reads a sample exactly as training did. */
#pragma once

#include "base/file.h"
#include "base/text.h"

#include <jansson.h>

typedef enum {
    TASK_CLASSIFY,
    TASK_MULTILABEL,
    TASK_SEGMENT,
    TASK_REGRESS,
    TASK_GENERATE,
    TASK_UNKNOWN,
} TaskKind;

/* Indexed by TaskKind, and ended by NULL in the place of TASK_UNKNOWN. */
extern const char *const task_names[TASK_UNKNOWN + 1];

typedef struct Medium Medium;
typedef struct Sample Sample;

typedef struct {
    const Medium *medium; /* NULL for plain arrays */
    const void *state;    /* the medium's own, such as a table's statistics; may be NULL */
    TaskKind task;
    Words classes; /* may be empty, whatever the task */

    /* The rest follows from the state. Each is 0 or empty where it has no meaning. */
    int64_t features;         /* data.features */
    LIST(int64_t) categories; /* data.categories */
    int64_t vocab;            /* data.vocab */
    /* One for each target of a regression. The model learns (target - mean) / deviation. */
    LIST(double) target_means, target_deviations;
} Schema;

/* A kind of raw data. The build finds each `const Medium NAME_medium` under lib/data/. */
struct Medium {
    const char *name; /* "image" */
    /* These two carry the state, and are NULL if there is none. `load` trusts nothing. */
    json_t *(*save)(const Schema *schema);
    bool (*load)(Arena *arena, const json_t *saved, Schema *schema, Error *error);

    /* The rest is for a medium whose samples are files. Any thread may call the functions. */
    const char *plural;            /* for messages: "PNG, JPEG or WebP images" */
    const char *const *extensions; /* ended by NULL */
    const char *const *foreign;    /* likewise, those of formats that it cannot read; may be NULL */
    bool (*recognizes)(const File *file);
    /* The file must last as long as the sample. A fault goes to the sample's error. */
    void (*decode)(const Schema *schema, const File *file, Sample *sample);
};

/* The name of one of a model's `classes` classes, or else its number. Two classes may have only the
 * second's name. */
const char *schema_class_name(Arena *arena, const Schema *schema, int64_t classes, int64_t index);

/* NULL when there is none of that name. */
const Medium *medium_named(const char *name);

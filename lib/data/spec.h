/* What a dataset's class gives to the language. The build finds each `const Native NAME_datasets[]`
 * under lib/data/sets/. Evaluating one opens no file. */
#pragma once

#include "base/pool.h"
#include "data/dataset.h"
#include "tensor/device.h"

typedef struct {
    Arena *arena; /* lasts as long as the dataset must */
    Error *error;
    Listener *listener;
    Pool *pool;
    const Inputs *inputs; /* only their names and dtypes: their sizes may depend on the data */
    /* With `learns`, the dataset fills this in from its training rows, keeping the task and classes
     * if the config gave them. Otherwise it must fit itself to it: its labels go by those classes.
     */
    Schema *schema;
    bool learns;
    double valid_fraction; /* of the rows, that will be held out; or 0 */
    int64_t seed;
    const char *loss;      /* as the config spells it, for a hint of the task; may be NULL */
    bool follows_training; /* another set has given the labels their meaning */
    bool wants_no_target;  /* so a dataset may leave it unread */
    const Schema *lent;    /* see data_borrow; may be NULL */
} Opening;

typedef struct DatasetSpec DatasetSpec;

/* It begins the struct that holds a class's own arguments. */
struct DatasetSpec {
    Dataset *(*open)(const DatasetSpec *spec, const Opening *opening);
    const Medium *medium; /* NULL for plain arrays */
    /* The file or folder. `tch eval` copies the spec, `size` bytes, to open another in its place.
     */
    const char *path;
    size_t size;
    bool teaches; /* opening it adds to the schema */
    Words named;  /* every path among its arguments; dataset_object fills this in */
};

/* For a row's callback. It keeps a copy of all `size` bytes. */
Object dataset_object(Arguments *a, const DatasetSpec *spec);
/* NULL for None. */
const DatasetSpec *object_as_dataset(Interpreter *in, Object object, const char *what);
void datasets_register(Interpreter *in);

/* The arrays of an .npz file that feed these inputs, and its target if it has one. */
Dataset *dataset_of_tensors(Arena *arena, const File *file, const Inputs *inputs, Error *error);

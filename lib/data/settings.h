/* The [data] section of a config. Evaluating it opens no file: a dataset is opened on request, or
 * when the model asks for something that only the data can tell, such as `data.classes`. */
#pragma once

#include "data/loader/loader.h"
#include "data/spec.h"

/* Adds the datasets and the transforms to an interpreter. */
void data_register(Interpreter *in);

/* The first four are for the caller to fill in, and the schema too if it is known already. */
typedef struct {
    Arena *arena;
    Error *error; /* the interpreter's */
    Listener *listener;
    Pool *pool;
    Schema schema;
    bool is_learnt;       /* the schema is whole */
    bool wants_no_target; /* as an Opening's */

    Interpreter *in;
    const Fence *fence;               /* the config's */
    const DatasetSpec *train, *valid; /* either may be NULL */
    double valid_fraction;            /* of `train`, in place of `valid`; else 0 */
    Transforms transforms, train_transforms;
    const char *loss;  /* the text of [train]'s; may be NULL */
    Batching batching; /* its seed is [train]'s */

    enum { WHOLE_UNNAMED, WHOLE_CLOSED, WHOLE_OPEN } stage;
    Dataset *whole;     /* `train`, before it is split */
    bool has_taught;    /* opening that made the schema */
    const Schema *lent; /* may be NULL */
} DataSettings;

/* Reads the section, or gives the defaults where `config` is NULL or has none. The settings must
 * then stay where they are, since the interpreter's `data` points to them. */
bool data_settings(Interpreter *in, const Config *config, DataSettings *settings);

/* The schema, which is first learnt from the training set if it must be. */
const Schema *data_schema(DataSettings *settings);

/* Offers the schema of a model that this one loads. The first that has a tokenizer lends it to a
 * dataset that names none, which is read again if it has been opened already. */
void data_borrow(DataSettings *settings, const Schema *schema);

/* Opens the sets that are asked for; `train` may be NULL. A set that the settings lack is NULL. */
bool data_open(DataSettings *settings, const Inputs *inputs, Dataset **train, Dataset **valid);
/* Opens some other set as a validation set would be opened; NULL on error. */
Dataset *data_open_other(DataSettings *settings, const DatasetSpec *spec, const Inputs *inputs);

/* Runs a model on arrays, images, sounds, tables and texts. */
#pragma once

#include "model/sinks/sink.h"

/* Runs a model's graph for a predictor that has no program of its own, as program_run does.
 * `first_sample` keys the random numbers. */
typedef struct Runner Runner;

struct Runner {
    bool (*run)(Runner *runner, const Tensor *inputs, int64_t first_sample, Tensor *outputs,
                Error *error);
};

typedef struct {
    /* Each is a file of samples, a folder of them, an .npy or .npz file, NAME=FILE.npy, or "-".
     * With none, standard input is read. */
    Words operands;
    int64_t batch_size;   /* 0 leaves the choice to the predictor */
    Words keep;           /* the columns of a table that stand for a row */
    const Column *arrays; /* the operands, once they have been read and kept */
    /* If not NULL, it is all the input. It is read as standard input is, but never as paths. */
    const File *contents;
    Runner *runner; /* may be NULL */
} Request;

/* The number of rows; -1 for a scalar. */
static inline Dim first_dim(const Type *type)
{
    return type->shape.rank ? type->shape.dims[0] : dim_of(-1);
}

/* Adds COLUMN,... to those that the request keeps. */
bool predict_keep_columns(Arena *arena, Request *request, const char *list, Error *error);

/* Leaves in the request the one set of arrays that its operands name. `refusal` is the error if
 * they name anything else. */
bool predict_read_arrays(const Model *model, Request *request, const char *refusal);
/* Reads the one set of arrays that an unsettled model is to run on, and settles it. */
bool predict_settle(Model *model, Request *request);

/* Predicts for each operand in turn, and finishes the sink, which only rank 0 of a team has. A bad
 * sample is told to the job as a problem, and the rest still run.
 *
 * In ONNX a free size may be 0, or a 1 that is broadcast; in a graph it may not. So if an ONNX
 * model fails on its only arrays before the sink has anything, they are left in the request, to
 * settle it on. */
bool predict(const Model *model, const Graph *graph, Request *request, Sink *sink);

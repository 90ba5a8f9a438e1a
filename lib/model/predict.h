/* Runs a model on arrays and images. */
#pragma once

#include "model/sink.h"

typedef struct {
    const Model *model;
    const Graph *graph;
    Program *program;
    Sink *sink;
    int64_t batch_size; /* 0 leaves the choice to the predictor */
    bool one_input;     /* the first arrays are all that will come */
    Tensor *outputs;
    int64_t rows_done;    /* of arrays */
    int64_t samples_done; /* of any kind; it keys the random numbers */
} Predictor;

/* Predicts for each operand in turn, and finishes the sink. An operand is an image, a folder of
 * images, an .npy or .npz file, NAME=FILE.npy, or "-"; with none it reads standard input. A bad
 * sample is told to the job as a problem, and the rest still run. */
bool predict(const Model *model, const Graph *graph, const Words *operands, int64_t batch_size,
             Sink *sink);

/* ---- The parts of predict ---- */

/* The number of rows; -1 for a scalar. */
static inline Dim first_dim(const Type *type)
{
    return type->shape.rank ? type->shape.dims[0] : dim_of(-1);
}

/* Whether each output has a row for each row of the first input, whatever their number. */
bool predictor_keeps_rows(const Predictor *predictor);
/* How many samples of `width` elements to run at a time. */
int64_t predictor_batch_size(const Predictor *predictor, int64_t width);
/* Tells the job and the sink of one bad sample; `sample` says which it is. */
bool predictor_reject(Predictor *predictor, Predictions sample, const char *problem);

/* Samples that lie ready to be run, some at a time. */
typedef struct Samples Samples;

struct Samples {
    /* The model's inputs for `count` of them. */
    const Tensor *(*load)(Samples *samples, int64_t first, int64_t count);
    const char *const *paths; /* of each image; NULL for the rows of arrays */
    const char *file;         /* of the arrays */
    int64_t total;            /* as in Predictions */
    bool are_separate;        /* each can be run alone */
};

/* Runs some samples and gives the sink their predictions. A batch that the model refuses, as for an
 * index out of range, is halved until the samples at fault stand alone; those are rejected. Lack of
 * memory is no sample's fault, and ends the job. */
bool predictor_run(Predictor *predictor, Samples *samples, int64_t first, int64_t count);

/* Runs arrays: a column for each of the model's inputs, in order. */
bool predict_arrays(Predictor *predictor, Arena *arena, const Column *columns);

/* Images that wait to be run together. */
typedef struct ImageQueue ImageQueue;

/* NULL for a model that does not take one image a sample. */
ImageQueue *images_new(Predictor *predictor);
/* Adds an image, which may run the queue. The queue takes `arena` over; `file` lives in it, and is
 * NULL if it has not been read. */
bool images_add(ImageQueue *queue, const char *path, Arena *arena, const File *file);
/* Runs what is waiting. */
bool images_flush(ImageQueue *queue);

/* Runs a model on arrays, images, sounds, tables and texts. */
#pragma once

#include "model/predict/lines.h"
#include "model/predict/relay.h"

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

/* ---- The parts of predict ---- */

typedef struct {
    const Model *model;
    const Graph *graph;
    Sink *sink;
    const Request *request;
    bool one_input;   /* the first arrays are all that will come */
    bool one_batch;   /* the first batch is all that will come */
    Program *program; /* made for the first batch */
    Tensor *outputs;
    int64_t rows_done;    /* of samples that have no path */
    int64_t samples_done; /* of any kind; it keys the random numbers */
    Relay *relay;         /* NULL but in a team */
    bool is_in_turn;
} Predictor;

/* The number of rows; -1 for a scalar. */
static inline Dim first_dim(const Type *type)
{
    return type->shape.rank ? type->shape.dims[0] : dim_of(-1);
}

/* Whether each output has a row for each row of the first input, whatever their number. */
bool predictor_keeps_rows(const Predictor *predictor);
/* Whether it can also take any number of rows, or else one at a time. */
bool predictor_takes_samples(const Predictor *predictor);
/* How many samples of `width` elements to run at a time. */
int64_t predictor_batch_size(const Predictor *predictor, int64_t width);
/* Gives the sink some predictions, and tells the job of any problem. The context is the predictor.
 */
bool predictor_hand_over(void *context, Predictions predictions);
/* Has `work` deal with the next `count` samples; in a team, only if they fall to this rank. */
bool predictor_take_turn(Predictor *predictor, int64_t count, bool (*work)(void *), void *context);
/* Tells the job and the sink of one bad sample. `source` may be NULL. */
bool predictor_reject(Predictor *predictor, const Origin *source, const char *problem);

/* Samples that lie ready to be run, some at a time. */
typedef struct Samples Samples;

struct Samples {
    /* The model's inputs for `count` of them. */
    const Tensor *(*load)(Samples *samples, int64_t first, int64_t count);
    const Origin *sources; /* may be NULL */
    const char *file;      /* that holds those which have no path */
    int64_t total;         /* as in Predictions */
    bool are_separate;     /* each can be run alone */
    /* May be NULL. In place of `load` and one run of the graph, it fills the predictor's outputs
     * in its own way. */
    bool (*run)(Samples *samples, int64_t first, int64_t count, Error *fault);
};

/* For such a `run`: runs the graph once, into the predictor's outputs. */
bool predictor_run_graph(Predictor *predictor, const Tensor *inputs, Error *fault);

/* Runs some samples and gives the sink their predictions. A batch that the model refuses, as for an
 * index out of range, is halved until the samples at fault stand alone; those are rejected. Lack of
 * memory is no sample's fault, and ends the job. */
bool predictor_run(Predictor *predictor, Samples *samples, int64_t first, int64_t count);

/* Runs arrays: a column for each of the model's inputs, in order. */
bool predict_arrays(Predictor *predictor, Arena *arena, const Column *columns);

/* Takes in raw data of one kind, and runs it whenever a batch is full. */
typedef struct Intake Intake;

struct Intake {
    const Medium *medium; /* for finding its files in a folder */
    /* It takes `arena` over. `file` lives in that, and is NULL if it has not been read. */
    bool (*add_file)(Intake *intake, const char *path, Arena *arena, const File *file);
    /* Text from a stream. What has arrived is run before each wait for more. */
    bool (*add_stream)(Intake *intake, const Stream *stream);
    /* Runs what is waiting. May be NULL, if nothing is left waiting by the others. */
    bool (*flush)(Intake *intake);
};

/* For a model that takes samples. Each gives NULL if the model is not of its kind. */
Intake *intake_of_files(Predictor *predictor);
Intake *intake_of_tables(Predictor *predictor);
Intake *intake_of_texts(Predictor *predictor);

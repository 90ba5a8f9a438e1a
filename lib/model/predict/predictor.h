/* The insides of predict: the predictor, which runs batches, and the intakes that feed it. */
#pragma once

#include "model/predict/lines.h"
#include "model/predict/predict.h"
#include "model/predict/relay.h"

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

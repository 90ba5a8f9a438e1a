/* Objectives: a model, its loss and a dataset's columns, put together in one graph. */
#pragma once

#include "model/model.h"

/* The `loss` of a config. */
typedef struct {
    Interpreter *in; /* the config's, which need not be the model's */
    Object callee;   /* None leaves the choice to the data */
    bool is_body;    /* it takes its arguments by name */
    Place place;
    const Transforms *transforms; /* that the inputs go through before it sees them */
} Loss;

/* `config` may be NULL. Errors go to the interpreter. */
Loss loss_read(Interpreter *in, const Config *config, const Transforms *transforms);

typedef struct {
    /* Its outputs are the loss's terms, as float32 scalars; the first, "loss", is minimised. */
    Graph *graph;
    Value *loss;     /* the first term in its own dtype */
    Feed *feeds;     /* one for each input: the model's, and then the target if the loss uses one */
    Value *scores;   /* the model's output with the classes last, if the target is their labels */
    Value *logits;   /* or else the model's output, if it is one logit for each sample's label */
    int64_t ignored; /* the label that counts for nothing */
} Objective;

/* Checks the data against the model, labels included. */
bool objective_build(Model *model, const Loss *loss, const Dataset *dataset, Mode mode,
                     Objective *objective);

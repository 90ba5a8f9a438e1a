/* Summaries of models, weights and arrays, for `tch inspect`. */
#pragma once

#include "model/model.h"

/* One call of a module. Its figures include those of the calls inside it. */
typedef struct {
    const char *name, *class_name;
    int depth;          /* 0 for the model's own layers */
    const Type *output; /* of its first tensor; NULL if it gives none */
    int64_t parameters;
    double flops;
    int first_node, end_node; /* it made the graph's nodes from the one, and before the other */
} LayerSummary;

typedef struct {
    const char *kind;     /* such as "checkpoint" or "image"; tch-inspect(1) lists them */
    NamedTensors tensors; /* a model's state_dict; only their types may be used */

    /* The rest is for a model. */
    const Model *model;
    const Graph *graph;
    const char *obstacle; /* why an ONNX model has no graph, but only what its file declares */
    LIST(OnnxOutput) outputs;
    Bindings sizes; /* what the free dimensions are taken to be, to count FLOPs */
    bool has_flops; /* false when no sizes suit the model; the counts are then NaN */
    LIST(LayerSummary) layers;
    int64_t parameters;
    double flops;
} Summary;

/* Computes no weights. `weights` may be NULL. */
bool summarize(Job *job, const char *path, const char *weights, Overrides *overrides,
               Summary *summary);
/* The same for a model that is open. */
bool summarize_model(Model *model, Summary *summary);

/* "with batch = 1, time = 8": the sizes at which FLOPs were counted; or "". */
const char *summary_sizes(Arena *arena, const Summary *summary);

/* One JSON object, with no newline; tch-inspect(1) lists its keys. */
const char *summary_json(Arena *arena, const Summary *summary);

/* For a summary that has a graph: a whole page, or a part of one that html_begin has opened. */
const char *summary_html(Arena *arena, const Summary *summary);
void summary_show(Text *page, const Summary *summary);

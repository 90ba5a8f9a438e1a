/* Turns a model's layers into bytes for good. Ranges may be set between the two steps. */
#pragma once

#include "io/bytecode/bytecode.h"
#include "model/job.h"
#include "model/patterns.h"
#include "passes/quantize.h"

typedef struct {
    Job *job;
    const Bundle *source;
    const Graph *graph; /* the source's, with each batch norm folded into its convolution */
    Layers layers;
    double *weight_errors; /* of each layer: the size of the change, over that of the weight */
} Quantization;

/* Rounds the weights of all layers but those whose parameters `skip` matches. The source's slots
 * must be filled. */
bool quantization_start(Job *job, const Bundle *source, Scheme scheme, Rounding rounding,
                        const Patterns *skip, Quantization *quantization);
/* The quantised model. Its state_dict has NAME and NAME_scale for each weight that was rounded. */
bool quantization_finish(const Quantization *quantization, Bundle *bundle);

/* Given the two sums of graph_squared_error. */
double relative_error(double squared_error, double squared_size);

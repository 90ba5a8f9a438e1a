/* Quantises a model file and measures what that costs, as `tch quantize` does. */
#pragma once

#include "model/model.h"
#include "model/quantization.h"

typedef struct {
    const char *path, *weights; /* the second may be NULL */
    Overrides *overrides;
    Scheme scheme;
    Patterns skip;
    const char *data; /* to calibrate and measure on; may be NULL */
    int64_t most_samples;
} QuantizeRequest;

/* An error is the size of a change, over the size of what changed. */
typedef struct {
    const char *name;
    int64_t count; /* of its weights */
    Scheme scheme;
    Rounding rounding;
    double weight_error;
    double output_error; /* when no other layer is quantised; NaN without data */
} LayerReport;

typedef struct {
    Bundle bundle;
    LIST(LayerReport) layers;
    size_t bytes_before, bytes_after; /* of the state_dict */
    int64_t samples;
    double output_error; /* of the model's first output; NaN without data */
} Quantized;

/* Indexed by Rounding. */
extern const char *const rounding_names[];

bool quantize_model(Job *job, const QuantizeRequest *request, Quantized *quantized);
/* The report as one JSON object, with no newline. */
const char *quantized_json(Arena *arena, const Quantized *quantized);

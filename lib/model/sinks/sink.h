/* Sinks: where predictions go, in the order of their samples. */
#pragma once

#include "model/model.h"

/* Where a sample came from. One with neither a path nor cells goes by its row number. */
typedef struct {
    const char *path;
    const char *const *cells; /* one for each column that is kept */
    int height, width;        /* of an image that the model sees whole, at any scale; else 0 */
} Origin;

/* Some neighbouring samples, with the model's outputs for them; or one bad sample. */
typedef struct {
    int64_t count;
    const Origin *sources; /* of each sample; may be NULL */
    int64_t first_row;     /* counted from 1 */
    int64_t total;         /* the samples of the whole job; -1 when that is not known yet */
    /* One for each of the graph's. The first dimension of each is `count`, unless the inputs ran
     * whole: then `count` is 1 where the outputs have no rows to share out. */
    const Tensor *outputs;
    bool by_row;
    const char *problem; /* in place of the outputs */
} Predictions;

typedef struct Sink Sink;

struct Sink {
    bool (*take)(Sink *sink, const Predictions *predictions);
    /* Until this, a file that the sink writes is not there. */
    bool (*finish)(Sink *sink);
};

typedef enum { RECORDS_TSV, RECORDS_CSV, RECORDS_JSONL } RecordFormat;

/* Indexed by RecordFormat, and ended by NULL. */
extern const char *const record_formats[];

typedef struct {
    const char *path; /* may be "-" */
    RecordFormat format;
    int64_t top;             /* asks for that many labels; 0 leaves it to the model's task */
    Words keep;              /* the names of a source's cells */
    const char *mask_folder; /* where a segmentation's PNG files go; may be NULL */
    FILE *stream;            /* if not NULL, it gets the records, and `path` is only its name */
} RecordSettings;

/* One line a sample, flushed batch by batch. */
Sink *sink_records(const Model *model, const Bundle *bundle, const RecordSettings *settings);

/* An .npy file of the first output, or an .npz of all. A bad sample's row is NaN, or 0 in an array
 * of integers. An output that an ONNX model declares unsigned is written so. */
Sink *sink_arrays(const Model *model, const Graph *graph, const char *path, bool all_outputs);

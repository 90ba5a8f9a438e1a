/* Gathers predictions into NumPy files. */
#include "model/sinks/sink.h"

#include "base/path.h"
#include "base/spool.h"
#include "io/array/npz.h"

#include <math.h>

/* One output, as far as it has come. Its rows go to the stream or else to the spool. */
typedef struct {
    Tensor form; /* it has data only if the inputs ran whole */
    NpyStream *stream;
    Spool *spool;
    Tensor filler; /* the row of a bad sample */
} Pile;

typedef struct {
    Sink sink;
    Job *job;
    const Graph *graph;
    const char *path;
    bool all_outputs;
    int count;
    Pile *piles;
    ElementEncoding *encodings; /* of each pile, in the file */
    int64_t rows;               /* in each pile */
    int64_t missing;            /* bad samples since the last good one */
    bool started, by_row;
} Arrays;

static bool add_rows(Pile *pile, const Tensor *rows, Error *error)
{
    return pile->stream ? npy_stream_append(pile->stream, rows, error)
                        : spool_append(pile->spool, rows->data, tensor_bytes(rows), error);
}

static bool add_missing(Arrays *arrays)
{
    Job *job = arrays->job;
    for (int i = 0; arrays->missing && i < arrays->count; i++) {
        Pile *pile = &arrays->piles[i];
        double value = dtype_is_inexact(pile->form.dtype) ? NAN : 0;
        Tensor row = {DTYPE_FLOAT64, pile->form.rank, {1}, .data = &value};
        for (int axis = 1; axis < row.rank; axis++)
            row.sizes[axis] = pile->form.sizes[axis];
        if (!pile->filler.rank)
            tensor_clone(job->arena, &row, pile->form.dtype, &pile->filler, job->error);
        for (int64_t added = 0; added < arrays->missing && !failed(job->error); added++)
            add_rows(pile, &pile->filler, job->error);
    }
    arrays->rows += arrays->missing;
    arrays->missing = 0;
    return !failed(job->error);
}

/* A lone array of known length goes straight to its file; anything else is spooled. */
static bool start(Arrays *arrays, const Predictions *first)
{
    Job *job = arrays->job;
    arrays->started = true;
    arrays->by_row = first->by_row;
    for (int i = 0; i < arrays->count; i++) {
        Pile *pile = &arrays->piles[i];
        pile->form = first->outputs[i];
        if (!first->by_row) {
            tensor_clone(job->arena, &first->outputs[i], pile->form.dtype, &pile->form, job->error);
        } else if (first->total >= 0 && !arrays->all_outputs) {
            pile->form.sizes[0] = first->total;
            pile->stream = npy_stream_open(job->arena, arrays->path, arrays->encodings[i],
                                           pile->form.rank, pile->form.sizes, job->error);
        } else {
            pile->spool = spool_new(job->arena, "the outputs");
        }
    }
    return !failed(job->error);
}

static bool check_stackable(const Arrays *arrays, const Predictions *next)
{
    bool fits = arrays->by_row && next->by_row;
    for (int i = 0; i < arrays->count; i++)
        for (int axis = 1; axis < next->outputs[i].rank; axis++)
            fits &= next->outputs[i].sizes[axis] == arrays->piles[i].form.sizes[axis];
    return fits || fail(arrays->job->error,
                        "%s: the outputs of these inputs do not stack into one "
                        "array; run them one at a time",
                        arrays->path);
}

static bool take(Sink *sink, const Predictions *predictions)
{
    Arrays *arrays = (Arrays *)sink;
    if (predictions->problem) {
        arrays->missing++;
        return true;
    }
    if (!(arrays->started ? check_stackable(arrays, predictions) : start(arrays, predictions)))
        return false;
    if (!arrays->by_row)
        return true;
    if (!add_missing(arrays))
        return false;
    for (int i = 0; i < arrays->count; i++)
        if (!add_rows(&arrays->piles[i], &predictions->outputs[i], arrays->job->error))
            return false;
    arrays->rows += predictions->count;
    return true;
}

static bool finish(Sink *sink)
{
    Arrays *arrays = (Arrays *)sink;
    Job *job = arrays->job;
    if (!arrays->started)
        return fail(job->error, "%s was not written, as no sample could be run", arrays->path);
    if (arrays->by_row && !add_missing(arrays))
        return false;
    if (arrays->piles[0].stream)
        return npy_stream_commit(arrays->piles[0].stream, job->error);
    NamedTensors tensors = {0};
    for (int i = 0; i < arrays->count; i++) {
        Tensor whole = arrays->piles[i].form;
        if (arrays->by_row) {
            File rows;
            if (!spool_finish(arrays->piles[i].spool, &rows, job->error))
                return false;
            whole.sizes[0] = arrays->rows;
            whole = tensor_wrap(whole.dtype, whole.rank, whole.sizes, (void *)rows.data);
        }
        LIST_PUSH(job->arena, &tensors, (NamedTensor){arrays->graph->outputs.items[i].name, whole});
    }
    return arrays->all_outputs ? npz_write_as(arrays->path, &tensors, arrays->encodings, job->error)
                               : npy_write_as(arrays->path, &tensors.items->tensor,
                                              arrays->encodings[0], job->error);
}

Sink *sink_arrays(const Model *model, const Graph *graph, const char *path, bool all_outputs)
{
    Job *job = model->job;
    /* Find out now, not after the work, that the file cannot be written. */
    Arena *trial = arena_new();
    if (!path_exists(path))
        output_open(trial, path, job->error);
    arena_free(trial);

    Arrays *arrays = NEW(job->arena, Arrays);
    *arrays = (Arrays){{take, finish}, job, graph, path, all_outputs};
    arrays->count = all_outputs ? graph->outputs.count : 1;
    arrays->piles = NEW_ARRAY(job->arena, Pile, arrays->count);
    arrays->encodings = NEW_ARRAY(job->arena, ElementEncoding, arrays->count);
    for (int i = 0; i < arrays->count; i++) {
        const NamedValue *output = &graph->outputs.items[i];
        DType dtype = output->value->type.dtype;
        arrays->encodings[i] = model->onnx ? onnx_output_encoding(model->onnx, output->name, dtype)
                                           : (ElementEncoding){dtype};
    }
    return failed(job->error) ? NULL : &arrays->sink;
}

/* Gathers predictions into NumPy files. */
#include "model/sink.h"

#include "base/path.h"
#include "io/npz.h"

#include <math.h>

/* One output, as far as it has come. */
typedef struct {
    Arena *owner;
    Tensor room; /* its first dimension is the capacity */
    NpyStream *stream;
} Pile;

typedef struct {
    Sink sink;
    Job *job;
    const Graph *graph;
    const char *path;
    bool all_outputs;
    int count;
    Pile *piles;
    int64_t rows;    /* in each pile */
    int64_t missing; /* bad samples since the last good one */
    bool started, by_row;
} Arrays;

static void free_pile(void *pile)
{
    arena_free(((Pile *)pile)->owner);
}

static bool grow(Pile *pile, int64_t used, int64_t capacity, Error *error)
{
    Arena *owner = arena_new();
    Tensor room = pile->room;
    room.sizes[0] = capacity;
    if (tensor_new(owner, room.dtype, room.rank, room.sizes, &room, error) && used) {
        Tensor to = tensor_narrow(&room, 0, 0, used), from = tensor_narrow(&pile->room, 0, 0, used);
        tensor_copy(&to, &from);
    }
    arena_free(pile->owner);
    *pile = (Pile){owner, room};
    return !failed(error);
}

static bool add_rows(Arrays *arrays, Pile *pile, int64_t start, const Tensor *rows)
{
    Error *error = arrays->job->error;
    if (pile->stream)
        return npy_stream_append(pile->stream, rows, error);
    int64_t end = start + rows->sizes[0];
    if (end > pile->room.sizes[0] && !grow(pile, start, max_i64(end, 2 * start), error))
        return false;
    Tensor place = tensor_narrow(&pile->room, 0, start, rows->sizes[0]);
    tensor_copy(&place, rows);
    return true;
}

static bool add_missing(Arrays *arrays)
{
    for (int i = 0; arrays->missing && i < arrays->count; i++) {
        Pile *pile = &arrays->piles[i];
        double filler = dtype_is_float(pile->room.dtype) ? NAN : 0;
        Tensor rows = {DTYPE_FLOAT64, pile->room.rank, {arrays->missing}, .data = &filler};
        for (int axis = 1; axis < rows.rank; axis++)
            rows.sizes[axis] = pile->room.sizes[axis];
        if (!add_rows(arrays, pile, arrays->rows, &rows))
            return false;
    }
    arrays->rows += arrays->missing;
    arrays->missing = 0;
    return true;
}

/* A lone array of known length goes straight to its file; anything else waits in memory. */
static bool start(Arrays *arrays, const Predictions *first)
{
    Job *job = arrays->job;
    arrays->started = true;
    arrays->by_row = first->by_row;
    for (int i = 0; i < arrays->count; i++) {
        Pile *pile = &arrays->piles[i];
        pile->room = first->outputs[i];
        if (!first->by_row) {
            tensor_clone(job->arena, &first->outputs[i], pile->room.dtype, &pile->room, job->error);
        } else if (first->total >= 0 && !arrays->all_outputs) {
            pile->room.sizes[0] = first->total;
            pile->stream = npy_stream_open(job->arena, arrays->path, pile->room.dtype,
                                           pile->room.rank, pile->room.sizes, job->error);
        } else {
            grow(pile, 0, max_i64(first->total, 0), job->error);
        }
    }
    return !failed(job->error);
}

static bool check_stackable(const Arrays *arrays, const Predictions *next)
{
    bool fits = arrays->by_row && next->by_row;
    for (int i = 0; i < arrays->count; i++)
        for (int axis = 1; axis < next->outputs[i].rank; axis++)
            fits &= next->outputs[i].sizes[axis] == arrays->piles[i].room.sizes[axis];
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
        if (!add_rows(arrays, &arrays->piles[i], arrays->rows, &predictions->outputs[i]))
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
        const Tensor *room = &arrays->piles[i].room;
        Tensor whole = arrays->by_row ? tensor_narrow(room, 0, 0, arrays->rows) : *room;
        LIST_PUSH(job->arena, &tensors, (NamedTensor){arrays->graph->outputs.items[i].name, whole});
    }
    return arrays->all_outputs ? npz_write(arrays->path, &tensors, job->error)
                               : npy_write(arrays->path, &tensors.items->tensor, job->error);
}

Sink *sink_arrays(Job *job, const Graph *graph, const char *path, bool all_outputs)
{
    /* Find out now, not after the work, that the file cannot be written. */
    Arena *trial = arena_new();
    if (!path_exists(path))
        output_open(trial, path, job->error);
    arena_free(trial);

    Arrays *arrays = NEW(job->arena, Arrays);
    *arrays = (Arrays){{take, finish}, job, graph, path, all_outputs};
    arrays->count = all_outputs ? graph->outputs.count : 1;
    arrays->piles = NEW_ARRAY(job->arena, Pile, arrays->count);
    for (int i = 0; i < arrays->count; i++)
        arena_defer(job->arena, free_pile, &arrays->piles[i]);
    return failed(job->error) ? NULL : &arrays->sink;
}

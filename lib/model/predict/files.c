/* Runs a model on samples that are files, such as images and sounds, which all the workers decode.
 */
#include "model/predict/predictor.h"

#include "base/path.h"
#include "base/splitmix.h"
#include "data/sample.h"
#include "model/imported.h"

#include <string.h>

enum { MAX_QUEUED = 4096, LONGEST_LINE = 64 << 10 };

typedef struct {
    Arena *arena;
    File file;  /* its data is NULL until it is read */
    Tensor row; /* as the model takes it: all that is kept of the decoding */
    Error error;
} Pending;

typedef struct {
    Intake intake;
    Predictor *predictor;
    bool sees_whole; /* no transform moves or cuts the picture, but to resize it */
    int count, capacity;
    int64_t earlier; /* the samples before these, so that each has dice of its own */
    Pending *pending;
    Origin *sources;
    Arena **scratches; /* one for each worker */
    Arena *names;      /* owns the paths */
    Arena *owner;      /* of `buffer` */
    void *buffer;
    size_t buffer_size;
} Files;

static void empty(Files *queue)
{
    for (int i = 0; i < queue->count; i++)
        arena_free(queue->pending[i].arena);
    arena_clear(queue->names);
    queue->earlier += queue->count;
    queue->count = 0;
}

static void release(void *resource)
{
    Files *queue = resource;
    empty(queue);
    arena_free(queue->names);
    arena_free(queue->owner);
}

static void decode(const void *job, int64_t task, const Worker *worker)
{
    const Files *queue = job;
    Pending *pending = &queue->pending[task];
    Origin *source = &queue->sources[task];
    const char *path = source->path;
    Error *error = &pending->error;
    const Model *model = queue->predictor->model;
    Sample *sample = &(Sample){queue->scratches[worker->index],
                               error,
                               path,
                               model->inputs.items,
                               splitmix_hash((uint64_t)(queue->earlier + task)),
                               .ahead = model->data.transforms};
    /* In a list of paths, "-" is a file like any other. */
    const char *literal = text_equal(path, "-") ? "./-" : path;
    if (!path[0])
        fail(error, "the line is empty, where a path was expected");
    else if (pending->file.data || file_read(sample->arena, literal, &pending->file, error))
        queue->intake.medium->decode(&model->data.schema, &pending->file, sample);
    if (queue->sees_whole)
        *source = (Origin){path, NULL, sample->image.height, sample->image.width};
    sample_transform(sample, &model->data.transforms);
    if (sample_check(sample)) {
        Tensor form = sample_form(sample);
        if (tensor_new(pending->arena, form.dtype, form.rank, form.sizes, &pending->row, error))
            sample_write(sample, pending->row.data);
    }
    arena_clear(sample->arena);
}

typedef struct {
    Samples samples;
    const Pending *pending;
    Tensor tensor, part;
} Stack;

static void arrange(const void *job, int64_t task, const Worker *worker)
{
    const Stack *stack = job;
    const Tensor *row = &stack->pending[task].row;
    memcpy(tensor_at(&stack->tensor, task * stack->tensor.strides[0]), row->data,
           tensor_bytes(row));
}

static const Tensor *load_part(Samples *samples, int64_t first, int64_t count)
{
    Stack *stack = (Stack *)samples;
    stack->part = tensor_narrow(&stack->tensor, 0, first, count);
    return &stack->part;
}

/* Runs `count` good samples of one size. */
static bool run_together(Files *queue, int first, int count)
{
    Predictor *predictor = queue->predictor;
    Job *job = predictor->model->job;
    Tensor form = queue->pending[first].row;
    form.sizes[0] = count;
    Stack stack = {{load_part, queue->sources + first, .total = -1, .are_separate = true},
                   queue->pending + first,
                   form};
    if (tensor_bytes(&stack.tensor) > queue->buffer_size) {
        arena_clear(queue->owner);
        queue->buffer_size = tensor_bytes(&stack.tensor);
        queue->buffer = arena_buffer(queue->owner, queue->buffer_size, job->error);
        if (!queue->buffer)
            return false;
    }
    stack.tensor.data = queue->buffer;
    pool_run(context_pool(job->context), count, arrange, &stack);
    return predictor_run(predictor, &stack.samples, 0, count);
}

static bool go_together(const Pending *a, const Pending *b)
{
    return !failed(&b->error) && memcmp(a->row.sizes, b->row.sizes, sizeof a->row.sizes) == 0;
}

static bool run_queue(void *context)
{
    Files *queue = context;
    Predictor *predictor = queue->predictor;
    if (queue->earlier == 0)
        imported_mention_preprocessing(predictor->model);
    pool_run(context_pool(predictor->model->job->context), queue->count, decode, queue);
    bool going = true;
    for (int first = 0, end = 1; going && first < queue->count; first = end++) {
        const Pending *pending = &queue->pending[first];
        if (pending->error.kind == ERROR_USAGE || pending->error.kind == ERROR_MEMORY) {
            *predictor->model->job->error = pending->error;
            going = false;
            continue;
        }
        if (failed(&pending->error)) {
            going = predictor_reject(predictor, queue->sources + first, pending->error.message);
            continue;
        }
        while (end < queue->count && go_together(pending, &queue->pending[end]))
            end++;
        going = run_together(queue, first, end - first);
    }
    return going;
}

static bool flush(Intake *intake)
{
    Files *queue = (Files *)intake;
    bool going =
        !queue->count || predictor_take_turn(queue->predictor, queue->count, run_queue, queue);
    empty(queue);
    return going;
}

static bool add_file(Intake *intake, const char *path, Arena *arena, const File *file)
{
    Files *queue = (Files *)intake;
    queue->sources[queue->count] = (Origin){text_copy(queue->names, path)};
    queue->pending[queue->count++] = (Pending){arena, file ? *file : (File){0}};
    return queue->count < queue->capacity || flush(intake);
}

/* ---- Lists of paths ---- */

/* Space around a path is dropped, unless a file really has that name. */
static const char *trim(char *line)
{
    char *start = line + strspn(line, " \t"), *end = start + strlen(start);
    while (end > start && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    if ((start > line || *end) && path_exists(line))
        return line;
    *end = '\0';
    return start;
}

static bool take_path(void *context, char *line, size_t length)
{
    Files *queue = context;
    bool has_nul = strlen(line) < length;
    if (has_nul || (strchr(line, '\r') && !path_exists(line)))
        return flush(context) &&
               fail(queue->predictor->model->job->error,
                    "standard input parts its paths with %s; pipe it through tr '\\%c' '\\n'",
                    has_nul ? "NULs" : "carriage returns", has_nul ? '0' : 'r');
    return add_file(context, trim(line), arena_new(), NULL);
}

static bool pause_paths(void *context)
{
    return flush(context);
}

static bool add_stream(Intake *intake, const Stream *stream)
{
    LineTaker taker = {
        take_path,          pause_paths, intake, LONGEST_LINE, "to be a path; give one path a line",
        .keeps_bytes = true};
    return lines_read(stream, &taker, ((Files *)intake)->predictor->model->job->error);
}

/* ---- Setting up ---- */

static const Medium *choose_medium(const Model *model)
{
    const Medium *medium = model->data.schema.medium;
    const Shape *shape = &model->inputs.items[0].type.shape;
    if (model->inputs.count != 1)
        return NULL;
    if (medium)
        return medium->decode ? medium : NULL;
    LIST_EACH (transform, &model->data.transforms)
        if ((*transform)->takes_waveform)
            return medium_named("audio");
    if (shape->rank == 3 && (dim_is(shape->dims[1], 1) || dim_is(shape->dims[1], 2)))
        return medium_named("audio");
    Dim channels = shape->rank == 4 ? shape->dims[1] : dim_of(0);
    return dim_is(channels, 1) || dim_is(channels, 3) || dim_is(channels, 4) ? medium_named("image")
                                                                             : NULL;
}

static bool leave_picture_whole(const Transforms *transforms)
{
    static const char *const harmless[] = {"Resize",       "Normalize",   "Grayscale",
                                           "GaussianBlur", "ColorJitter", NULL};
    LIST_EACH (transform, transforms)
        if ((*transform)->apply && text_position((*transform)->name, harmless) < 0)
            return false;
    return true;
}

Intake *intake_of_files(Predictor *predictor)
{
    const Model *model = predictor->model;
    const Medium *medium = choose_medium(model);
    if (!medium)
        return NULL;
    Arena *arena = model->job->arena;
    const Shape *shape = &model->inputs.items[0].type.shape;
    Dim width = shape_product(shape, 1, shape->rank);
    int64_t size =
        predictor_batch_size(predictor, dim_is_known(width) ? width.constant : INT32_MAX);
    bool is_alone = predictor->request->contents; /* so nothing is worth keeping for the next */
    Files *queue = NEW(arena, Files);
    *queue = (Files){{medium, add_file, add_stream, flush},
                     predictor,
                     leave_picture_whole(&model->data.transforms),
                     .capacity = is_alone ? 1 : (int)min_i64(size, MAX_QUEUED)};
    queue->pending = NEW_ARRAY(arena, Pending, queue->capacity);
    queue->sources = NEW_ARRAY(arena, Origin, queue->capacity);
    int workers = pool_size(context_pool(model->job->context));
    queue->scratches = NEW_ARRAY(arena, Arena *, workers);
    for (int i = 0; i < workers; i++)
        queue->scratches[i] = is_alone ? arena_adopt(arena, arena_new()) : arena_new_scratch(arena);
    queue->names = arena_new();
    queue->owner = arena_new();
    arena_defer(arena, release, queue);
    return &queue->intake;
}

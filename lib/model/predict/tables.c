/* Runs a model on the rows of tables. */
#include "model/predict/predictor.h"

#include "data/feed.h"
#include "data/table/encoder.h"

#include <inttypes.h>

/* Enough for any use, and it keeps a huge --batch-size from taking memory for nothing. */
enum { MAX_ROWS = 1 << 16 };

typedef struct {
    Intake intake;
    Predictor *predictor;
} Tables;

/* One table on its way through the model. */
typedef struct {
    Samples samples;
    Predictor *predictor;
    Csv *csv;
    Encoder *encoder;
    int64_t count, capacity;
    Tensor *batch, *part; /* for each input */
    void **places;
    int *kept; /* the columns of the request */
    Origin *sources;
    Arena *cells; /* owns those that the sources hold */
} Pass;

static const Tensor *load_part(Samples *samples, int64_t first, int64_t count)
{
    Pass *pass = (Pass *)samples;
    for (int i = 0; i < pass->predictor->model->inputs.count; i++)
        pass->part[i] = tensor_narrow(&pass->batch[i], 0, first, count);
    return pass->part;
}

static bool run_waiting(Pass *pass)
{
    int64_t count = pass->count;
    pass->count = 0;
    bool done = count == 0 || predictor_run(pass->predictor, &pass->samples, 0, count);
    arena_clear(pass->cells);
    return done;
}

static Origin keep_cells(Pass *pass, const CsvRow *row)
{
    int count = pass->predictor->request->keep.count;
    const char **cells = count ? NEW_ARRAY(pass->cells, const char *, count) : NULL;
    for (int i = 0; i < count; i++) {
        const Cell *cell = &row->cells[pass->kept[i]];
        cells[i] = text_slice(pass->cells, cell->text, cell->length);
    }
    return (Origin){.cells = cells};
}

static bool add_row(Pass *pass, const CsvRow *row)
{
    for (int i = 0; i < pass->predictor->model->inputs.count; i++)
        pass->places[i] = tensor_at(&pass->batch[i], pass->count * pass->batch[i].strides[0]);
    Error fault;
    fault.kind = ERROR_NONE; /* to clear its message too would take longer than the row */
    if (encoder_write(pass->encoder, row, pass->places, &fault)) {
        pass->sources[pass->count++] = keep_cells(pass, row);
        return pass->count < pass->capacity || run_waiting(pass);
    }
    if (!run_waiting(pass))
        return false;
    Origin source = keep_cells(pass, row);
    return predictor_reject(pass->predictor, &source, fault.message);
}

static bool make_batch(Pass *pass, Arena *arena, int index, Error *error)
{
    const Model *model = pass->predictor->model;
    const Input *input = &model->inputs.items[index];
    int64_t width = encoder_width(pass->encoder, index);
    int rank = input->type.shape.rank == 1 && width == 1 ? 1 : 2;
    if (!tensor_new(arena, input->type.dtype, rank, (int64_t[]){pass->capacity, width},
                    &pass->batch[index], error))
        return false;
    return feed_bind_sizes(&pass->batch[index], &input->type.shape, 1, &(Bindings){0}) ||
           fail(error, "a row gives %" PRId64 " numbers to '%s', but %s takes %s", width,
                input->name, model->name, shape_text(arena, &input->type.shape));
}

static bool prepare(Pass *pass, Arena *arena, Error *error)
{
    const Model *model = pass->predictor->model;
    const Words *keep = &pass->predictor->request->keep;
    int inputs = model->inputs.count;
    pass->encoder = encoder_new(arena, &model->data.schema, &model->inputs, pass->csv, error);
    pass->kept = NEW_ARRAY(arena, int, keep->count);
    for (int i = 0; i < keep->count; i++)
        pass->kept[i] = csv_require(pass->csv, keep->items[i], error);
    if (failed(error))
        return false;
    int64_t width = 0;
    for (int i = 0; i < inputs; i++)
        width += encoder_width(pass->encoder, i);
    pass->capacity = min_i64(predictor_batch_size(pass->predictor, width), MAX_ROWS);
    pass->batch = NEW_ARRAY(arena, Tensor, inputs);
    pass->part = NEW_ARRAY(arena, Tensor, inputs);
    pass->places = NEW_ARRAY(arena, void *, inputs);
    pass->cells = arena_adopt(arena, arena_new());
    pass->sources = NEW_ARRAY(arena, Origin, pass->capacity);
    pass->samples = (Samples){load_part, pass->sources, csv_header(pass->csv)->file, .total = -1,
                              .are_separate = true};
    for (int i = 0; i < inputs; i++)
        if (!make_batch(pass, arena, i, error))
            return false;
    return true;
}

static bool run_table(Predictor *predictor, Arena *arena, Csv *csv)
{
    Job *job = predictor->model->job;
    Pass pass = {.predictor = predictor, .csv = csv};
    if (!csv || !prepare(&pass, arena, job->error))
        return false;
    /* The rows before a fault that spoils the rest still get their records. */
    Error spoilt = {0};
    for (CsvRow row;;) {
        /* The caller may be waiting for the answers to what it has sent. */
        if (pass.count && csv_would_wait(csv) && !run_waiting(&pass))
            return false;
        if (!csv_next(csv, &row, &spoilt))
            break;
        if (!add_row(&pass, &row))
            return false;
    }
    if (!run_waiting(&pass))
        return false;
    encoder_report(pass.encoder, job->listener);
    return !failed(&spoilt) || fail(job->error, "%s", spoilt.message);
}

static bool add_file(Intake *intake, const char *path, Arena *arena, const File *file)
{
    Predictor *predictor = ((Tables *)intake)->predictor;
    const Model *model = predictor->model;
    Csv *csv = csv_open(arena, file, table_column_names(&model->data.schema), model->job->error);
    bool done = run_table(predictor, arena, csv);
    arena_free(arena);
    return done;
}

static bool add_stream(Intake *intake, const Stream *stream)
{
    Predictor *predictor = ((Tables *)intake)->predictor;
    const Model *model = predictor->model;
    if (stream->arrived.size == 0)
        return true;
    Arena *arena = arena_new();
    Csv *csv = csv_open_stream(arena, stream->descriptor, &stream->arrived,
                               table_column_names(&model->data.schema), model->job->error);
    /* A caller that counts its lines gets an answer to each. */
    if (csv)
        csv_count_empty_rows(csv);
    bool done = run_table(predictor, arena, csv);
    arena_free(arena);
    return done;
}

Intake *intake_of_tables(Predictor *predictor)
{
    static const char *const extensions[] = {"csv", "tsv", NULL};
    static const Medium files = {.plural = "CSV or TSV tables", .extensions = extensions};
    const Model *model = predictor->model;
    if (model->data.schema.medium != &table_medium || !model->data.schema.state)
        return NULL;
    Tables *tables = NEW(model->job->arena, Tables);
    *tables = (Tables){{&files, add_file, add_stream}, predictor};
    return &tables->intake;
}

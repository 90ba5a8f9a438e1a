/* Keeps the inputs that the loader or the predictor makes. */
#include "quantize/samples.h"

#include "base/splitmix.h"
#include "data/media/text.h"
#include "graph/rows.h"
#include "io/format.h"
#include "model/predict/predict.h"

enum { LONGEST_WINDOW = 512 /* tokens */ };

/* `row` is -1 for the whole of each. */
static const Tensor *copy_inputs(Arena *arena, const Model *model, const Tensor *inputs,
                                 int64_t row)
{
    Tensor *copies = NEW_ARRAY(arena, Tensor, model->inputs.count);
    for (int i = 0; i < model->inputs.count; i++) {
        Tensor part = row < 0 ? inputs[i] : tensor_narrow(&inputs[i], 0, row, 1);
        tensor_clone(arena, &part, part.dtype, &copies[i], model->job->error);
    }
    return copies;
}

/* ---- From a dataset ---- */

static const Dataset *open_training_set(Model *model, const Config *config)
{
    DataSettings *settings = &given_host(model, config)->data;
    if (!settings->train && !failed(model->job->error))
        fail_usage(model->job->error,
                   "%s names no training set; add `train` to its [data], or "
                   "calibrate on the data itself",
                   config->name);
    settings->valid = NULL;
    settings->train_transforms =
        model->data.transforms.count ? model->data.transforms : settings->transforms;
    Dataset *train = NULL, *valid;
    return !failed(model->job->error) && data_open(settings, &model->inputs, &train, &valid) ? train
                                                                                             : NULL;
}

/* `train` may be NULL, after an error. */
static bool draw_from_dataset(Model *model, const Dataset *train, int64_t limit, Draws *draws)
{
    Job *job = model->job;
    Feed *feeds = NEW_ARRAY(job->arena, Feed, model->inputs.count);
    if (!train ||
        !feed_inputs(job->arena, train, &model->inputs, &(Bindings){0}, feeds, job->error))
        return false;
    Dim rows = first_dim(&model->inputs.items[0].type);
    Batching batching = {dim_is_known(rows) ? max_i64(rows.constant, 1) : 1, .shuffle = true,
                         .drop_last = true, .is_for_training = true};
    int64_t count =
        min_i64(batching_count(&batching, train->count), ceil_div(limit, batching.batch_size));
    Loader *loader = loader_new(job->arena, train, model->inputs.count, feeds, batching,
                                context_pool(job->context), job->error);
    const Tensor *batch;
    for (int64_t i = 0; loader && i < count && (batch = loader_batch(loader, 0, i)); i++)
        LIST_PUSH(job->arena, draws, copy_inputs(job->arena, model, batch, -1));
    return !failed(job->error);
}

/* ---- From anything else: a graph that gives its inputs back is run on all of it ---- */

enum { ROWS_READ_AT_ONCE = 64 };

typedef struct {
    Sink sink;
    const Model *model;
    Draws draws;
    LIST(Arena *) arenas; /* one for each */
    int64_t limit, seen;
    bool has_rows; /* each of which is a sample */
} Reservoir;

/* However many have been seen, each is as likely as any other to have been kept. */
static void offer(Reservoir *reservoir, const Tensor *inputs, int64_t row)
{
    Arena *arena = reservoir->model->job->arena;
    int64_t place = reservoir->seen++;
    if (place < reservoir->limit) {
        LIST_PUSH(arena, &reservoir->arenas, NULL);
        LIST_PUSH(arena, &reservoir->draws, NULL);
    } else {
        place = (int64_t)(splitmix_hash((uint64_t)place) % (uint64_t)reservoir->seen);
        if (place >= reservoir->limit)
            return;
        arena_free(reservoir->arenas.items[place]);
    }
    Arena *own = reservoir->arenas.items[place] = arena_new();
    reservoir->draws.items[place] = copy_inputs(own, reservoir->model, inputs, row);
}

static bool take(Sink *sink, const Predictions *predictions)
{
    Reservoir *reservoir = (Reservoir *)sink;
    const Model *model = reservoir->model;
    bool splits = predictions->by_row && reservoir->has_rows;
    int64_t count = splits ? predictions->count : min_i64(predictions->count, 1);
    for (int64_t row = 0; !predictions->problem && row < count; row++)
        offer(reservoir, predictions->outputs, splits ? row : -1);
    return !failed(model->job->error);
}

static bool finish(Sink *sink)
{
    return true;
}

static bool draw_from_path(Model *model, const Graph *graph, const char *path, int64_t limit,
                           Draws *draws)
{
    Job *job = model->job;
    Graph *g = graph_new(job->arena, job->error);
    LIST_EACH (input, &model->inputs)
        graph_output(g, input->name, graph_input(g, input->name, input->type));
    Reservoir reservoir = {{take, finish}, model, .limit = limit};
    bool is_proved = graph_keeps_rows_apart(graph);
    reservoir.has_rows =
        is_proved || dim_equal(first_dim(&model->inputs.items[0].type), dim_symbol("batch"));
    predict(model, g, &(Request){{&path, 1}, is_proved ? ROWS_READ_AT_ONCE : 0}, &reservoir.sink);
    for (int i = 0; i < reservoir.draws.count; i++) {
        LIST_PUSH(job->arena, draws, copy_inputs(job->arena, model, reservoir.draws.items[i], -1));
        arena_free(reservoir.arenas.items[i]);
    }
    return !failed(job->error);
}

/* A text is cut into windows, as in training, and not into the lines that infer continues. */
static bool is_corpus(Model *model, const Given *given)
{
    FileFormat format = given->file.name ? format_of(&given->file) : FORMAT_UNKNOWN;
    return data_schema(&model->data)->medium == &text_medium && format != FORMAT_NPY &&
           format != FORMAT_NPZ;
}

/* A hub model's context may be a hundred thousand tokens, whose scores no machine could hold. */
static const Dataset *open_corpus(Model *model, const Given *given)
{
    Schema *schema = &model->data.schema;
    const Shape *shape = &model->inputs.items[0].type.shape;
    if (schema->state && shape->rank == 2 && !dim_is_known(shape->dims[1])) {
        TextState *state = arena_copy(model->job->arena, schema->state, sizeof *state);
        state->context = min_i64(state->context, LONGEST_WINDOW);
        schema->state = state;
    }
    return given_open(given, model);
}

bool samples_draw(Model *model, const Graph *graph, const Given *given, int64_t limit, Draws *draws)
{
    *draws = (Draws){0};
    if (model->inputs.count == 0)
        return fail_usage(model->job->error, "%s takes no input; leave out --calibrate",
                          model->name);
    data_schema(&model->data);
    model->data.wants_no_target = true;
    bool is_read = given->config ? draw_from_dataset(model, open_training_set(model, given->config),
                                                     limit, draws)
                   : is_corpus(model, given)
                       ? draw_from_dataset(model, open_corpus(model, given), limit, draws)
                       : draw_from_path(model, graph, given->path, limit, draws);
    return is_read && (draws->count ||
                       fail(model->job->error, "%s has no sample to calibrate on", given->path));
}

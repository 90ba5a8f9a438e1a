/* Runners: a context each, and a model's program, which they share where they can. */
#include "api/inputs.h"
#include "api/model.h"
#include "graph/twin.h"

struct TchRunner {
    Arena *arena;
    Heap *heap; /* that it lies in; NULL for the system's memory */
    TchModel *model;
    Context *context;
    Program *program;
    Store *store; /* of its own slots; NULL if it shares the model's program */
    Error error;  /* its own graphs point at it */
    int64_t seed, runs;
    Tensor *inputs, *outputs;
    Staging *input_stagings, *output_stagings;
    TchTensor *views; /* of the outputs */
    bool has_outputs;
    bool is_spent; /* a run was cut short for want of room in the heap */
};

static Program *compile_apart(TchRunner *runner, Error *error)
{
    runner->store = store_new(runner->arena);
    /* Another runner may be filling the empty slots of a steady model, to share it. */
    bool locks = model_is_steady(runner->model);
    if (locks)
        pthread_mutex_lock(&runner->model->lock);
    Graph *g = graph_twin(runner->model->bundle.graph, runner->store, &runner->error);
    if (locks)
        pthread_mutex_unlock(&runner->model->lock);
    Program *program =
        program_compile(runner->arena, runner->context, g, WEIGHTS_STEADY, &runner->error);
    *error = runner->error;
    return program;
}

static void equip(TchRunner *runner, const TchRunnerOptions *options, Error *error)
{
    Arena *arena = runner->arena;
    const Graph *g = runner->model->bundle.graph;
    const Device *device =
        library_open_device(arena, options->device ? options->device : "cpu", error);
    runner->context = device ? context_new(arena, device, options->threads, error) : NULL;
    if (!runner->context)
        return;
    runner->inputs = NEW_ARRAY(arena, Tensor, g->inputs.count);
    runner->outputs = NEW_ARRAY(arena, Tensor, g->outputs.count);
    runner->views = NEW_ARRAY(arena, TchTensor, g->outputs.count);
    runner->input_stagings = stagings_new(arena, g->inputs.count);
    runner->output_stagings = stagings_new(arena, g->outputs.count);
    /* A GPU would give the slots replicas. */
    runner->program = model_is_steady(runner->model) && !device->queue
                          ? model_share_program(runner->model, runner->context, error)
                          : compile_apart(runner, error);
}

typedef struct {
    TchModel *model;
    TchRunnerOptions options;
    Error *error;
    TchRunner *runner; /* to be closed if there is an error */
} Making;

static void build_runner(void *argument)
{
    Making *making = argument;
    Arena *arena = arena_new();
    making->runner = NEW(arena, TchRunner);
    *making->runner =
        (TchRunner){arena, heap_current(), making->model, .seed = making->options.seed};
    making->model->holders++;
    equip(making->runner, &making->options, making->error);
}

static TchRunner *new_runner(Visit *visit, TchModel *model, const TchRunnerOptions *given)
{
    Error *error = &visit->error;
    Making making = {model, .error = error};
    TchRunnerOptions *options = &making.options;
    if (!TAKE_SIZED(TchRunnerOptions, options, given, error) ||
        !check_threads(options->threads, error))
        return NULL;
    visit->listener = model->listener;
    Heap *heap = take_memory(options->memory, options->memory_size, "the runner's memory", error);
    if (heap && !options->threads)
        options->threads = 1;
    if (!failed(error))
        heap_run(heap, build_runner, &making, error);
    if (!failed(error))
        return making.runner;
    tch_runner_close(making.runner);
    return NULL;
}

TchRunner *tch_runner_open(TchModel *model, const TchRunnerOptions *options, TchError *error)
{
    Visit visit;
    visit_begin(&visit);
    TchRunner *runner =
        visit_require(&visit, model, "the model") ? new_runner(&visit, model, options) : NULL;
    visit_end(&visit, error);
    return runner;
}

void tch_runner_close(TchRunner *runner)
{
    if (!runner)
        return;
    TchModel *model = runner->model;
    if (runner->context)
        library_enter_device(context_device(runner->context), &(Error){0});
    arena_free(runner->arena);
    tch_model_close(model);
}

/* ---- Running ---- */

static bool lies_in(const Tensor *tensor, const Tensor *others, int count)
{
    for (int i = 0; i < count; i++)
        if ((uintptr_t)tensor->data - (uintptr_t)others[i].data < tensor_bytes(&others[i]))
            return true;
    return false;
}

/* Copies those of the tensors that lie in the others' memory, which is not going to last. */
static bool rescue(Tensor *tensors, int count, Staging *stagings, const Tensor *others,
                   int other_count, Error *error)
{
    for (int i = 0; i < count; i++)
        if (lies_in(&tensors[i], others, other_count) &&
            !staging_copy(&stagings[i], &tensors[i], error))
            return false;
    return true;
}

typedef struct {
    TchRunner *runner;
    const TchTensor *given;
    int count;
    Error *error;
} Request;

static void answer(void *argument)
{
    const Request *request = argument;
    TchRunner *runner = request->runner;
    Error *error = request->error;
    int count = request->count;
    const Graph *g = runner->model->bundle.graph;
    Tensor *inputs = runner->inputs, *outputs = runner->outputs;
    int earlier = runner->has_outputs ? g->outputs.count : 0;
    if (runner->store && runner->store->random_key)
        store_set_random_key(runner->store, runner->seed, runner->runs, 0);
    runner->has_outputs =
        take_inputs(g, request->given, count, runner->input_stagings, inputs, error) &&
        rescue(inputs, count, runner->input_stagings, outputs, earlier, error) &&
        library_enter_device(context_device(runner->context), error) &&
        program_run(runner->program, runner->context, inputs, outputs, error) &&
        rescue(outputs, g->outputs.count, runner->output_stagings, inputs, count, error);
    runner->runs += runner->has_outputs;
    for (int i = 0; runner->has_outputs && i < g->outputs.count; i++)
        runner->views[i] = tensor_to_dlpack(&outputs[i]);
}

static void run(TchRunner *runner, const TchTensor *given, int count, Error *error)
{
    if (runner->is_spent) {
        heap_fail(runner->heap, error);
    } else if (!heap_run(runner->heap, answer, &(Request){runner, given, count, error}, error)) {
        runner->is_spent = true;
        runner->has_outputs = false;
    }
}

TchStatus tch_run(TchRunner *runner, const TchTensor *inputs, int count, TchError *error)
{
    Visit visit;
    visit_begin(&visit);
    if (visit_require(&visit, runner, "the runner")) {
        visit.listener = runner->model->listener;
        run(runner, inputs, count, &visit.error);
    }
    return visit_end(&visit, error);
}

const TchTensor *tch_runner_output(const TchRunner *runner, int index)
{
    bool exists = runner && runner->has_outputs && tch_model_output(runner->model, index);
    return exists ? &runner->views[index] : NULL;
}

size_t tch_runner_memory_needed(const TchRunner *runner)
{
    return runner ? heap_needed(runner->heap) : 0;
}

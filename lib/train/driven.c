/* Runs the steps of a config on a caller's samples. */
#include "train/driven.h"

#include "io/weights/torch.h"
#include "lang/setting.h"
#include "model/adapters.h"
#include "model/checkpoint.h"

#include <inttypes.h>

#define ENDLESS_EPOCH (INT64_C(1) << 50)

/* ---- Starting ---- */

static bool check_example_input(const Training *run, const Input *input, const Tensor *tensor)
{
    return tensor->dtype == input->type.dtype ||
           fail_usage(run->job->error, "input '%s' must be %s but is %s", input->name,
                      dtype_names[input->type.dtype], dtype_names[tensor->dtype]);
}

/* The supply's columns get their names once there is a model to give them. */
bool driven_take_example(Training *run)
{
    Error *error = run->job->error;
    const Inputs *inputs = &run->model->inputs;
    Dataset *supply = run->train = run->supply;
    int count = supply->columns.count;
    if (count != inputs->count && count != inputs->count + 1)
        return fail_usage(error,
                          "a batch has %d tensor%s, but the model has %d input%s; give those, "
                          "and then any target",
                          count, count == 1 ? "" : "s", inputs->count,
                          inputs->count == 1 ? "" : "s");
    const Column *given = supply->columns.items;
    *supply = (Dataset){supply->name};
    for (int i = 0; i < count && !failed(error); i++) {
        const Input *input = i < inputs->count ? &inputs->items[i] : NULL;
        Column column = {input ? input->name : TARGET, supply->name, given[i].samples};
        if (!input || check_example_input(run, input, &column.samples))
            dataset_add(run->job->arena, supply, column, error);
    }
    if (failed(error))
        error->kind = ERROR_USAGE;
    else
        data_schema(&run->model->data);
    return !failed(error);
}

bool driven_count_batches(Training *run)
{
    const Section *section = config_section(run->model->config, "train");
    const Entry *epochs = section_entry(section, "epochs");
    if (epochs && !run->supplied_epoch)
        return fail_at(run->job->error, epochs->place,
                       "a trainer cannot tell how long an epoch is; set steps_per_epoch in its "
                       "options, or give train.steps");
    int64_t parts = setting_int(run->model->in, section, "accumulate", 1, 1);
    int64_t steps = run->supplied_epoch;
    run->batches = steps && steps < ENDLESS_EPOCH / parts ? steps * parts : ENDLESS_EPOCH;
    run->batching = run->model->data.batching;
    run->batching.batch_size = ceil_div(run->supply->count, min_i64(parts, run->supply->count));
    return !failed(run->job->error);
}

static bool check_schedules(const Training *run)
{
    LIST_EACH (phase, &run->recipe.phases)
        if (phase->scheduler && scheduler_observes(phase->scheduler))
            return fail_at(run->job->error, phase->scheduler_place,
                           "this schedule follows the validations, and a trainer makes none; "
                           "choose another");
    return true;
}

static bool read_saved(Arena *arena, const char *path, Saved *saved, Error *error)
{
    File file;
    Checkpoint checkpoint;
    const Document *document = file_read(arena, path, &file, error)
                                   ? torch_read(arena, &file, CHECKSUMS_VERIFY, error)
                                   : NULL;
    if (!document || !checkpoint_of_document(arena, document, file.name, &checkpoint, error))
        return false;
    *saved = (Saved){document, file.name, .step = checkpoint.step};
    return true;
}

bool driven_start(Training *run, Job *job, const Config *config, const DrivenOptions *options)
{
    run->supply = NEW(job->arena, Dataset);
    run->supply->name = "the batch";
    run->supplied_epoch = options->steps_per_epoch;
    for (int i = 0; i < options->example.count; i++)
        LIST_PUSH(job->arena, &run->supply->columns,
                  (Column){.samples = options->example.tensors[i]});
    Arena *arena = arena_new();
    Saved saved = {0};
    bool done = !options->checkpoint || read_saved(arena, options->checkpoint, &saved, job->error);
    run->first_step = saved.step;
    done = done && run_prepare(run, job, config) && check_schedules(run) &&
           (!saved.checkpoint || run_restore(run, &saved));
    arena_free(arena);
    return done;
}

/* ---- Stepping ---- */

/* Whether it has the example's type, but for the number of its rows. */
static bool fits(const Tensor *tensor, const Tensor *example, int64_t rows)
{
    bool is_alike = tensor->dtype == example->dtype && tensor->rank == example->rank;
    for (int axis = 0; is_alike && axis < tensor->rank; axis++)
        is_alike = tensor->sizes[axis] == (axis ? example->sizes[axis] : rows);
    return is_alike && rows > 0;
}

static bool refuse_tensor(const Training *run, const Column *column, const Tensor *tensor,
                          int64_t rows)
{
    Type wanted = tensor_type(&column->samples), given = tensor_type(tensor);
    bool is_first = column == run->supply->columns.items;
    wanted.shape.dims[0] = is_first ? dim_symbol("batch") : dim_of(rows);
    return fail_usage(run->job->error, "'%s' must be %s, like the example's, but is %s",
                      column->name, type_text(run->scratch, &wanted),
                      type_text(run->scratch, &given));
}

static bool check_labels(const Training *run, const Target *target)
{
    const Feed *feed = &target->feed;
    Error *error = run->job->error;
    if (!feed->classes || target->kind == TARGET_OPAQUE ||
        dtype_is_float(feed->column->samples.dtype) ||
        dataset_check_labels(run->supply, feed->classes, feed->ignored, error))
        return true;
    error->kind = ERROR_USAGE;
    return false;
}

static bool take_samples(Training *run, Samples samples)
{
    Dataset *supply = run->supply;
    if (samples.count != supply->columns.count)
        return fail_usage(run->job->error, "the batch must have the example's %d tensor%s, not %d",
                          supply->columns.count, supply->columns.count == 1 ? "" : "s",
                          samples.count);
    supply->count = samples.tensors[0].sizes[0];
    for (int i = 0; i < samples.count; i++) {
        Column *column = &supply->columns.items[i];
        if (!fits(&samples.tensors[i], &column->samples, supply->count))
            return refuse_tensor(run, column, &samples.tensors[i], supply->count);
        column->samples = samples.tensors[i];
    }
    LIST_EACH (trainer, &run->trainers)
        if (!check_labels(run, &trainer->objective->target))
            return false;
    return true;
}

/* A view of these rows, or a copy if they must be converted. */
static bool take_rows(const Training *run, const Feed *feed, int64_t first, int64_t count,
                      Tensor *rows)
{
    *rows = tensor_narrow(&feed->form, 0, 0, count);
    rows->data = feed_view(feed, first);
    if (rows->data)
        return true;
    rows->data = arena_buffer(run->scratch, tensor_bytes(rows), run->job->error);
    if (rows->data)
        feed_read(feed, first, count, rows->data);
    return rows->data;
}

/* The random keys are those that a loader's batches would have. */
bool driven_add_batches(Training *run, Trainer *trainer)
{
    const Objective *objective = trainer->objective;
    int inputs = objective->graph->inputs.count;
    int64_t total = run->supply->count, length = ceil_div(total, run->recipe.accumulate);
    int64_t start = run_first_position(run) * run->batching.batch_size;
    Tensor *batch = NEW_ARRAY(run->scratch, Tensor, inputs);
    for (int64_t first = 0; first < total; first += length) {
        for (int i = 0; i < inputs; i++)
            if (!take_rows(run, &objective->feeds[i], first, min_i64(length, total - first),
                           &batch[i]))
                return false;
        store_set_random_key(run->model->store, run->batching.seed, run->step, start + first);
        if (!stepper_add_batch(&trainer->stepper, batch))
            return false;
    }
    /* A GPU's fault must be known before the update is asked for. */
    return context_wait(run->job->context, run->job->error);
}

/* Leaves nothing of a step that failed for the next to find. The first error stands. */
static void clean_up(Training *run)
{
    Error *error = run->job->error, first = *error;
    LIST_EACH (trainer, &run->trainers) {
        *error = (Error){0};
        if (trainer->unsettled.step)
            stepper_settle(&trainer->stepper);
        trainer->unsettled.step = 0;
        *error = (Error){0};
        stepper_discard(&trainer->stepper, run->step);
    }
    *error = first;
}

bool driven_step(Training *run, Samples samples)
{
    if (run->step >= run->recipe.total_steps)
        return fail_usage(run->job->error,
                          "the config's %" PRId64 " steps have been taken; raise its length",
                          run->recipe.total_steps);
    arena_clear(run->scratch);
    run->line = (Metrics){0};
    if (!take_samples(run, samples))
        return false;
    if (run_step(run, &(Progress){0}) && run_settle(run))
        return true;
    clean_up(run);
    return false;
}

/* ---- Saving ---- */

/* On a copy, so that the run's own store does not grow each time. */
static bool quantize_copy(const Training *run, Arena *arena, Bundle *bundle)
{
    Job job = *run->job;
    job.arena = arena;
    File file = {"the model"};
    return bytecode_encode(arena, bundle, &file, job.error) &&
           bytecode_read(arena, &file, store_new(arena), VERIFY_TABLES, NULL, bundle, job.error) &&
           run_quantize(run, &job, bundle);
}

bool driven_save_model(Training *run, const char *path, Arena *arena, File *file)
{
    Error *error = run->job->error;
    Average *average = run->step ? run->average : NULL;
    if (!store_fetch(run->model->store, error))
        return false;
    average_swap(average);
    Arena *scratch = arena_new();
    Bundle bundle = run->bundle;
    bool done = adapters_merge_bundle(scratch, run->model, &bundle, error) &&
                (!run->recipe.arithmetic.scheme.bits || quantize_copy(run, scratch, &bundle)) &&
                (path ? bytecode_write(path, &bundle, error)
                      : bytecode_encode(arena, &bundle, file, error));
    arena_free(scratch);
    average_swap(average);
    return done;
}

bool driven_save_checkpoint(Training *run, const char *path)
{
    Error *error = run->job->error;
    if (run->step == 0)
        return fail_usage(error, "there is no checkpoint before the first step; take one");
    arena_clear(run->scratch);
    run->line = (Metrics){0};
    return store_fetch(run->model->store, error) && torch_write(path, run_describe(run), error);
}

/* Trainers: driven runs, behind the door of tch.h. */
#include "api/caller.h"
#include "api/inputs.h"
#include "api/model.h"
#include "train/driven.h"

struct TchTrainer {
    Job *job; /* its arena holds the trainer too */
    TchListener listener;
    Training run;
    TchProgress progress;
    int room; /* of the next two */
    Tensor *tensors;
    Staging *stagings;
};

/* A batch as the caller gave it. */
typedef struct {
    const TchTensor *tensors;
    int count;
} Given;

static bool take_batch(TchTrainer *trainer, Given given, Samples *samples)
{
    Arena *arena = trainer->job->arena;
    Error *error = trainer->job->error;
    if (given.count < 1 || !given.tensors)
        return fail_usage(error,
                          "the batch is empty; give the model's inputs, and then any target");
    if (given.count > trainer->room) {
        trainer->room = given.count;
        trainer->tensors = NEW_ARRAY(arena, Tensor, given.count);
        trainer->stagings = stagings_new(arena, given.count);
    }
    for (int i = 0; i < given.count; i++) {
        Tensor *tensor = &trainer->tensors[i];
        if (!tensor_from_dlpack(&given.tensors[i], tensor, error) ||
            !(tensor_is_contiguous(tensor) || staging_copy(&trainer->stagings[i], tensor, error)))
            return error_prefix(error, "tensor %d of the batch", i + 1);
    }
    *samples = (Samples){trainer->tensors, given.count};
    return true;
}

static void note_progress(TchTrainer *trainer)
{
    const Training *run = &trainer->run;
    trainer->progress = (TchProgress){run->step, run->recipe.total_steps,
                                      .learning_rate = run->trainers.items[0].rate};
    LIST_EACH (phase, &run->trainers)
        trainer->progress.loss += phase->loss;
}

/* ---- Opening ---- */

/* `file` has only a name if it is yet to be read from that path. */
static Config *read_config(Job *job, File file, const TchTrainerOptions *options)
{
    Overrides overrides = caller_overrides(job, options->overrides);
    if (failed(job->error))
        return NULL;
    if (!file.data)
        return train_read_config(job, text_copy(job->arena, file.name), &overrides);
    file.data = arena_copy(job->arena, file.data, file.size);
    Config *config = config_of_file(job->arena, &file, job->error);
    return config && overrides_apply(&overrides, config, job->error) ? config : NULL;
}

static bool equip(TchTrainer *trainer, File file, Given example, const TchTrainerOptions *options)
{
    Job *job = trainer->job;
    const Device *device =
        library_open_device(job->arena, options->device ? options->device : "cpu", job->error);
    job->context = device ? context_new(job->arena, device, options->threads, job->error) : NULL;
    const Config *config = job->context ? read_config(job, file, options) : NULL;
    DrivenOptions driven = {.steps_per_epoch = options->steps_per_epoch,
                            .checkpoint = options->checkpoint};
    return config && take_batch(trainer, example, &driven.example) &&
           driven_start(&trainer->run, job, config, &driven);
}

static TchTrainer *new_trainer(Visit *visit, File file, Given example,
                               const TchTrainerOptions *given)
{
    Error *error = &visit->error;
    TchTrainerOptions options;
    if (!TAKE_SIZED(TchTrainerOptions, &options, given, error) ||
        !check_threads(options.threads, error) || !check_flags(options.flags, error))
        return NULL;
    if (options.steps_per_epoch < 0) {
        fail_usage(error, "steps_per_epoch is negative; give a count, or 0 for one long epoch");
        return NULL;
    }
    Arena *arena = arena_new();
    TchTrainer *trainer = NEW(arena, TchTrainer);
    trainer->job = caller_job(arena, options.flags);
    trainer->listener = visit->listener = options.listener;
    if (equip(trainer, file, example, &options)) {
        note_progress(trainer);
        return trainer;
    }
    *error = *trainer->job->error;
    tch_trainer_close(trainer);
    return NULL;
}

/* `source` is the path or the data, which `what` names. */
static TchTrainer *open_trainer(const void *source, const char *what, File file, Given example,
                                const TchTrainerOptions *options, TchError *error)
{
    Visit visit;
    visit_begin(&visit);
    TchTrainer *trainer =
        visit_require(&visit, source, what) ? new_trainer(&visit, file, example, options) : NULL;
    visit_end(&visit, error);
    return trainer;
}

TchTrainer *tch_trainer_open(const char *path, const TchTensor *example, int count,
                             const TchTrainerOptions *options, TchError *error)
{
    return open_trainer(path, "the path", (File){path}, (Given){example, count}, options, error);
}

TchTrainer *tch_trainer_open_memory(const void *data, size_t size, const TchTensor *example,
                                    int count, const TchTrainerOptions *options, TchError *error)
{
    return open_trainer(data, "the config's data", (File){"<memory>", data, size},
                        (Given){example, count}, options, error);
}

void tch_trainer_close(TchTrainer *trainer)
{
    if (!trainer)
        return;
    if (trainer->job->context)
        library_enter_device(context_device(trainer->job->context), &(Error){0});
    arena_free(trainer->job->arena);
}

/* ---- Calls on a trainer that is open ---- */

/* Begins a visit. The trainer's graphs point at its job's error, so that is the one to use. */
static bool enter(Visit *visit, TchTrainer *trainer)
{
    visit_begin(visit);
    if (!visit_require(visit, trainer, "the trainer"))
        return false;
    visit->listener = trainer->listener;
    *trainer->job->error = (Error){0};
    return library_enter_device(context_device(trainer->job->context), trainer->job->error);
}

static TchStatus leave(Visit *visit, const TchTrainer *trainer, TchError *report)
{
    if (trainer && !failed(&visit->error))
        visit->error = *trainer->job->error;
    return visit_end(visit, report);
}

TchStatus tch_trainer_step(TchTrainer *trainer, const TchTensor *batch, int count, TchError *error)
{
    Visit visit;
    Samples samples = {0};
    if (enter(&visit, trainer) && take_batch(trainer, (Given){batch, count}, &samples)) {
        driven_step(&trainer->run, samples);
        note_progress(trainer);
    }
    return leave(&visit, trainer, error);
}

const TchProgress *tch_trainer_progress(const TchTrainer *trainer)
{
    return trainer ? &trainer->progress : NULL;
}

TchModel *tch_trainer_copy_model(TchTrainer *trainer, TchError *error)
{
    Visit visit;
    Arena *bytes = arena_new();
    File file = {0};
    if (enter(&visit, trainer))
        driven_save_model(&trainer->run, NULL, bytes, &file);
    TchModelOptions options = {sizeof options, .threads = 1, .listener = visit.listener};
    TchModel *model = leave(&visit, trainer, error) == TCH_OK
                          ? tch_model_open_memory(file.data, file.size, &options, error)
                          : NULL;
    if (model)
        arena_adopt(model->arena, bytes);
    else
        arena_free(bytes);
    return model;
}

TchStatus tch_trainer_save_model(TchTrainer *trainer, const char *path, TchError *error)
{
    Visit visit;
    if (enter(&visit, trainer) && visit_require(&visit, path, "the path"))
        driven_save_model(&trainer->run, path, NULL, NULL);
    return leave(&visit, trainer, error);
}

TchStatus tch_trainer_save_checkpoint(TchTrainer *trainer, const char *path, TchError *error)
{
    Visit visit;
    if (enter(&visit, trainer) && visit_require(&visit, path, "the path"))
        driven_save_checkpoint(&trainer->run, path);
    return leave(&visit, trainer, error);
}

/* What libtch has and libtch-mobile lacks: every kind of model, and every device. */
#include "api/caller.h"
#include "api/model.h"
#include "model/model.h"
#include "tensor/gpu_module.h"

const bool library_takes_memory = false;

static bool read_model(TchModel *own, Job *job, const File *file, const TchModelOptions *options)
{
    Overrides overrides = caller_overrides(job, options->overrides);
    Words picks = caller_words(job->arena, options->outputs);
    const char *weights = options->weights ? text_copy(job->arena, options->weights) : NULL;
    if (failed(job->error))
        return false;
    Model *model = file->data ? model_of_file(job, file, weights, &overrides)
                              : model_open(job, file->name, weights, &overrides);
    if (!model || !model_bundle(model, &picks, &own->bundle))
        return false;
    model_mention_weights(model);
    if (bundle_property(&own->bundle, "classes"))
        LIST_EACH (name, &model->data.schema.classes)
            LIST_PUSH(job->arena, &own->classes, *name);
    return true;
}

bool library_read_model(TchModel *model, File file, const TchModelOptions *options, Error *error)
{
    Job *job = caller_job(model->arena, options->flags);
    Arena *workers = arena_new(); /* they are not needed once it is open */
    const Device *device = device_open_cpu(job->error);
    job->context = device ? context_new(workers, device, options->threads, job->error) : NULL;
    bool is_read = job->context && read_model(model, job, &file, options);
    job->context = NULL;
    arena_free(workers);
    *error = *job->error;
    return is_read;
}

const Device *library_open_device(Arena *arena, const char *name, Error *error)
{
    return device_open(arena, name, visit_tell, error);
}

bool library_enter_device(const Device *device, Error *error)
{
    return !device->queue || gpu_enter(device, error);
}

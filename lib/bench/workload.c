/* Tells a config from a model. */
#include "bench/workload.h"

#include "io/format.h"
#include "model/hub/hub.h"
#include "model/runs.h"

/* NULL on error, or if the file is to be taken as a model. */
static Config *read_as_config(Job *job, const File *file, const WorkloadSettings *settings)
{
    if (settings->infers || settings->weights || settings->arrays.count ||
        hub_is_config(file->name) || format_of(file) != FORMAT_TEXT ||
        text_ends_with(file->name, ".onnx"))
        return NULL;
    Config *config = config_of_file(job->arena, file, job->error);
    bool trains = config && overrides_apply(settings->overrides, config, job->error) &&
                  section_entry(config_section(config, "data"), "train");
    return trains ? config : NULL;
}

Workload *workload_open(Job *job, const WorkloadSettings *settings)
{
    File file;
    const char *path = runs_resolve(job->arena, settings->path, job->error);
    if (!path || !file_read(job->arena, path, &file, job->error))
        return NULL;
    Config *config = read_as_config(job, &file, settings);
    if (failed(job->error))
        return NULL;
    if (config)
        return workload_of_config(job, config, settings);
    Model *model = model_of_file(job, &file, settings->weights, settings->overrides);
    return model ? workload_of_model(model, settings) : NULL;
}

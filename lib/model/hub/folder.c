/* Opens a hub folder, and reads the files in it. */
#include "model/hub/folder.h"

#include "base/path.h"
#include "io/json/json_file.h"
#include "model/runs.h"

bool hub_is_config(const char *path)
{
    return text_equal(path_name(path), HUB_CONFIG);
}

bool hub_is_cached(Arena *arena, const char *config)
{
    const char *snapshots = path_folder(arena, path_absolute(arena, path_folder(arena, config)));
    /* Compared as text, so that blobs/ cannot be a link to elsewhere. */
    const char *blobs = path_join(arena, path_folder(arena, snapshots), "blobs");
    return hub_is_config(config) && path_is_file(config) &&
           text_equal(path_name(snapshots), "snapshots") &&
           text_equal(path_folder(arena, path_absolute(arena, config)), blobs);
}

static bool hub_folder_open(Job *job, const File *config, HubFolder *folder)
{
    *folder = (HubFolder){job, config->name, json_file_parse(job->arena, config, job->error)};
    return folder->config != NULL;
}

bool hub_folder_read(const HubFolder *folder, const char *name, File *file)
{
    Job *job = folder->job;
    const char *path = path_join(job->arena, path_folder(job->arena, folder->config_path), name);
    Fence *fence = job->trusts_models ? NULL : fence_new(job->arena, folder->config_path, NULL);
    return !failed(job->error) && path_exists(path) && fence_check(fence, path, job->error) &&
           file_read(job->arena, path, file, job->error);
}

json_t *hub_folder_json(const HubFolder *folder, const char *name)
{
    Job *job = folder->job;
    File file;
    return hub_folder_read(folder, name, &file) ? json_file_parse(job->arena, &file, job->error)
                                                : NULL;
}

static bool take_schema(Model *model, const HubFolder *folder)
{
    if (!hub_read_text(folder, &model->data.schema))
        return false;
    if (model->data.schema.medium) {
        model->data.schema.task = TASK_UNKNOWN;
        model->data.is_learnt = true;
    }
    return true;
}

bool hub_take_schema(Model *model, const File *config)
{
    HubFolder folder;
    return hub_folder_open(model->job, config, &folder) && take_schema(model, &folder);
}

bool hub_open(Model *model, const File *config, Overrides *overrides)
{
    Job *job = model->job;
    HubFolder folder;
    Config *chosen =
        hub_folder_open(job, config, &folder) ? hub_architecture(&folder, model->fence) : NULL;
    if (!chosen || !overrides_apply(overrides, chosen, job->error) || !take_schema(model, &folder))
        return false;
    return model_build(model, chosen) || error_prefix(job->error, "%s", chosen->name);
}

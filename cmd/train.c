/* tch train */
#include "command.h"
#include "console.h"

#include "io/format.h"

static TrainOptions settings = {.watch = console_watch};

static const Option options[] = {
    {NULL, 'o', OPTION_TEXT, &settings.folder, "DIR", "the run folder; by default runs/NAME"},
    {"force", 0, OPTION_FLAG, &settings.force, NULL, "replace a run that is in the folder"},
    {0},
};

static Config *read_config(Job *job, const char *path)
{
    File file;
    if (!file_read(job->arena, path, &file, job->error))
        return NULL;
    FileFormat format = format_of(&file);
    if (format == FORMAT_TEXT || format == FORMAT_UNKNOWN)
        return config_of_file(job->arena, &file, job->error);
    fail_usage(job->error,
               "%s is %s, not a config; to start from weights, give a config and "
               "train.weights=FILE",
               file.name, format_title(format));
    return NULL;
}

static bool run(Job *job, Invocation *invocation)
{
    Config *config = read_config(job, operand(invocation, 0));
    Trained trained;
    if (!config || !overrides_apply(&invocation->overrides, config, job->error) ||
        !train(job, config, &settings, &trained))
        return false;
    job_tell(job, MESSAGE_NOTICE, "the run is in %s", trained.folder);
    puts(trained.last_line);
    return true;
}

const Command command_train = {
    .name = "train",
    .operands = "CONFIG",
    .summary = "Train a model, and fill a run folder",
    .details = "It prints the final metrics as JSON. tch-train(5) lists a config's keys.\n\n"
               "  tch train configs/fashion.ini train.epochs=5\n",
    .options = options,
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};

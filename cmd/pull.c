/* tch pull */
#include "command.h"
#include "console.h"

#include "pull/pull.h"

static PullRequest request = {.revision = "main", .watch = console_watch_transfer};

static const Option options[] = {
    {"revision", 0, OPTION_TEXT, &request.revision, "R", "a branch, a tag or a commit (main)"},
    {"file", 0, OPTION_TEXTS, &request.globs, "PATTERN",
     "fetch these files, and not the usual ones; repeatable"},
    {0},
};

static bool run(Job *job, Invocation *invocation)
{
    request.name = operand(invocation, 0);
    const char *folder = pull(job, &request);
    console_clear();
    if (folder)
        puts(folder);
    return folder;
}

const Command command_pull = {
    .name = "pull",
    .operands = "OWNER/NAME",
    .summary = "Fetch a model from the Hugging Face hub, and print its folder",
    .details = "It shares the cache of the hub's own tools, and reads HF_HOME, HF_TOKEN,\n"
               "HF_ENDPOINT and HF_HUB_OFFLINE as they do.\n\n"
               "  tch pull timm/resnet18.a1_in1k\n"
               "  tch pull Xenova/all-MiniLM-L6-v2 --file onnx/model.onnx\n",
    .options = options,
    .least_operands = 1,
    .most_operands = 1,
    .has_no_config = true,
    .is_light = true,
    .run = run,
};

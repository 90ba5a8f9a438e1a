/* tch init */
#include "command.h"

#include "model/starters/starter.h"

static TableHints hints;

static const Option options[] = {
    {"target", 0, OPTION_TEXTS, &hints.targets, "COLUMN,...",
     "the columns to predict; by default the last"},
    DECIMAL_OPTION(&hints.decimal),
    {0},
};

static bool run(Job *job, Invocation *invocation)
{
    bool has_hints = hints.targets.count || hints.decimal;
    const char *config = starter_config(job, operand(invocation, 0), has_hints ? &hints : NULL);
    if (config)
        fputs(config, stdout);
    return config;
}

const Command command_init = {
    .name = "init",
    .operands = "DATA",
    .summary = "Print a config that trains on some data",
    .details = "DATA is a folder with one folder of images or sounds for each class, a table,\n"
               "a text, or lines of JSON.\n\n"
               "  tch init photos/ > photos.ini && tch train photos.ini\n",
    .options = options,
    .least_operands = 1,
    .most_operands = 1,
    .has_no_config = true,
    .is_light = true,
    .run = run,
};

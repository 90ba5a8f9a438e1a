/* tch calc */
#include "command.h"

#include "model/calc/calc.h"

#include <stdlib.h>

static const char *output, *seed = "0";

static const Option options[] = {
    {NULL, 'o', OPTION_TEXT, &output, "FILE", "write an .npy or .npz file; - is standard output"},
    {"seed", 0, OPTION_TEXT, &seed, "N", "seed the random numbers"},
    {0},
};

static bool run(Job *job, Invocation *invocation)
{
    char *end;
    const Words *operands = &invocation->operands;
    Calculation calculation = {operand(invocation, 0), .seed = strtoll(seed, &end, 10)};
    if (*end || end == seed)
        return fail_usage(job->error, "--seed needs a whole number, not '%s'", seed);
    for (int i = 1; i < operands->count; i++)
        if (!calc_add_file(job, &calculation, operands->items[i]))
            return false;
    if (output)
        return calc_write(job, &calculation, output);
    const char *text = calc_text(job, &calculation);
    if (text)
        puts(text);
    return text;
}

const Command command_calc = {
    .name = "calc",
    .operands = "EXPR [NAME=FILE]...",
    .summary = "Evaluate an expression over arrays",
    .details =
        "EXPR is written as in a model file. FILE is an .npy file, or - for standard input;\n"
        "an .npz file needs no NAME, unless it is one of SciPy's sparse matrices.\n\n"
        "  tch calc 'x.softmax(-1).topk(3)' x=logits.npy\n",
    .options = options,
    .least_operands = 1,
    .most_operands = INT16_MAX,
    .names_inputs = true,
    .has_no_config = true,
    .is_light = true,
    .run = run,
};

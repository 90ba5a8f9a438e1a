/* tch calc */
#include "command.h"

#include "model/calc/calc.h"

#include <limits.h>

static const char *output;
static Calculation calculation;

static const Option options[] = {
    {NULL, 'o', OPTION_TEXT, &output, "FILE", "write an .npy or .npz file; - is standard output"},
    {"seed", 0, OPTION_SEED, &calculation.seed, "N", "of any random numbers; 0 by default"},
    {0},
};

static bool run(Job *job, Invocation *invocation)
{
    const Words *operands = &invocation->operands;
    calculation.expression = operand(invocation, 0);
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
    .most_operands = INT_MAX,
    .names_inputs = true,
    .has_no_config = true,
    .is_light = true,
    .run = run,
};

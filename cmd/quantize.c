/* tch quantize */
#include "command.h"

#include "base/path.h"
#include "io/table/numeral.h"
#include "model/runs.h"
#include "quantize/quantize.h"
#include "table.h"

#include <inttypes.h>
#include <math.h>
#include <unistd.h>

enum { USUAL_SAMPLES = 256, LARGEST_GROUP = 1024 };

static bool int8, int4, json;
static const char *output;
static QuantizeRequest request = {.skip.key = "--skip"};

static const Option options[] = {
    {"int8", 0, OPTION_FLAG, &int8, NULL, "8-bit weights, with a scale for each channel"},
    {"int4", 0, OPTION_FLAG, &int4, NULL, "4-bit weights, with a scale for each group"},
    {NULL, 'o', OPTION_TEXT, &output, "FILE", "the bytecode to write"},
    {"calibrate", 0, OPTION_TEXT, &request.data, "DATA",
     "fix the ranges of activations, and measure, on these samples"},
    {"samples", 0, OPTION_NUMBER, &request.most_samples, "N", "draw N of them; 256 by default"},
    {"skip", 0, OPTION_TEXTS, &request.skip.globs, "PATTERN",
     "leave the weights of this name in floats; repeatable"},
    {"group", 0, OPTION_NUMBER, &request.scheme.group, "N",
     "give every N weights a scale; 32 by default for --int4"},
    WEIGHTS_OPTION(&request.weights),
    TRANSFORM_OPTION,
    CLASSES_OPTION,
    JSON_OPTION(&json),
    {0},
};

static bool check_options(Error *error)
{
    int64_t group = request.scheme.group;
    if (int8 == int4)
        return fail_usage(error, "quantize needs exactly one of --int8 and --int4");
    if (!output)
        return fail_usage(error, "quantize needs a file to write; give -o FILE");
    if (path_has_extension(output, "onnx"))
        return fail_usage(
            error,
            "quantize writes bytecode; give -o FILE.bin, and then `tch export --onnx FILE.bin`");
    if (text_equal(output, "-") && (json || isatty(STDOUT_FILENO)))
        return fail_usage(error, "the model cannot share standard output with %s; give -o FILE",
                          json ? "--json" : "a terminal");
    if (group && (group < LEAST_GROUPED_BLOCK || group > LARGEST_GROUP || group & (group - 1)))
        return fail_usage(error, "--group must be a power of two from %d to %d",
                          LEAST_GROUPED_BLOCK, LARGEST_GROUP);
    return !request.most_samples || request.data ||
           fail_usage(error, "--samples counts those of --calibrate; give that too");
}

static const char *spell_error(Arena *arena, double error)
{
    return isnan(error) ? "-" : text_format(arena, "%.2f%%", 100 * error);
}

static const char *spell_scheme(Arena *arena, Scheme scheme)
{
    return !scheme.bits   ? "float"
           : scheme.group ? text_format(arena, "int%d/%" PRId64, scheme.bits, scheme.group)
                          : "int8";
}

static void print_report(Arena *arena, const Quantized *quantized)
{
    Table table = {arena, "lrllrr"};
    TABLE_ROW(&table, "layer", "count", "weights", "input", "weight error", "output error");
    LIST_EACH (layer, &quantized->layers)
        TABLE_ROW(&table, layer->name, text_format(arena, "%" PRId64, layer->count),
                  spell_scheme(arena, layer->scheme), rounding_names[layer->rounding],
                  spell_error(arena, layer->weight_error), spell_error(arena, layer->output_error));
    table_print(&table);
    printf("\nweights\t%s, from %s\n", numeral_bytes(arena, quantized->bytes_after),
           numeral_bytes(arena, quantized->bytes_before));
    if (quantized->samples)
        printf("samples\t%" PRId64 "\noutput error\t%s\n", quantized->samples,
               spell_error(arena, quantized->output_error));
}

static bool run(Job *job, Invocation *invocation)
{
    if (!check_options(job->error) || !runs_reserve_output(job->arena, output, job->error))
        return false;
    job->keeps_halves = true;
    request.path = operand(invocation, 0);
    request.overrides = &invocation->overrides;
    request.scheme.bits = int4 ? 4 : 8;
    request.scheme.group = int4 && !request.scheme.group ? USUAL_GROUP : request.scheme.group;
    request.most_samples = request.most_samples ? request.most_samples : USUAL_SAMPLES;
    Quantized quantized;
    if (!quantize_model(job, &request, &quantized) ||
        !bytecode_write(output, &quantized.bundle, job->error))
        return false;
    if (json)
        puts(quantized_json(job->arena, &quantized));
    else if (!text_equal(output, "-"))
        print_report(job->arena, &quantized);
    return true;
}

const Command command_quantize = {
    .name = "quantize",
    .operands = "MODEL --int8|--int4 -o FILE",
    .summary = "Write smaller, faster bytecode, and report each layer's error",
    .details = "DATA is a config, whose training set is used, or anything that infer takes.\n"
               "Without it, --int8 finds the range of each activation as the model runs.\n\n"
               "  tch quantize runs/fashion --int8 --calibrate configs/fashion.ini -o small.bin\n"
               "  tch quantize runs/poet --int4 --skip 'head.*' -o poet.bin\n",
    .options = options,
    .least_operands = 1,
    .most_operands = 1,
    .is_light = true,
    .run = run,
};

/* tch inspect */
#include "command.h"
#include "table.h"

#include "io/table/numeral.h"
#include "model/summary/diagram.h"

#include <inttypes.h>

enum { CLASSES_SHOWN = 20 };

static const char *weights;
static bool json, html, dot;

static const Option options[] = {
    WEIGHTS_OPTION(&weights),
    JSON_OPTION(&json),
    {"html", 0, OPTION_FLAG, &html, NULL, "draw a model, as a page for a browser"},
    {"dot", 0, OPTION_FLAG, &dot, NULL, "draw a model, for Graphviz"},
    {0},
};

static void print_layers(Arena *arena, const Summary *summary)
{
    Table table = {arena, "lllrr"};
    TABLE_ROW(&table, "layer", "class", "output shape", "parameters", "FLOPs");
    LIST_EACH (layer, &summary->layers)
        TABLE_ROW(&table, text_format(arena, "%*s%s", 2 * layer->depth, "", layer->name),
                  layer->class_name, layer->output ? shape_text(arena, &layer->output->shape) : "",
                  numeral_grouped(arena, (double)layer->parameters),
                  numeral_grouped(arena, layer->flops));
    table_print(&table);
}

static void print_tensors(Arena *arena, const NamedTensors *tensors)
{
    Table table = {arena, "lllr"};
    double total = 0;
    TABLE_ROW(&table, "name", "dtype", "shape", "elements");
    LIST_EACH (named, tensors) {
        Type type = tensor_type(&named->tensor);
        double count = (double)tensor_count(&named->tensor);
        TABLE_ROW(&table, named->name, dtype_names[type.dtype], shape_text(arena, &type.shape),
                  numeral_grouped(arena, count));
        total += count;
    }
    if (tensors->count > 1)
        TABLE_ROW(&table, "total", "", "", numeral_grouped(arena, total));
    table_print(&table);
}

static void print_totals(Arena *arena, const Summary *summary)
{
    const Model *model = summary->model;
    Table table = {arena, "ll"};
    LIST_EACH (input, &model->inputs)
        TABLE_ROW(&table, "input",
                  text_format(arena, "%s = %s", input->name, type_text(arena, &input->type)));
    LIST_EACH (output, &summary->outputs)
        TABLE_ROW(&table, "output",
                  text_format(arena, "%s = %s", output->name,
                              output->type ? type_text(arena, output->type) : "?"));
    if (model->onnx)
        TABLE_ROW(&table, "opset",
                  text_format(arena, "%" PRId64 "%s%s", model->onnx->opset,
                              *model->onnx->producer ? ", from " : "", model->onnx->producer));

    Text classes = {.arena = arena};
    const Words *names = &model->data.schema.classes;
    for (int i = 0; i < names->count && i < CLASSES_SHOWN; i++)
        text_append(&classes, "%s%s", i ? ", " : "", names->items[i]);
    if (names->count > CLASSES_SHOWN)
        text_append(&classes, ", and %d more", names->count - CLASSES_SHOWN);
    const char *sizes = summary_sizes(arena, summary);

    if (classes.length)
        TABLE_ROW(&table, "classes", text_string(&classes));
    if (model->step)
        TABLE_ROW(&table, "step", numeral_grouped(arena, (double)model->step));
    TABLE_ROW(&table, "parameters", numeral_grouped(arena, (double)summary->parameters));
    TABLE_ROW(&table, "FLOPs",
              text_format(arena, "%s%s%s", numeral_grouped(arena, summary->flops),
                          *sizes ? " " : "", sizes));
    putchar('\n');
    table_print(&table);
}

static bool draw(Job *job, const char *path, const Summary *summary)
{
    if (!summary->model)
        return fail_usage(job->error, "%s is not a model, so there is nothing to draw; %s", path,
                          text_equal(summary->kind, "weights") ? "give its model file"
                          : html                               ? "leave out --html"
                                                               : "leave out --dot");
    if (summary->obstacle)
        return fail(job->error, "%s", summary->obstacle);
    if (html) {
        fputs(summary_html(job->arena, summary), stdout);
    } else {
        Diagram diagram = diagram_of(job->arena, summary);
        fputs(diagram_dot(job->arena, &diagram), stdout);
    }
    return true;
}

static bool run(Job *job, Invocation *invocation)
{
    if (json + html + dot > 1)
        return fail_usage(job->error, "give only one of --json, --html and --dot");
    Summary summary;
    if (!summarize(job, operand(invocation, 0), weights, &invocation->overrides, &summary))
        return false;
    if (html || dot)
        return draw(job, operand(invocation, 0), &summary);
    if (json) {
        puts(summary_json(job->arena, &summary));
        return true;
    }
    /* The names of an ONNX model's layers tell nothing of its weights'. */
    bool lists_both = summary.layers.count && summary.tensors.count && summary.model->onnx;
    if (lists_both || !summary.layers.count)
        print_tensors(job->arena, &summary.tensors);
    if (lists_both)
        putchar('\n');
    if (summary.layers.count)
        print_layers(job->arena, &summary);
    if (summary.model)
        print_totals(job->arena, &summary);
    if (summary.obstacle)
        job_tell(job, MESSAGE_NOTICE, "%s", summary.obstacle);
    return true;
}

const Command command_inspect = {
    .name = "inspect",
    .operands = "FILE",
    .summary = "Describe a model, weights, arrays, an image or a sound",
    .details = "For a model it lists each layer's output shape, parameters and FLOPs.\n\n"
               "  tch inspect models/resnet18.ini args.size=128\n"
               "  tch inspect models/unet.ini --html >unet.html\n",
    .options = options,
    .least_operands = 1,
    .most_operands = 1,
    .is_light = true,
    .run = run,
};

/* tch check */
#include "command.h"
#include "table.h"

#include "io/table/numeral.h"
#include "model/report.h"
#include "train/check.h"

#include <inttypes.h>
#include <math.h>

enum { MOST_CLASSES_SHOWN = 40 };

static bool as_json;

static const Option options[] = {JSON_OPTION(&as_json), {0}};

static json_t *types_json(Arena *arena, const Input *items, int count)
{
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(list, json_pack("{so ss}", "name", report_text(items[i].name), "type",
                                              type_text(arena, &items[i].type)));
    return list;
}

static json_t *set_json(const SetCheck *set, const Words *classes)
{
    if (!set->dataset)
        return json_null();
    json_t *counts = json_array();
    for (int i = 0; i < classes->count; i++)
        json_array_append_new(counts, json_integer(set->by_class[i]));
    return json_pack("{sI sI so}", "samples", (json_int_t)set->dataset->count, "bad",
                     (json_int_t)set->bad, "by_class", counts);
}

static void print_json(Arena *arena, const Forecast *f)
{
    const Training *run = f->run;
    json_t *classes = json_array();
    LIST_EACH (name, &f->classes)
        json_array_append_new(classes, report_text(*name));
    const struct {
        const char *key;
        json_t *value;
    } entries[] = {
        {"task", json_string(task_names[run->model->data.schema.task])},
        {"inputs", types_json(arena, f->inputs.items, f->inputs.count)},
        {"outputs", types_json(arena, f->outputs.items, f->outputs.count)},
        {"classes", classes},
        {"train", set_json(&f->train, &f->classes)},
        {"valid", set_json(&f->valid, &f->classes)},
        {"parameters", json_integer(f->parameters)},
        {"trained", json_integer(f->trained)},
        {"state_bytes", json_integer((json_int_t)f->state_bytes)},
        {"work_bytes", json_integer((json_int_t)f->work_bytes)},
        {"device", json_string(context_device(run->job->context)->name)},
        {"steps", json_integer(run->recipe.total_steps)},
        {"step_seconds", report_real(f->step_seconds)},
        {"seconds", report_real(f->seconds)},
    };
    json_t *report = json_object();
    for (int i = 0; i < COUNT_OF(entries); i++)
        json_object_set_new(report, entries[i].key, entries[i].value);
    puts(report_finish(arena, report));
}

static const char *spell_time(Arena *arena, double seconds)
{
    static const struct {
        double seconds;
        const char *name;
    } units[] = {{86400, "days"}, {3600, "hours"}, {60, "minutes"}, {1, "s"}, {1e-3, "ms"}};
    int i = 0;
    while (i + 1 < COUNT_OF(units) && seconds < 2 * units[i].seconds)
        i++;
    double number = seconds / units[i].seconds;
    return text_format(arena, "%.*f %s", number < 1 ? 2 : number < 10, number, units[i].name);
}

static void add_set(Table *table, const char *name, const SetCheck *set)
{
    Arena *arena = table->arena;
    const char *bad =
        set->bad ? text_format(arena, ", of which %s bad", numeral_grouped(arena, (double)set->bad))
                 : "";
    TABLE_ROW(table, name,
              set->dataset ? text_format(arena, "%s samples%s",
                                         numeral_grouped(arena, (double)set->dataset->count), bad)
                           : "none");
}

static void print_summary(Arena *arena, const Forecast *f)
{
    const Training *run = f->run;
    Table table = {arena, "ll"};
    TABLE_ROW(&table, "task", task_names[run->model->data.schema.task]);
    LIST_EACH (input, &f->inputs)
        TABLE_ROW(&table, "input",
                  text_format(arena, "%s = %s", input->name, type_text(arena, &input->type)));
    LIST_EACH (output, &f->outputs)
        TABLE_ROW(&table, "output",
                  text_format(arena, "%s = %s", output->name, type_text(arena, &output->type)));
    add_set(&table, "train", &f->train);
    add_set(&table, "valid", &f->valid);
    TABLE_ROW(&table, "parameters",
              text_format(arena, "%s, of which %s trained",
                          numeral_grouped(arena, (double)f->parameters),
                          numeral_grouped(arena, (double)f->trained)));
    TABLE_ROW(&table, "steps", numeral_grouped(arena, (double)run->recipe.total_steps));
    if (!isnan(f->seconds)) {
        TABLE_ROW(
            &table, "memory",
            text_format(arena, "%s for weights, gradients and the optimiser, and %s for a step",
                        numeral_bytes(arena, f->state_bytes), numeral_bytes(arena, f->work_bytes)));
        TABLE_ROW(&table, "time",
                  text_format(arena, "about %s on %s, at %s a step", spell_time(arena, f->seconds),
                              context_device(run->job->context)->name,
                              spell_time(arena, f->step_seconds)));
    }
    table_print(&table);
}

static void print_classes(Arena *arena, const Forecast *f)
{
    Table table = {arena, f->valid.dataset ? "lrr" : "lr"};
    TABLE_ROW(&table, "class", "train", "valid");
    for (int i = 0; i < f->classes.count && i < MOST_CLASSES_SHOWN; i++)
        TABLE_ROW(&table, f->classes.items[i], numeral_grouped(arena, (double)f->train.by_class[i]),
                  f->valid.dataset ? numeral_grouped(arena, (double)f->valid.by_class[i]) : "");
    putchar('\n');
    table_print(&table);
    if (f->classes.count > MOST_CLASSES_SHOWN)
        printf("and %d more, which --json lists\n", f->classes.count - MOST_CLASSES_SHOWN);
}

static bool run(Job *job, Invocation *invocation)
{
    Config *config = train_read_config(job, operand(invocation, 0), &invocation->overrides);
    Forecast forecast;
    if (!config || !check_config(job, config, &forecast))
        return false;
    (as_json ? print_json : print_summary)(job->arena, &forecast);
    if (!as_json && forecast.classes.count)
        print_classes(job->arena, &forecast);
    return true;
}

const Command command_check = {
    .name = "check",
    .operands = "CONFIG",
    .summary = "Find what would stop a run, and what it would cost",
    .details = "It reads every sample and times a few steps, but writes nothing.\n\n"
               "  tch check configs/fashion.ini data.batch_size=256\n",
    .options = options,
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};

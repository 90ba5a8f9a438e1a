/* The first config for a table: a linear model, and a small network for what that misses. */
#include "base/path.h"
#include "data/table/table_set.h"
#include "io/format.h"
#include "io/json/json_lines.h"
#include "model/starters/starter.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum {
    SAMPLE_ROWS = 100,
    MOST_VALID_ROWS = 50000,
    FEWEST_EPOCHS = 2,
    MOST_EPOCHS = 200,
    VALIDATIONS = 4
};

/* What suits a table of up to so many rows. */
typedef struct {
    int64_t rows;
    int width, batch_size, steps;
    double lr, linear_lr, valid;
    double decay; /* times the rows, since a prior counts for less as the data grows */
} Scale;

static const Scale scales[] = {
    {1000, 64, 32, 600, 0.01, 0.06, 0.1, 4},
    {10000, 128, 64, 3000, 0.01, 0.05, 0.1, 1.5},
    {200000, 128, 256, 8000, 0.01, 0.02, 0.1, 1.5},
    {INT64_MAX, 128, 512, 15000, 0.01, 0.01, 0.05, 1.5},
};

typedef struct {
    Schema schema;
    const Table *table;
    int64_t rows;
    const Scale *scale;
    Words embedded; /* the columns with too many words for one-hots */
    bool has_numbers;
} Plan;

/* Prose has commas too, but not the same number in every line. A table that lacks only its header
 * is claimed too, so that it gets the right message. */
static double likeness(const Start *start)
{
    if (!start->file || is_json_lines(start->file))
        return 0;
    static const char *const extensions[] = {"csv", "tsv", "xlsx", "xls", "ods", "parquet"};
    for (int i = 0; i < COUNT_OF(extensions); i++)
        if (path_has_extension(start->path, extensions[i]))
            return 1;
    if (start->hints)
        return 1;
    Arena *arena = arena_new();
    Error error = {0};
    Csv *csv = csv_open(arena, start->file, NULL, &error);
    int rows = 0, sound = 0;
    for (CsvRow row; csv && rows < SAMPLE_ROWS && csv_next(csv, &row, &error); rows++)
        sound += !row.fault && csv_header(csv)->count > 1 &&
                 row.cells[csv_header(csv)->count - 1].length > 0;
    arena_free(arena);
    bool lacks_header = !csv && start->file->size && format_of(start->file) == FORMAT_TEXT;
    return lacks_header || (rows > 1 && sound >= 0.9 * rows) ? 0.95 : 0;
}

static void add_target(Job *job, Words *targets, const char *name)
{
    LIST_EACH (earlier, targets)
        if (text_equal(*earlier, name))
            fail_usage(job->error, "--target has the column '%s' twice", name);
    LIST_PUSH(job->arena, targets, name);
}

/* Commas part the targets, unless a column has them in its name. */
static bool take_hints(const Start *start, TableRequest *request)
{
    Job *job = start->job;
    request->decimal = csv_decimal_of(start->hints->decimal, "--decimal", job->error);
    const Csv *csv = csv_open(job->arena, start->file, NULL, job->error);
    if (!csv)
        return false;
    LIST_EACH (list, &start->hints->targets) {
        const char *separators = csv_find(csv, *list, job->error) < 0 ? "," : "";
        for (char *rest = text_copy(job->arena, *list), *name; (name = strsep(&rest, separators));)
            add_target(job, &request->targets, name);
    }
    request->targets_last = request->targets.count == 0;
    return !failed(job->error);
}

static bool study(const Start *start, Plan *plan)
{
    Job *job = start->job;
    TableRequest request = {.targets_last = true};
    if (start->hints && !take_hints(start, &request))
        return false;
    Inputs inputs = {&(Input){"x", {DTYPE_FLOAT32}}, 1};
    Opening opening = {job->arena, job->error, .inputs = &inputs, &plan->schema, .learns = true};
    TableSource source = {&request, &opening, *start->file};
    if (!table_learn(&source))
        return false;
    plan->table = plan->schema.state;
    plan->rows = source.count;
    for (plan->scale = scales; plan->rows > plan->scale->rows;)
        plan->scale++;
    LIST_EACH (coding, &plan->table->features)
        if (coding->words.count == MAX_ONE_HOT)
            LIST_PUSH(job->arena, &plan->embedded, coding->name);
    plan->has_numbers = plan->embedded.count < plan->table->features.count;
    return true;
}

static const char *quote_targets(const Start *start, const Plan *plan)
{
    Arena *arena = start->job->arena;
    const Codings *targets = &plan->table->targets;
    Text list = {.arena = arena};
    LIST_EACH (target, targets)
        text_append(&list, "%s%s", target == targets->items ? "" : ", ",
                    starter_quote(start, target->name));
    return text_format(arena, targets->count > 1 ? "[%s]" : "%s", text_string(&list));
}

static void write_data(Text *config, const Start *start, const Plan *plan)
{
    const char *target = quote_targets(start, plan);
    bool classifies = plan->schema.task == TASK_CLASSIFY;
    int columns = plan->table->features.count;
    text_append(config, "# Predicts %s, ", target);
    if (classifies)
        text_append(config, "one of %d classes,", plan->schema.classes.count);
    else if (plan->schema.task == TASK_MULTILABEL)
        text_append(config, "each yes or no,");
    else
        text_append(config, "%sa number,", plan->table->targets.count > 1 ? "each " : "");
    text_append(config,
                " from %d column%s of a table of %" PRId64 " rows.\n"
                "# Numbers are standardised, words become one-hots, and gaps are filled, all as "
                "the training rows\n# suggest; the trained model does the same to new rows.\n\n"
                "[data]\ntrain      = CSV(%s, target=%s",
                columns, columns == 1 ? "" : "s", plan->rows, start->quoted, target);
    if (plan->table->decimal)
        text_append(config, ", decimal='%c'", plan->table->decimal);
    for (int i = 0; i < plan->embedded.count; i++)
        text_append(config, "%s%s%s", i ? ", " : ", inputs={'words': [",
                    starter_quote(start, plan->embedded.items[i]),
                    i == plan->embedded.count - 1 ? "]}" : "");
    text_append(config,
                ")\nvalid      = %.2g # of the rows, kept from training to judge it by\n"
                "task       = %s\nbatch_size = %d\n\n",
                fmin(plan->scale->valid, (double)MOST_VALID_ROWS / (double)plan->rows),
                task_names[plan->schema.task], plan->scale->batch_size);
}

static void write_model(Text *config, const Plan *plan)
{
    bool embeds = plan->embedded.count > 0;
    const char *outputs = plan->schema.task == TASK_REGRESS
                              ? text_format(config->arena, "%d", plan->table->targets.count)
                              : "len(data.classes)";
    text_append(config,
                "[args]\n"
                "width    = %d # of the hidden layers\n"
                "decay    = %.2g # raise it if valid_loss climbs; lower it if loss stays high\n"
                "features = %s%s%s\n"
                "outputs  = %s\n\n[inputs]\n%s%s\n",
                plan->scale->width, plan->scale->decay / (double)plan->rows,
                plan->has_numbers ? "data.features" : "", plan->has_numbers && embeds ? " + " : "",
                embeds ? "8 * len(data.categories)" : "", outputs,
                plan->has_numbers ? "x = float32[batch, data.features]\n" : "",
                embeds ? "words = int64[batch, len(data.categories)]\n" : "");
    text_append(config,
                "# A linear model, and a network for what that misses.\n"
                "[model]\n"
                "linear = Linear(features, outputs)\n"
                "deep   = Sequential(Linear(features, width), SiLU(), Linear(width, width), "
                "SiLU(),\n"
                "                    Linear(width, outputs))\n");
    if (!embeds) {
        text_append(config, "forward(x) = linear(x) + deep(x)\n\n");
        return;
    }
    text_append(
        config,
        "# A column of many words gets a short vector for each, in place of one-hots.\n"
        "vectors = ModuleList([Embedding(count, 8) for count in data.categories])\n"
        "init() =\n"
        "    for vector in vectors:\n"
        "        nn.init.normal_(vector.weight, std=0.01)\n"
        "forward(%swords) =\n"
        "    x = torch.cat(%s[vector(words[:, i]) for i, vector in enumerate(vectors)], 1)\n"
        "    linear(x) + deep(x)\n\n",
        plan->has_numbers ? "x, " : "", plan->has_numbers ? "[x] + " : "");
}

static void write_training(Text *config, const Plan *plan)
{
    static const char *const losses[] = {[TASK_CLASSIFY] = "CrossEntropyLoss()",
                                         [TASK_MULTILABEL] = "BCEWithLogitsLoss()",
                                         [TASK_REGRESS] = "MSELoss()"};
    const Scale *scale = plan->scale;
    int64_t steps = ceil_div(plan->rows, scale->batch_size); /* in an epoch, roughly */
    int64_t epochs = min_i64(max_i64(ceil_div(scale->steps, steps), FEWEST_EPOCHS), MOST_EPOCHS);
    text_append(
        config,
        "[train]\n"
        "loss      = %s\n"
        "optimizer = Adam(lr=%g, weight_decay=decay)\n"
        "# The linear model learns first, and the network grows only where the data bears it out.\n"
        "groups    = {\"linear.*\": {\"lr\": %g, \"weight_decay\": decay / 10}}\n"
        "scheduler = OneCycleLR(max_lr=%g, total_steps=total_steps)\n"
        "epochs    = %" PRId64 "\n",
        losses[plan->schema.task], scale->lr, scale->linear_lr, scale->lr, epochs);
    text_append(
        config,
        "# Seldom, or an early model would be kept for its luck on the few validation rows.\n"
        "valid_every = %" PRId64 "\n",
        ceil_div(epochs * steps, VALIDATIONS));
}

static bool write_config(const Start *start, Text *config)
{
    Plan plan = {{.task = TASK_UNKNOWN}};
    if (!study(start, &plan))
        return false;
    write_data(config, start, &plan);
    write_model(config, &plan);
    write_training(config, &plan);
    return true;
}

const Starter table_starter = {likeness, write_config, .takes_hints = true};

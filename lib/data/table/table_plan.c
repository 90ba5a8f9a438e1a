/* Gives each column of a table its use. */
#include "data/table/table_plan.h"

#include "io/table/folding.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { FEW_CLASSES = 20, COMMON_ROWS = 10, SHORTEST_SLIP = 4 };

typedef struct {
    const TableRequest *request;
    const Survey *survey;
    const Opening *opening;
    const CsvHeader *header;
    Error *error;
    Table *table;
    enum { UNUSED, PREDICTED, SUPPLIED } * uses; /* by column */
} Planner;

static void tell(const Planner *planner, int column, const char *news)
{
    const Opening *opening = planner->opening;
    const char *name = planner->header->names[column];
    if (opening->listener)
        opening->listener(*name ? text_format(opening->arena, "%s: the column '%s' %s",
                                              planner->header->file, name, news)
                                : text_format(opening->arena, "%s: column %d %s",
                                              planner->header->file, column + 1, news));
}

static Coding coding_of(const Planner *planner, int column, const char *input, CodingKind kind)
{
    const char *name = text_copy(planner->opening->arena, planner->header->names[column]);
    return (Coding){name, input, kind, .deviation = 1};
}

/* ---- Targets ---- */

int plan_first_target(const TableRequest *request, const Csv *csv, Error *error)
{
    if (request->targets_last)
        return csv_header(csv)->count - 1;
    return request->targets.count ? csv_require(csv, request->targets.items[0], error) : -1;
}

static bool holds_truths(const ColumnProfile *profile)
{
    LIST_EACH (tally, &profile->values.list)
        if (word_truth((*tally)->word) < 0)
            return false;
    return true;
}

/* Whether whole numbers stand for classes, and not for amounts. */
static bool counts_classes(const ColumnProfile *profile, const char *name)
{
    int different = profile->values.list.count;
    bool is_called_so = !strcasecmp(name, "class") || !strcasecmp(name, "label");
    return (different <= FEW_CLASSES || is_called_so) &&
           (different <= 2 || 3 * (int64_t)different <= profile->numbers);
}

/* The loss is not built until the model is, which may need the classes, so its text must do. */
static TaskKind task_of_loss(const char *loss)
{
    static const struct {
        const char *word;
        TaskKind task;
    } signs[] = {
        {"CrossEntropyLoss", TASK_CLASSIFY},
        {"F.cross_entropy", TASK_CLASSIFY},
        {"MSELoss", TASK_REGRESS},
        {"mse_loss", TASK_REGRESS},
        {"L1Loss", TASK_REGRESS},
        {"l1_loss", TASK_REGRESS},
        {"HuberLoss", TASK_REGRESS},
        {"huber_loss", TASK_REGRESS},
        {"PoissonNLLLoss", TASK_REGRESS},
        {"GaussianNLLLoss", TASK_REGRESS},
        {"NLLLoss", TASK_CLASSIFY},
    };
    for (int i = 0; loss && i < COUNT_OF(signs); i++)
        if (strstr(loss, signs[i].word))
            return signs[i].task;
    return TASK_UNKNOWN;
}

static TaskKind infer_task(const Planner *planner, const int *columns, int count)
{
    const ColumnProfile *profiles = planner->survey->profiles, *first = &profiles[*columns];
    TaskKind suggested = task_of_loss(planner->opening->loss);
    if (count == 1 && (planner->opening->schema->classes.count || column_is_words(first)))
        return TASK_CLASSIFY;
    if (suggested == TASK_REGRESS)
        return TASK_REGRESS;
    if (count == 1)
        return first->fractions == 0 && (suggested == TASK_CLASSIFY ||
                                         counts_classes(first, planner->header->names[*columns]))
                   ? TASK_CLASSIFY
                   : TASK_REGRESS;
    for (int i = 0; i < count; i++)
        if (!holds_truths(&profiles[columns[i]]))
            return TASK_REGRESS;
    return TASK_MULTILABEL;
}

/* A slip of typing would otherwise become a class unnoticed. */
static void tell_of_slips(const Planner *planner, int column)
{
    const Tallies *values = &planner->survey->profiles[column].values;
    for (int i = 0; values->list.count <= FEW_CLASSES && i < values->list.count; i++) {
        const Tally *rare = values->list.items[i];
        Suggestion nearest = {.word = rare->word};
        if (rare->count > 1 || strlen(rare->word) < SHORTEST_SLIP)
            continue;
        LIST_EACH (other, &values->list)
            if ((*other)->count >= COMMON_ROWS)
                suggestion_offer(&nearest, (*other)->word);
        if (nearest.best)
            tell(planner, column,
                 text_format(planner->opening->arena,
                             "has '%s' in one row, as a class of its own%s", rare->word,
                             suggestion_hint(&nearest)));
    }
}

static void find_classes(const Planner *planner, int column, Words *classes)
{
    Arena *arena = planner->opening->arena;
    const ColumnProfile *profile = &planner->survey->profiles[column];
    const char *file = planner->header->file, *name = planner->header->names[column];
    bool is_words = column_is_words(profile);
    LIST_EACH (tally, &profile->values.list)
        if (is_words || (*tally)->is_number)
            LIST_PUSH(arena, classes, text_copy(arena, (*tally)->word));
    table_sort_words(classes);
    tallies_report(&profile->values, file, name, planner->opening->listener);
    if (is_words)
        tell_of_slips(planner, column);
    if (profile->overflowed || (is_words && column_identifies(profile, name)))
        fail(planner->error,
             "%s: the values of '%s' seldom repeat, so they are no classes to predict; name "
             "another column as the target",
             file, name);
    if (classes->count < 2)
        fail(planner->error,
             "%s: the target '%s' has %s, so there is nothing to learn; name another column as "
             "the target",
             file, name, classes->count ? "the same value in every row" : "no values");
}

static void plan_targets(Planner *planner)
{
    const TableRequest *request = planner->request;
    const Csv *csv = planner->survey->csv;
    Arena *arena = planner->opening->arena;
    Schema *schema = planner->opening->schema;
    int count = request->targets_last ? 1 : request->targets.count;
    int *columns = NEW_ARRAY(arena, int, count);
    for (int i = 0; i < count; i++)
        columns[i] = i ? csv_require(csv, request->targets.items[i], planner->error)
                       : plan_first_target(request, csv, planner->error);
    if (count == 0 || failed(planner->error))
        return;
    if (schema->task == TASK_UNKNOWN)
        schema->task = infer_task(planner, columns, count);
    bool classifies = schema->task == TASK_CLASSIFY, has_labels = schema->task == TASK_MULTILABEL;
    if (classifies ? count > 1 : !has_labels && schema->task != TASK_REGRESS)
        fail_usage(planner->error, "task = %s does not suit %d target column%s of %s; write %s",
                   task_names[schema->task], count, count == 1 ? "" : "s", planner->header->file,
                   count == 1 ? "classify or regress" : "multilabel or regress");
    if (classifies && schema->classes.count == 0)
        find_classes(planner, *columns, &schema->classes);
    bool names_labels = has_labels && schema->classes.count == 0;
    CodingKind kind = classifies ? CODING_INDEX : has_labels ? CODING_ONE_HOT : CODING_NUMBER;
    for (int i = 0; i < count; i++) {
        Coding target = coding_of(planner, columns[i], NULL, kind);
        LIST_PUSH(arena, &planner->table->targets, target);
        if (names_labels)
            LIST_PUSH(arena, &schema->classes, target.name);
        planner->uses[columns[i]] = PREDICTED;
    }
}

/* ---- Features ---- */

static void add_dates(Planner *planner, int column, const Input *input)
{
    const ColumnProfile *profile = &planner->survey->profiles[column];
    Coding coding = coding_of(planner, column, input->name, CODING_NUMBER);
    coding.is_date = true;
    coding.order = profile->order == ORDER_MIXED ? ORDER_UNKNOWN : profile->order;
    if (profile->needs_order && !coding.order)
        tell(planner, column,
             "does not show whether days or months come first, so it is left out; write its dates "
             "as in 2024-01-31");
    else
        LIST_PUSH(planner->opening->arena, &planner->table->features, coding);
}

/* A column that was asked for by name is left out only if it would swamp the input. */
static void add_feature(Planner *planner, int column, const Input *input, bool is_named)
{
    const ColumnProfile *profile = &planner->survey->profiles[column];
    const char *name = planner->header->names[column];
    CodingKind kind = !dtype_is_float(input->type.dtype) ? CODING_INDEX
                      : column_is_words(profile)         ? CODING_ONE_HOT
                                                         : CODING_NUMBER;
    if (!is_named && profile->numbers + profile->words == 0) {
        if (*name)
            tell(planner, column, "is empty, so it is left out");
    } else if (!*name) {
        tell(planner, column, "has no name, so it is left out");
    } else if (!is_named && kind == CODING_ONE_HOT && profile->values.list.count == 1 &&
               profile->words == planner->survey->rows) {
        tell(planner, column, "has the same word in every row, so it is left out");
    } else if (kind == CODING_ONE_HOT && column_is_dates(profile)) {
        add_dates(planner, column, input);
    } else if ((!is_named || kind == CODING_ONE_HOT) && column_identifies(profile, name)) {
        tell(planner, column,
             2 * profile->dates > profile->words
                 ? "has cells that are no dates among its dates, so it is left out; correct or "
                   "empty them"
                 : "holds identifiers or free text, so it is left out");
    } else {
        if (kind == CODING_ONE_HOT && profile->numbers > profile->words)
            tell(planner, column, "has words among its numbers, so all are taken as words");
        LIST_PUSH(planner->opening->arena, &planner->table->features,
                  coding_of(planner, column, input->name, kind));
    }
}

static const Supply *supply_for(const TableRequest *request, const Input *input)
{
    LIST_EACH (supply, &request->supplies)
        if (text_equal(supply->input, input->name))
            return supply;
    return NULL;
}

/* Checks the request's inputs, and marks their columns. */
static void reserve_columns(Planner *planner)
{
    const Inputs *inputs = planner->opening->inputs;
    LIST_EACH (supply, &planner->request->supplies) {
        Suggestion nearest = {.word = supply->input};
        bool exists = false;
        LIST_EACH (input, inputs) {
            suggestion_offer(&nearest, input->name);
            exists = exists || text_equal(input->name, supply->input);
        }
        if (!exists)
            fail_usage(planner->error, "CSV gives columns to '%s', which is not in [inputs]%s",
                       supply->input, suggestion_hint(&nearest));
        LIST_EACH (name, &supply->columns) {
            int column = csv_require(planner->survey->csv, *name, planner->error);
            if (column >= 0 && planner->uses[column] == PREDICTED)
                fail_usage(planner->error,
                           "the column '%s' is the target, so it cannot feed '%s' too; name "
                           "another with target=",
                           *name, supply->input);
            if (column >= 0)
                planner->uses[column] = SUPPLIED;
        }
    }
    if (inputs->count > planner->request->supplies.count + 1)
        fail_usage(planner->error,
                   "the model has %d inputs, so CSV must be told the columns of all but one, as in "
                   "inputs={\"%s\": [\"%s\"]}",
                   inputs->count, inputs->items[0].name, planner->header->names[0]);
}

static int by_name(const void *left, const void *right)
{
    const Coding *a = left, *b = right;
    int order = folded_compare(a->name, b->name);
    return order ? order : strcmp(a->name, b->name);
}

/* Columns that are not asked for go by name, so that their order in the file does not matter. */
static void plan_input(Planner *planner, const Input *input)
{
    const Supply *supply = supply_for(planner->request, input);
    int before = planner->table->features.count;
    for (int i = 0; supply && i < supply->columns.count; i++)
        add_feature(planner,
                    csv_find(planner->survey->csv, supply->columns.items[i], planner->error), input,
                    true);
    for (int column = 0; !supply && column < planner->header->count; column++)
        if (planner->uses[column] == UNUSED)
            add_feature(planner, column, input, false);
    Codings *features = &planner->table->features;
    if (features->count == before)
        fail(planner->error,
             "%s has no column left to feed the input '%s'; add one, or name one with inputs=",
             planner->header->file, input->name);
    else if (!supply)
        qsort(features->items + before, (size_t)(features->count - before), sizeof(Coding),
              by_name);
}

Table *plan_table(const TableRequest *request, const Survey *survey, const Opening *opening)
{
    const CsvHeader *header = csv_header(survey->csv);
    Planner planner = {request, survey,         opening,
                       header,  opening->error, NEW(opening->arena, Table)};
    planner.uses = arena_alloc(opening->arena, (size_t)header->count * sizeof *planner.uses);
    if (header->count == 1 && (request->targets_last || request->targets.count))
        fail(opening->error,
             "%s has only one column; part its cells with commas, semicolons, tabs or bars",
             header->file);
    planner.table->decimal = request->decimal;
    plan_targets(&planner);
    reserve_columns(&planner);
    LIST_EACH (input, opening->inputs)
        if (!failed(opening->error))
            plan_input(&planner, input);
    return failed(opening->error) ? NULL : planner.table;
}

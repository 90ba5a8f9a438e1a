/* tch eval */
#include "command.h"

#include "table.h"
#include "train/evaluator/evaluation.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_CLASSES_DRAWN = 20, LONGEST_HEADINGS = 72 };

static const char *weights, *decimal;
static bool json;

static const Option options[] = {
    WEIGHTS_OPTION(&weights), DECIMAL_OPTION(&decimal), TRANSFORM_OPTION,
    CLASSES_OPTION,           JSON_OPTION(&json),       {0},
};

static const char *spell_count(Arena *arena, int64_t count)
{
    return text_format(arena, "%" PRId64, count);
}

static const char *spell_score(Arena *arena, ClassCounts counts, Score score)
{
    return text_format(arena, "%.4f", class_score(counts, score));
}

static void print_classes(Arena *arena, const Evaluation *evaluation)
{
    const Confusion *confusion = evaluation->confusion;
    Table table = {arena, "lrrrr"};
    TABLE_ROW(&table, "class", "precision", "recall", evaluation->score_name, "support");
    for (int64_t c = 0; c < confusion->classes; c++) {
        ClassCounts counts = confusion->counts[c];
        TABLE_ROW(
            &table, confusion_name(arena, confusion, c),
            spell_score(arena, counts, SCORE_PRECISION), spell_score(arena, counts, SCORE_RECALL),
            spell_score(arena, counts, evaluation->score), spell_count(arena, counts.support));
    }
    putchar('\n');
    table_print(&table);
}

/* Where the names would make it too wide, the classes are numbered instead. */
static void print_matrix(Arena *arena, const Confusion *confusion)
{
    int classes = (int)confusion->classes;
    char alignment[MOST_CLASSES_DRAWN + 2] = "l";
    const char *cells[MOST_CLASSES_DRAWN + 1] = {"true \\ predicted"};
    size_t length = 0;
    for (int c = 0; c < classes; c++) {
        alignment[c + 1] = 'r';
        cells[c + 1] = confusion_name(arena, confusion, c);
        length += strlen(cells[c + 1]) + 2;
    }
    bool is_numbered = length > LONGEST_HEADINGS && confusion->schema->classes.count;
    for (int c = 0; is_numbered && c < classes; c++)
        cells[c + 1] = spell_count(arena, c);
    Table table = {arena, alignment};
    table_add_row(&table, cells);
    for (int truth = 0; truth < classes; truth++) {
        const char *name = confusion_name(arena, confusion, truth);
        cells[0] = is_numbered ? text_format(arena, "%2d %s", truth, name) : name;
        for (int guess = 0; guess < classes; guess++)
            cells[guess + 1] = spell_count(arena, confusion->matrix[truth * classes + guess]);
        table_add_row(&table, cells);
    }
    putchar('\n');
    table_print(&table);
}

static void print_mistakes(Arena *arena, const Confusion *confusion)
{
    Mistake mistakes[MISTAKES_REPORTED];
    int count = confusion_commonest(confusion, COUNT_OF(mistakes), mistakes);
    if (count == 0)
        return;
    Table table = {arena, "llr"};
    TABLE_ROW(&table, "true", "predicted", "count");
    for (int i = 0; i < count; i++)
        TABLE_ROW(&table, confusion_name(arena, confusion, mistakes[i].truth),
                  confusion_name(arena, confusion, mistakes[i].guess),
                  spell_count(arena, mistakes[i].cases));
    putchar('\n');
    table_print(&table);
}

static bool run(Job *job, Invocation *invocation)
{
    job->trusts_models = true; /* it measures with the data and the teacher that a run names */
    Evaluation evaluation;
    if (!evaluate_model(job, operand(invocation, 0), weights, operand(invocation, 1), decimal,
                        &invocation->overrides, &evaluation))
        return false;
    if (json) {
        puts(evaluation_json(job->arena, &evaluation));
        return true;
    }
    LIST_EACH (metric, &evaluation.metrics)
        printf(metric->is_count ? "%s\t%.0f\n" : "%s\t%.6g\n", metric->name, metric->value);
    const Confusion *confusion = evaluation.confusion;
    if (confusion)
        print_classes(job->arena, &evaluation);
    if (confusion && confusion->matrix)
        (confusion->classes <= MOST_CLASSES_DRAWN ? print_matrix : print_mistakes)(job->arena,
                                                                                   confusion);
    return true;
}

const Command command_eval = {
    .name = "eval",
    .operands = "MODEL [DATA]",
    .summary = "Measure a model's loss and metrics, class by class",
    .details = "DATA is a config, whose validation set is used; an .npz file; or a folder,\n"
               "table, text or lines of JSON like those that the model was trained on.\n"
               "By default it is the model's own validation set.\n\n"
               "  tch eval runs/fashion\n"
               "  tch eval runs/pets/model.bin photos/test\n",
    .options = options,
    .least_operands = 1,
    .most_operands = 2,
    .works_in_team = true,
    .run = run,
};

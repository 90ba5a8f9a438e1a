/* Spells an evaluation in JSON. */
#include "train/evaluator/evaluation.h"

#include "model/report.h"

enum { MOST_CLASSES_SPELT_IN_MATRIX = 256 };

static json_t *name_of(Arena *arena, const Confusion *confusion, int64_t index)
{
    return report_text(confusion_name(arena, confusion, index));
}

static json_t *list_classes(Arena *arena, const Evaluation *evaluation)
{
    const Confusion *confusion = evaluation->confusion;
    json_t *rows = json_array();
    for (int64_t c = 0; c < confusion->classes; c++) {
        ClassCounts counts = confusion->counts[c];
        json_array_append_new(rows,
                              json_pack("{so sf sf sf sI}", "class", name_of(arena, confusion, c),
                                        "precision", class_score(counts, SCORE_PRECISION), "recall",
                                        class_score(counts, SCORE_RECALL), evaluation->score_name,
                                        class_score(counts, evaluation->score), "support",
                                        (json_int_t)counts.support));
    }
    return rows;
}

static json_t *list_matrix(const Confusion *confusion)
{
    json_t *rows = json_array();
    const int64_t *cell = confusion->matrix;
    for (int64_t truth = 0; truth < confusion->classes; truth++) {
        json_t *row = json_array();
        for (int64_t guess = 0; guess < confusion->classes; guess++)
            json_array_append_new(row, json_integer(*cell++));
        json_array_append_new(rows, row);
    }
    return rows;
}

static json_t *list_mistakes(Arena *arena, const Confusion *confusion)
{
    Mistake mistakes[MISTAKES_REPORTED];
    json_t *rows = json_array();
    for (int i = 0, count = confusion_commonest(confusion, COUNT_OF(mistakes), mistakes); i < count;
         i++)
        json_array_append_new(
            rows, json_pack("{so so sI}", "true", name_of(arena, confusion, mistakes[i].truth),
                            "predicted", name_of(arena, confusion, mistakes[i].guess), "count",
                            (json_int_t)mistakes[i].cases));
    return rows;
}

const char *evaluation_json(Arena *arena, const Evaluation *evaluation)
{
    const Confusion *confusion = evaluation->confusion;
    json_t *object = metrics_object(&evaluation->metrics);
    if (confusion)
        json_object_set_new(object, "per_class", list_classes(arena, evaluation));
    if (confusion && confusion->matrix) {
        if (confusion->classes <= MOST_CLASSES_SPELT_IN_MATRIX)
            json_object_set_new(object, "confusion_matrix", list_matrix(confusion));
        json_object_set_new(object, "confusions", list_mistakes(arena, confusion));
    }
    return report_finish(arena, object);
}

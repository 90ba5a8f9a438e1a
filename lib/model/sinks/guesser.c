/* Turns scores into labels and their probabilities. */
#include "model/sinks/guesser.h"

#include "base/encoding.h"
#include "data/media/text.h"
#include "model/properties.h"
#include "model/sinks/masks.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Reads the last scores of an output, which for a text are those of the next token. A lone score is
 * the last class's. */
static double *read_scores(Guesser *guesser, const Tensor *output)
{
    double *scores = guesser->scores;
    scores[0] = 0;
    dtype_convert(scores + guesser->classes - guesser->width, DTYPE_FLOAT64, 1,
                  tensor_at(output, tensor_count(output) - guesser->width), output->dtype, 1,
                  guesser->width);
    return scores;
}

static void rank_classes(Guesser *guesser)
{
    const double *scores = guesser->scores;
    int64_t *best = guesser->best;
    for (int64_t next = 0; next < guesser->classes; next++) {
        int64_t place = min_i64(next, guesser->most);
        /* Of equal scores the first wins. */
        for (; place > 0 && scores[best[place - 1]] < scores[next]; place--)
            best[place] = best[place - 1];
        best[place] = next;
    }
}

/* Each of these ranks the classes and leaves their probabilities in place of the scores. */

static bool weigh_rivals(Guesser *guesser, const Tensor *output)
{
    double *scores = read_scores(guesser, output), total = 0;
    if (guesser->width == 1 && guesser->is_normalized)
        scores[0] = 1 - scores[1];
    rank_classes(guesser);
    double highest = scores[guesser->best[0]];
    for (int64_t i = 0; i < guesser->classes; i++) {
        scores[i] = guesser->is_normalized ? scores[i] : exp(scores[i] - highest);
        total += scores[i];
    }
    for (int i = 0; i < guesser->most; i++)
        scores[guesser->best[i]] /= total;
    return isfinite(total) && total > 0;
}

static bool weigh_separately(Guesser *guesser, const Tensor *output)
{
    double *scores = read_scores(guesser, output), total = 0;
    rank_classes(guesser);
    for (int64_t i = 0; i < guesser->classes; i++) {
        scores[i] = guesser->is_normalized ? scores[i] : 1 / (1 + exp(-scores[i]));
        total += scores[i];
    }
    return isfinite(total);
}

static bool weigh_areas(Guesser *guesser, const Tensor *output)
{
    Arena *arena = arena_new();
    ScoreMap map;
    bool is_sound = score_map_read(arena, output, guesser->is_normalized, &map);
    int64_t area = map.height * map.width;
    memset(guesser->scores, 0, (size_t)guesser->classes * sizeof *guesser->scores);
    for (int64_t i = 0; i < area; i++)
        guesser->scores[map.winners[i]]++;
    arena_free(arena);
    for (int64_t i = 0; i < guesser->classes; i++)
        guesser->scores[i] /= (double)area;
    rank_classes(guesser);
    return is_sound;
}

static const struct {
    bool (*weigh)(Guesser *guesser, const Tensor *output);
    bool is_choosy;
    double bar; /* that a label must pass, if so */
} manners[TASK_UNKNOWN + 1] = {
    [TASK_CLASSIFY] = {weigh_rivals},
    [TASK_MULTILABEL] = {weigh_separately, true, 0.5},
    [TASK_SEGMENT] = {weigh_areas, true, 0},
    [TASK_GENERATE] = {weigh_rivals},
};

bool guesser_guess(Guesser *guesser, const Tensor *output, Record *record)
{
    if (tensor_count(output) == 0 || !manners[guesser->task].weigh(guesser, output))
        return false;
    record->guesses = guesser->guesses;
    for (int i = 0; i < guesser->most; i++) {
        Guess guess = {guesser->labels[guesser->best[i]], guesser->scores[guesser->best[i]]};
        if (!guesser->is_choosy || guess.probability > manners[guesser->task].bar)
            guesser->guesses[record->guess_count++] = guess;
    }
    return true;
}

/* A byte that is no text by itself is spelt <0xC3>. */
static const char *spell_token(Arena *arena, const Tokenizer *tokenizer, int64_t token)
{
    Text bytes = {.arena = arena}, label = {.arena = arena};
    tokenizer_decode(tokenizer, token, &bytes);
    for (size_t done = 0, span; done < bytes.length; done += span ? span : 1) {
        const char *rest = bytes.data + done;
        span = utf8_span((const uint8_t *)rest, strlen(rest));
        if (span)
            text_append_bytes(&label, rest, span);
        else
            text_append(&label, "<0x%02X>", (uint8_t)*rest);
    }
    return text_string(&label);
}

static const char *name_class(const Guesser *guesser, Arena *arena, const Schema *schema,
                              int64_t index)
{
    if (guesser->task == TASK_GENERATE && schema->medium == &text_medium && schema->state)
        return spell_token(arena, ((const TextState *)schema->state)->tokenizer, index);
    return schema_class_name(arena, schema, guesser->classes, index);
}

/* 0 for an output that does not suit the task. */
static int64_t measure_width(TaskKind task, const Value *scores)
{
    int rank = value_rank(scores);
    if (task == TASK_SEGMENT && rank != 4)
        return rank == 3 && dtype_is_float(scores->type.dtype);
    if (task != TASK_SEGMENT && !(task == TASK_GENERATE && rank == 3))
        return scores_width(scores);
    Dim width = value_dim(scores, task == TASK_SEGMENT ? 1 : 2);
    return dim_is_known(width) ? width.constant : 0;
}

static bool ends_in_probabilities(const Guesser *guesser, const Value *scores)
{
    while (scores->node && scores->node->op->is_view)
        scores = scores->node->inputs[0];
    const Node *softmax = value_made_by(scores, &op_softmax);
    if (guesser->width == 1 || guesser->task == TASK_MULTILABEL)
        return value_mapped_by(scores, SCALAR_SIGMOID);
    return softmax && !((const SoftmaxAttributes *)softmax->attributes)->log;
}

bool guesser_start(Guesser *guesser, const Model *model, const Bundle *bundle, int64_t top)
{
    Arena *arena = model->job->arena;
    const Value *scores = bundle->graph->outputs.items[0].value;
    const char *name = bundle_property(bundle, "task");
    int position = name ? text_position(name, task_names) : -1;
    bool has_labels = position >= 0 && position != TASK_REGRESS;
    TaskKind task = has_labels ? (TaskKind)position : TASK_CLASSIFY;
    int64_t width = measure_width(task, scores);
    bool suits = width >= 1 && width <= INT32_MAX && (has_labels || value_rank(scores) == 2);
    *guesser = (Guesser){TASK_UNKNOWN};
    if (top && !suits)
        return fail_usage(model->job->error,
                          "%s gives %s, not a score for each class; leave out --top", model->name,
                          value_shape_text(bundle->graph, scores));
    /* A sequence model that was trained on arrays may label every position, not just the last. */
    bool may_tag = task == TASK_GENERATE && model->data.schema.medium != &text_medium;
    if (!suits || ((!has_labels || may_tag) && !top))
        return true;

    *guesser = (Guesser){task, width, .is_choosy = manners[task].is_choosy && !top};
    guesser->is_normalized = ends_in_probabilities(guesser, scores);
    guesser->classes = task == TASK_MULTILABEL ? width : max_i64(width, 2);
    guesser->most =
        (int)(guesser->is_choosy ? guesser->classes : min_i64(max_i64(top, 1), guesser->classes));
    guesser->scores = NEW_ARRAY(arena, double, guesser->classes);
    guesser->best = NEW_ARRAY(arena, int64_t, (int64_t)guesser->most + 1);
    guesser->guesses = NEW_ARRAY(arena, Guess, guesser->most);
    guesser->labels = NEW_ARRAY(arena, const char *, guesser->classes);
    /* What is picked by name may be some other layer, which the names are not about. */
    const Schema *schema = name ? &model->data.schema : &(Schema){0};
    for (int64_t i = 0; i < guesser->classes; i++)
        guesser->labels[i] = name_class(guesser, arena, schema, i);
    return true;
}

/* Runs a model over a dataset, for its loss and its metrics. */
#include "train/evaluator/evaluator.h"

#include "model/units.h"
#include "passes/team.h"
#include "train/evaluator/measures.h"
#include "train/objective/divisor.h"

#include <math.h>

/* One term of the loss, or one metric, over the batches so far. */
typedef struct {
    const char *name;
    int divisor; /* the output that gives its weight in a batch; 0 where the samples do */
    bool is_summed;
    double sum, weight;
} Term;

/* A pass over the dataset, for one loss. */
typedef struct {
    Objective objective;
    Program *program;
    Loader *loader;
    LIST(Term) terms;
    Tensor *outputs;  /* the terms, their divisors, and then the board's */
    Scoreboard board; /* of TARGET_OPAQUE if nothing needs one */
    int64_t sound;    /* the batches before the first whose loss was not finite */
} Pass;

struct Evaluator {
    const Model *model;
    Batching batching;
    int64_t batches, samples;
    LIST(Pass) passes;
    bool has_phases;
    Pass *judged; /* whose board the measures read; may be NULL */
    NamedMeasures measures;
};

static void add_terms(Pass *pass, const Loss *loss)
{
    const Objective *objective = &pass->objective;
    Graph *g = objective->graph;
    for (int i = 0, count = g->outputs.count; i < count; i++) {
        NamedValue term = g->outputs.items[i];
        Value *divisor = divisor_find(g, term.value, objective->target.input);
        LIST_PUSH(g->arena, &pass->terms,
                  (Term){term.name, divisor ? g->outputs.count : 0,
                         i < objective->term_count && loss_is_summed(loss)});
        if (divisor)
            graph_output(g, text_format(g->arena, "valid_divisor_%d", i), divisor);
    }
}

static bool has_name(const Evaluator *evaluator, const char *name)
{
    bool found = false;
    LIST_EACH (pass, &evaluator->passes)
        LIST_EACH (term, &pass->terms)
            found |= text_equal(term->name, name);
    LIST_EACH (measure, &evaluator->measures)
        found |= text_equal(measure->name, name);
    return found;
}

static bool add_measure(Evaluator *evaluator, NamedMeasure named, Place place)
{
    Job *job = evaluator->model->job;
    if (has_name(evaluator, named.name) || metric_name_is_reserved(named.name) ||
        text_equal(named.name, "loss"))
        return fail_at(job->error, place,
                       "the metrics use the name '%s' themselves; choose another", named.name);
    Scoreboard *board = evaluator->judged ? &evaluator->judged->board : &(Scoreboard){0};
    const char *fault =
        measure_prepare(job->arena, named.measure, evaluator->model->data.schema.task, board);
    LIST_PUSH(job->arena, &evaluator->measures, named);
    return !fault || fail_at(job->error, place, "%s", fault);
}

/* Under a body, or a loss such as Poisson's, the output need not be an estimate of the target. */
static bool has_usual_measures(const Pass *pass, const Loss *loss, const Schema *schema)
{
    return pass->board.kind != TARGET_VALUES || units_are_scaled(schema) ||
           (!loss->is_body && loss_suits_any_units(loss));
}

/* Those of [metrics], and then the usual ones whose names are free. */
static bool choose_measures(Evaluator *evaluator, const Criteria *criteria)
{
    const Schema *schema = &evaluator->model->data.schema;
    LIST_EACH (metric, &criteria->metrics)
        if (metric->measure &&
            !add_measure(evaluator, (NamedMeasure){metric->name, metric->measure}, metric->place))
            return false;
    const Pass *pass = evaluator->judged;
    const Loss *loss = pass ? &criteria->losses.items[pass - evaluator->passes.items] : NULL;
    if (!pass || !has_usual_measures(pass, loss, schema))
        return true;
    NamedMeasures usual = measures_usual(evaluator->model->job->arena, &pass->board, schema->task);
    LIST_EACH (measure, &usual)
        if (!has_name(evaluator, measure->name) && !add_measure(evaluator, *measure, loss->place))
            return false;
    return true;
}

static bool compile_pass(const Evaluator *evaluator, Pass *pass, const Dataset *dataset)
{
    Job *job = evaluator->model->job;
    const Objective *objective = &pass->objective;
    Graph *g = objective->graph;
    /* Labels are counted even with no measure, since they weigh the batches. */
    bool is_read = pass == evaluator->judged && evaluator->measures.count;
    if (!is_read && pass->board.kind != TARGET_LABELS)
        pass->board = (Scoreboard){TARGET_OPAQUE};
    else if (!scoreboard_start(&pass->board, objective, &evaluator->model->data.schema))
        return false;
    pass->outputs = NEW_ARRAY(job->arena, Tensor, g->outputs.count);
    pass->loader = loader_new(job->arena, dataset, g->inputs.count, objective->feeds,
                              evaluator->batching, context_pool(job->context), job->error);
    const Graph *fitted = job->team ? pass_gather_shards(job->arena, g, job->error) : g;
    if (!failed(job->error))
        pass->program =
            program_compile(job->arena, job->context, fitted, WEIGHTS_STEADY, job->error);
    return pass->program != NULL;
}

Evaluator *evaluator_new(Model *model, const Criteria *criteria, const Dataset *dataset,
                         int64_t batch_size, Arithmetic arithmetic)
{
    Evaluator *evaluator = NEW(model->job->arena, Evaluator);
    *evaluator = (Evaluator){
        model, {batch_size, .seed = model->data.batching.seed, .team = model->job->team}};
    evaluator->batches = batching_count(&evaluator->batching, dataset->count);
    evaluator->has_phases = criteria->losses.items[0].name != NULL;
    for (int i = 0; i < criteria->losses.count; i++) {
        Aim aim = {&criteria->losses.items[i], MODE_EVALUATION, arithmetic};
        if (i == criteria->losses.count - 1)
            aim.metrics = criteria->metrics;
        Pass pass = {0};
        if (!objective_build(model, &aim, dataset, &pass.objective))
            return NULL;
        add_terms(&pass, aim.loss);
        if (pass.objective.guess)
            pass.board = scoreboard_plan(&pass.objective, &model->data.schema);
        LIST_PUSH(model->job->arena, &evaluator->passes, pass);
    }
    LIST_EACH (pass, &evaluator->passes)
        evaluator->judged = pass->objective.guess ? pass : evaluator->judged;
    if (!choose_measures(evaluator, criteria))
        return NULL;
    LIST_EACH (pass, &evaluator->passes)
        if (!compile_pass(evaluator, pass, dataset))
            return NULL;
    return evaluator;
}

static void add_batch(Evaluator *evaluator, Pass *pass, int64_t samples)
{
    evaluator->samples += samples;
    Scoreboard *board = &pass->board;
    int64_t before = board->confusion.cases;
    if (board->kind != TARGET_OPAQUE)
        scoreboard_add(board, pass->outputs);
    /* A loss's mean over labels is a mean over those that are not ignored. */
    int64_t counted = board->kind == TARGET_LABELS ? board->confusion.cases - before : samples;
    for (int i = 0; i < pass->terms.count; i++) {
        Term *term = &pass->terms.items[i];
        double weight = term->divisor
                            ? tensor_get(&pass->outputs[term->divisor], 0)
                            : (double)(i < pass->objective.term_count ? counted : samples);
        if (weight != 0)
            term->sum += (term->is_summed ? 1 : weight) * tensor_get(&pass->outputs[i], 0);
        term->weight += weight;
    }
}

static const Tensor *load_batch(const Evaluator *evaluator, Pass *pass, int64_t step,
                                int64_t position)
{
    const Tensor *batch = loader_batch(pass->loader, 0, position);
    store_set_random_key(evaluator->model->store, evaluator->batching.seed, step,
                         position * evaluator->batching.batch_size +
                             loader_share(pass->loader).first);
    return batch;
}

static bool run_alone(Evaluator *evaluator, Pass *pass, const Tensor *batch)
{
    Job *job = evaluator->model->job;
    if (job_is_interrupted(job))
        return false;
    if (batch->sizes[0] == 0) /* skip_bad has left nothing of it */
        return true;
    if (!program_run(pass->program, job->context, batch, pass->outputs, job->error))
        return false;
    add_batch(evaluator, pass, batch->sizes[0]);
    return true;
}

/* Every rank counts every share's outputs, in order, and so they all reach the same scores. */
static bool run_together(Evaluator *evaluator, Pass *pass, const Tensor *share)
{
    Job *job = evaluator->model->job;
    const Graph *g = pass->objective.graph;
    Text own = {.arena = arena_new()};
    int64_t samples = min_i64(loader_share(pass->loader).count, share->sizes[0]);
    Tensor *batch = arena_copy(own.arena, share, (size_t)g->inputs.count * sizeof *share);
    for (int i = 0; i < g->inputs.count; i++)
        batch[i].sizes[0] = max_i64(samples, 1);
    store_set_presence(evaluator->model->store, samples > 0);
    program_run(pass->program, job->context, batch, pass->outputs, job->error);
    letter_put(&own, &(int64_t){job_is_interrupted(job) ? -1 : samples}, sizeof samples);
    for (int i = 0; i < g->outputs.count && !failed(job->error); i++)
        letter_put_tensor(&own, &pass->outputs[i]);
    Letter *letters = team_exchange(job->team, own.arena, &own, job->error);
    bool goes_on = letters;
    for (int rank = 0; goes_on && rank < job->team->size; rank++) {
        samples = *(const int64_t *)letter_take(&letters[rank], sizeof samples);
        for (int i = 0; i < g->outputs.count; i++)
            pass->outputs[i] = letter_take_tensor(&letters[rank]);
        if (samples > 0)
            add_batch(evaluator, pass, samples);
        goes_on = samples >= 0;
    }
    arena_free(own.arena);
    return goes_on;
}

static bool run_pass(Evaluator *evaluator, Pass *pass, int64_t step)
{
    const Model *model = evaluator->model;
    evaluator->samples = 0;
    scoreboard_clear(&pass->board);
    LIST_EACH (term, &pass->terms)
        term->sum = term->weight = 0;
    for (int64_t position = 0; position < evaluator->batches; position++) {
        if (isfinite(pass->terms.items[0].sum))
            pass->sound = position;
        const Tensor *batch = load_batch(evaluator, pass, step, position);
        if (!batch || !(model->job->team ? run_together : run_alone)(evaluator, pass, batch))
            return false;
    }
    return true;
}

static double term_value(const Term *term)
{
    return term->is_summed ? term->sum : term->sum / term->weight;
}

bool evaluator_run(Evaluator *evaluator, int64_t step)
{
    Error *error = evaluator->model->job->error;
    LIST_EACH (pass, &evaluator->passes) {
        if (run_pass(evaluator, pass, step))
            continue;
        if (error->kind == ERROR_MEMORY)
            error_append(error, "; lower data.batch_size");
        return false;
    }
    return true;
}

void evaluator_report(const Evaluator *evaluator, const char *prefix, Arena *arena,
                      Metrics *metrics)
{
    double total = 0;
    LIST_EACH (pass, &evaluator->passes)
        total += term_value(pass->terms.items);
    if (evaluator->has_phases)
        LIST_PUSH(arena, metrics, (Metric){text_format(arena, "%sloss", prefix), total});
    LIST_EACH (pass, &evaluator->passes)
        LIST_EACH (term, &pass->terms)
            LIST_PUSH(arena, metrics,
                      (Metric){text_format(arena, "%s%s", prefix, term->name), term_value(term)});
    LIST_EACH (named, &evaluator->measures)
        LIST_PUSH(arena, metrics,
                  (Metric){text_format(arena, "%s%s", prefix, named->name),
                           measure_take(named->measure, evaluator->model->data.schema.task,
                                        &evaluator->judged->board)});
}

const Tensor *evaluator_revisit(Evaluator *evaluator, Scene *scene)
{
    LIST_EACH (pass, &evaluator->passes) {
        if (isfinite(pass->terms.items[0].sum))
            continue;
        const Graph *whole = pass->objective.graph;
        NamedValue loss = {VALIDATION_LOSS, whole->outputs.items[0].value};
        Graph *g = arena_copy(whole->arena, whole, sizeof *whole);
        g->outputs.items = arena_copy(g->arena, &loss, sizeof loss);
        g->outputs.count = 1;
        scene->graph = g;
        scene->feeds = pass->objective.feeds;
        scene->loader = pass->loader;
        return load_batch(evaluator, pass, scene->step, pass->sound);
    }
    return NULL;
}

int64_t evaluator_samples(const Evaluator *evaluator)
{
    return evaluator->samples;
}

const Confusion *evaluator_confusion(const Evaluator *evaluator)
{
    const Pass *pass = evaluator->judged;
    return pass && pass->board.confusion.counts ? &pass->board.confusion : NULL;
}

/* Runs a model over a dataset, for its loss and accuracy. */
#include "train/evaluate.h"

#include "graph/ops.h"
#include "nn/nn.h"
#include "train/divisor.h"

/* One term of the loss, over the batches so far. */
typedef struct {
    const char *name;
    int divisor; /* the output that gives its weight in a batch; 0 where the samples do */
    double sum, weight;
} Term;

struct Evaluator {
    const Model *model;
    Objective objective;
    Program *program;
    Loader *loader;
    Batching batching;
    int64_t batches;
    LIST(Term) terms;
    bool is_summed;  /* the loss is a sum, not a mean */
    Tensor *outputs; /* the terms, their divisors, and last the scores if there are any */
};

static void add_terms(Evaluator *evaluator, const Loss *loss)
{
    Graph *g = evaluator->objective.graph;
    int inputs = evaluator->model->inputs.count;
    const Value *target = g->inputs.count > inputs ? g->inputs.items[inputs] : NULL;
    for (int i = 0, count = g->outputs.count; i < count; i++) {
        NamedValue term = g->outputs.items[i];
        Value *divisor = target ? divisor_find(g, term.value, target) : NULL;
        LIST_PUSH(g->arena, &evaluator->terms, (Term){term.name, divisor ? g->outputs.count : 0});
        if (divisor)
            graph_output(g, text_format(g->arena, "valid_divisor_%d", i), divisor);
    }
    Object reduction = loss_kind(loss->callee) == LOSS_UNKNOWN
                           ? NONE
                           : module_get(loss->callee.module, "reduction");
    evaluator->is_summed = reduction.kind == OBJECT_STRING && text_equal(reduction.string, "sum");
}

Evaluator *evaluator_new(Model *model, const Loss *loss, const Dataset *dataset, int64_t batch_size)
{
    Job *job = model->job;
    Evaluator *evaluator = NEW(job->arena, Evaluator);
    Objective *objective = &evaluator->objective;
    if (!objective_build(model, loss, dataset, MODE_EVALUATION, objective))
        return NULL;
    Graph *g = objective->graph;
    evaluator->model = model;
    add_terms(evaluator, loss);
    Value *scores = objective->scores ? objective->scores : objective->logits;
    if (scores)
        graph_output(g, "valid_scores", graph_cast(g, scores, DTYPE_FLOAT32));
    evaluator->outputs = NEW_ARRAY(job->arena, Tensor, g->outputs.count);
    evaluator->batching = (Batching){batch_size, .seed = model->data.batching.seed};
    evaluator->batches = batching_count(&evaluator->batching, dataset->count);
    evaluator->loader = loader_new(job->arena, dataset, g->inputs.count, objective->feeds,
                                   evaluator->batching, context_pool(job->context), job->error);
    if (!failed(job->error))
        evaluator->program =
            program_compile(job->arena, job->context, g, WEIGHTS_STEADY, job->error);
    return evaluator->program ? evaluator : NULL;
}

/* Returns the labels that count, and adds to `right` those whose class scores highest. */
static int64_t count_right(const Tensor *scores, const Tensor *labels, int64_t ignored,
                           int64_t *right)
{
    int64_t classes = scores->sizes[scores->rank - 1], counted = 0;
    for (int64_t i = 0, count = tensor_count(labels); i < count; i++) {
        int64_t label = ((const int64_t *)labels->data)[i], best = 0;
        const float *row = (const float *)scores->data + i * classes;
        for (int64_t c = 1; c < classes; c++)
            best = row[c] > row[best] ? c : best;
        counted += label != ignored;
        *right += label != ignored && label == best;
    }
    return counted;
}

static int64_t count_right_sides(const Tensor *logits, const Tensor *labels)
{
    int64_t right = 0;
    for (int64_t i = 0, count = tensor_count(labels); i < count; i++)
        right += (tensor_get(logits, i) > 0) == (tensor_get(labels, i) > 0.5);
    return right;
}

static void add_batch(Evaluator *evaluator, int64_t samples)
{
    for (int i = 0; i < evaluator->terms.count; i++) {
        Term *term = &evaluator->terms.items[i];
        double weight =
            term->divisor ? tensor_get(&evaluator->outputs[term->divisor], 0) : (double)samples;
        if (weight != 0)
            term->sum +=
                (evaluator->is_summed ? 1 : weight) * tensor_get(&evaluator->outputs[i], 0);
        term->weight += weight;
    }
}

bool evaluator_run(Evaluator *evaluator, int64_t step, const char *prefix, Arena *arena,
                   Metrics *metrics)
{
    const Model *model = evaluator->model;
    const Objective *objective = &evaluator->objective;
    const Tensor *scores = &evaluator->outputs[objective->graph->outputs.count - 1];
    int64_t right = 0, counted = 0;
    for (int64_t position = 0; position < evaluator->batches; position++) {
        const Tensor *batch = loader_batch(evaluator->loader, 0, position);
        store_set_random_key(model->store, evaluator->batching.seed, step,
                             position * evaluator->batching.batch_size);
        if (!program_run(evaluator->program, model->job->context, batch, evaluator->outputs,
                         model->job->error))
            return false;
        /* A mean over labels is a mean over those that are not ignored. */
        int64_t samples = batch[0].sizes[0];
        const Tensor *labels = batch + model->inputs.count;
        if (objective->scores)
            samples = count_right(scores, labels, objective->ignored, &right);
        else if (objective->logits)
            right += count_right_sides(scores, labels);
        counted += samples;
        add_batch(evaluator, samples);
    }
    LIST_EACH (term, &evaluator->terms) {
        LIST_PUSH(arena, metrics,
                  (Metric){text_format(arena, "%s%s", prefix, term->name),
                           evaluator->is_summed ? term->sum : term->sum / term->weight});
        term->sum = term->weight = 0;
    }
    if (objective->scores || objective->logits)
        LIST_PUSH(
            arena, metrics,
            (Metric){text_format(arena, "%saccuracy", prefix), (double)right / (double)counted});
    return true;
}

/* Finds the data and the loss that a model is to be measured with. */
#include "train/evaluator/evaluation.h"

#include "data/media/text.h"
#include "data/table/encoder.h"
#include "model/imported.h"
#include "train/damage.h"
#include "train/given.h"

#include <math.h>

static Dataset *open_valid(const Model *model, DataSettings *settings, const char *name)
{
    Job *job = model->job;
    Dataset *valid = NULL;
    if (data_open(settings, &model->inputs, NULL, &valid) && !valid)
        fail_usage(job->error,
                   "%s names no validation set; give a config with `valid` in [data], "
                   "or the data itself, after the model",
                   name);
    return valid;
}

/* Opens the given config's validation set. Only a model that says nothing of its loss, its metrics
 * or its transforms takes those too. */
static Dataset *consult(Model *model, const Config *config, Model *host, Criteria *criteria)
{
    Job *job = model->job;
    Interpreter *in = host->in;
    DataSettings *settings = &host->data;
    Loss basis = {in, .transforms = &settings->transforms};
    if (criteria->losses.items[0].callee.kind == OBJECT_NONE) {
        criteria->losses = criteria_read_losses(in, job->arena, config, &settings->transforms);
        basis = criteria->losses.items[0];
    }
    if (criteria->metrics.count == 0)
        criteria->metrics = criteria_read_metrics(job->arena, config, &basis);

    Transforms configured = settings->transforms;
    if (model->data.transforms.count)
        settings->transforms = model->data.transforms;
    Dataset *valid = failed(job->error) ? NULL : open_valid(model, settings, config->name);
    settings->transforms = configured;
    model->data.schema = settings->schema;
    return valid;
}

static void conclude(const Model *model, const Evaluator *evaluator, const Dataset *dataset,
                     Evaluation *evaluation)
{
    Job *job = model->job;
    TaskKind task = model->data.schema.task;
    LIST_EACH (metric, &evaluation->metrics)
        if (!isfinite(metric->value))
            job_tell(job, MESSAGE_PROBLEM,
                     "'%s' is not finite; look for NaNs in %s and in the weights%s", metric->name,
                     dataset->name,
                     isfinite(evaluation->metrics.items[0].value)
                         ? ", or for too few samples or classes"
                         : "");
    LIST_PUSH(job->arena, &evaluation->metrics,
              (Metric){"samples", (double)evaluator_samples(evaluator), true});
    evaluation->confusion = task == TASK_GENERATE ? NULL : evaluator_confusion(evaluator);
    evaluation->score = task == TASK_SEGMENT ? SCORE_IOU : SCORE_F1;
    evaluation->score_name = task == TASK_SEGMENT ? "iou" : "f1";
}

/* A hub model's context may be so long that the scores of a few windows would fill the memory. */
static int64_t batch_size_of(const Model *model)
{
    enum { MOST_TOKENS = 4096 };
    int64_t size = model->data.batching.batch_size;
    const TextState *text = text_state_of(&model->data.schema);
    bool is_given =
        model->config && section_entry(config_section(model->config, "data"), "batch_size");
    if (is_given || !text || model->data.schema.task != TASK_GENERATE)
        return size;
    return min_i64(size, max_i64(MOST_TOKENS / max_i64(text->context, 1), 1));
}

bool evaluate_model(Job *job, const char *path, const char *weights, const char *data,
                    const char *decimal, Overrides *overrides, Evaluation *evaluation)
{
    *evaluation = (Evaluation){0};
    Given given = {0};
    if (data && !given_read(job, data, overrides, &given))
        return false;
    Model *model = model_open(job, path, weights, overrides);
    if (!model || !table_set_decimal(&model->data.schema, decimal, job->error))
        return false;
    if (model->inputs.count == 0)
        return fail(job->error, "%s takes no input, so no data can measure it", model->name);
    imported_free_batch(model);
    Criteria criteria = {
        criteria_read_losses(model->in, job->arena, model->config, &model->data.transforms)};
    criteria.metrics = criteria_read_metrics(job->arena, model->config, criteria.losses.items);
    if (!given_read_pipe(&given, model) || failed(job->error))
        return false;

    Model *host = given.config ? given_host(model, given.config) : model;
    Dataset *dataset = given.config ? consult(model, given.config, host, &criteria)
                       : data       ? given_open(&given, model)
                                    : open_valid(model, &model->data, model->name);
    if (!dataset || !team_agree(job->team, dataset_fingerprint(dataset) + (uint64_t)dataset->count,
                                "data", "give each the same files", job->error))
        return false;
    model_mention_weights(model);
    if (!given.config && given.is_folder)
        imported_mention_preprocessing(model);
    Evaluator *evaluator =
        evaluator_new(model, &criteria, dataset, batch_size_of(host), (Arithmetic){0});
    if (!evaluator || !language_initialize(job, model->in) || !language_initialize(job, host->in) ||
        !evaluator_run(evaluator, model->step) || !damage_tell_of_others(job, dataset, NULL))
        return false;
    evaluator_report(evaluator, "", job->arena, &evaluation->metrics);
    conclude(model, evaluator, dataset, evaluation);
    return true;
}

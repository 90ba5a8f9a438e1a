/* Evaluators: a model's loss and metrics over the whole of a dataset. */
#pragma once

#include "train/diagnosis/blame.h"
#include "train/evaluator/confusion.h"
#include "train/metrics.h"
#include "train/objective/objective.h"

typedef struct Evaluator Evaluator;

/* The model's slots need not be filled until it runs. A metric that does not suit is refused. */
Evaluator *evaluator_new(Model *model, const Criteria *criteria, const Dataset *dataset,
                         int64_t batch_size, Arithmetic arithmetic);

/* Goes through every sample with the weights as they are after `step` updates. It gives false with
 * no error if the job is interrupted. */
bool evaluator_run(Evaluator *evaluator, int64_t step);
/* Appends the loss's terms, "loss" first, which is the sum of the phases' if there are any; the
 * metrics; and the task's usual ones, such as "accuracy". `prefix` goes before each name. Before
 * the first run only the names have a meaning. */
void evaluator_report(const Evaluator *evaluator, const char *prefix, Arena *arena,
                      Metrics *metrics);

/* How a message speaks of it. */
#define VALIDATION_LOSS "the validation loss"

/* Loads again the first batch of the latest run that had a loss which was not finite, and completes
 * a scene of that run's step for it. NULL if there was none, and on error. */
const Tensor *evaluator_revisit(Evaluator *evaluator, Scene *scene);

/* Of the latest run: the samples that it measured, which leaves out any that were skipped as bad;
 * and what it took for what, or NULL if the target is not classes. The next run overwrites that. */
int64_t evaluator_samples(const Evaluator *evaluator);
const Confusion *evaluator_confusion(const Evaluator *evaluator);

/* A training step as a workload: the loop's own, on the config's data, with nothing written. */
#include "bench/workload.h"

#include "train/run.h"

#include <inttypes.h>

typedef struct {
    Workload workload;
    Training run;
    int64_t taken; /* the steps so far */
} Stepping;

/* Within the config's length this is what tch train would say. Beyond it, the config is not to
 * blame. */
static void explain_divergence(Stepping *stepping)
{
    Training *run = &stepping->run;
    if (stepping->taken <= run->recipe.total_steps) {
        run_diagnose(run);
        return;
    }
    *run->job->error = (Error){0};
    fail(run->job->error,
         "step %" PRId64 ": %s is not finite, but the config's own run ends at step %" PRId64
         "; time fewer steps with --runs, or lower the learning rate",
         stepping->taken, run->divergence.what, run->recipe.total_steps);
}

static bool take_step(Workload *workload, int64_t *samples)
{
    Stepping *stepping = (Stepping *)workload;
    Training *run = &stepping->run;
    Progress progress = {0};
    /* A schedule may have no rate for the steps after the last, so the run goes round again. */
    run->step = stepping->taken++ % run->recipe.total_steps;
    bool done = run_step(run, &progress) && run_settle(run) &&
                context_wait(run->job->context, run->job->error);
    if (run->divergence.step)
        explain_divergence(stepping);
    *samples += progress.samples;
    return done;
}

Workload *workload_of_config(Job *job, Config *config, const WorkloadSettings *settings)
{
    Arena *arena = job->arena;
    if (settings->sizes.count)
        fail_usage(job->error,
                   "%s trains on its data, which sets the sizes; leave out --size, or add --infer",
                   config->name);
    else if (settings->batch_size)
        config_override(config,
                        text_format(arena, "data.batch_size=%" PRId64, settings->batch_size),
                        job->error);
    Stepping *stepping = NEW(arena, Stepping);
    Training *run = &stepping->run;
    if (failed(job->error) || !run_prepare(run, job, config))
        return NULL;
    stepping->workload = (Workload){job, take_step, true, run_list_batch(run)};
    return &stepping->workload;
}

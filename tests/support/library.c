/* Opens and checks things through tch.h. */
#include "support/library.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

TchError report;

void assert_done(void)
{
    if (report.code != TCH_OK || report.message[0])
        unit_fail("unexpected error %d: %s", report.code, report.message);
}

void assert_refused(TchStatus code, const char *words)
{
    if (report.code != code || !strstr(report.message, words))
        unit_fail("expected error %d with \"%s\" but got %d, \"%s\"", code, words, report.code,
                  report.message);
}

static void close_model(void *model)
{
    tch_model_close(model);
}

static void close_runner(void *runner)
{
    tch_runner_close(runner);
}

static void close_trainer(void *trainer)
{
    tch_trainer_close(trainer);
}

TchModel *open_text(const char *text, const TchModelOptions *options)
{
    TchModel *model = tch_model_open_memory(text, strlen(text), options, &report);
    arena_defer(arena, close_model, model);
    return model;
}

TchRunner *runner_of(TchModel *model)
{
    if (!model)
        unit_fail("there is no model: %s", report.message);
    TchRunnerOptions options = {sizeof options, getenv("TCH_TEST_DEVICE")};
    TchRunner *runner = tch_runner_open(model, &options, &report);
    arena_defer(arena, close_runner, runner);
    return runner;
}

TchTrainer *trainer_of(const char *text, const TchTensor *example, int count,
                       const TchTrainerOptions *options)
{
    TchTrainerOptions own = options ? *options : (TchTrainerOptions){sizeof own};
    own.device = getenv("TCH_TEST_DEVICE");
    TchTrainer *trainer =
        tch_trainer_open_memory(text, strlen(text), example, count, &own, &report);
    arena_defer(arena, close_trainer, trainer);
    return trainer;
}

const float *run_on(TchRunner *runner, TchTensor input)
{
    tch_run(runner, &input, 1, &report);
    assert_done();
    return tch_runner_output(runner, 0)->data;
}

void assert_floats(const float *got, const float *wanted, int count)
{
    for (int i = 0; i < count; i++)
        if (!(fabsf(got[i] - wanted[i]) <= 1e-6F * (1 + fabsf(wanted[i]))))
            unit_fail("element %d is %.9g, not %.9g", i, got[i], wanted[i]);
}

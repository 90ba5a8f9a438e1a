/* What the tests of tch.h share. Their handles close with the test's arena. */
#pragma once

#include "support/unit.h"
#include "tch.h"

/* For each call that is checked by the next two. */
extern TchError report;

void assert_done(void);
void assert_refused(TchStatus code, const char *words);

/* A contiguous view: VIEW(TCH_FLOAT32, numbers, 2, 3). It lasts to the end of the block. */
#define VIEW(dtype, data, ...)                                                          \
    ((TchTensor){(void *)(data), TCH_HOST, COUNT_OF(((int64_t[]){__VA_ARGS__})), dtype, \
                 (int64_t[]){__VA_ARGS__}})

/* These give NULL, and fill the report, if they fail. `options` may be NULL. Runners and trainers
 * are on the device that TCH_TEST_DEVICE names. */
TchModel *open_text(const char *text, const TchModelOptions *options);
TchRunner *runner_of(TchModel *model);
TchTrainer *trainer_of(const char *text, const TchTensor *example, int count,
                       const TchTrainerOptions *options);

/* The first output, after a run on one tensor that must succeed. */
const float *run_on(TchRunner *runner, TchTensor input);
void assert_floats(const float *got, const float *wanted, int count);
#define FLOATS(...) ((const float[]){__VA_ARGS__}), COUNT_OF(((float[]){__VA_ARGS__}))

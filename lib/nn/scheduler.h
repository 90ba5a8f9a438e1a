/* Learning-rate schedules, as torch.optim.lr_scheduler has them. A schedule is a function of its
 * position alone, so it has no state to save. */
#pragma once

#include "nn/optimizer.h"

/* What `StepLR(10)` evaluates to. */
typedef struct Scheduler Scheduler;

/* Whether it moves after each update, rather than each epoch, unless the config says otherwise. */
bool scheduler_moves_each_step(const Scheduler *scheduler);

/* Puts the optimiser under the schedule, at position 0. */
bool scheduler_start(const Scheduler *scheduler, Optimizer *optimizer, Error *error);

/* Gives the optimiser the options that it has in PyTorch after `position` calls of
 * scheduler.step(). */
bool scheduler_seek(const Scheduler *scheduler, Optimizer *optimizer, int64_t position,
                    Error *error);

/* PyTorch's vocabulary for the model language: tensor methods, torch.*, torch.nn, F.* and
 * torch.optim. tch-nn(7) lists it. */
#pragma once

#include "lang/interpreter.h"
#include "nn/scheduler.h"

/* The parts that are written in the language, ended by {0}. */
extern const LibraryText libraries[];

/* Adds all of it to a new interpreter. */
void nn_register(Interpreter *in);
/* Adds the custom ops that there are now, under torch.ops. The arena must outlive it. */
void nn_register_custom(Interpreter *in, Arena *arena);

/* These two give NULL, and an error that names `what`, for any other object. */
const OptimizerSpec *object_as_optimizer(Interpreter *in, Object object, const char *what);
const Scheduler *object_as_scheduler(Interpreter *in, Object object, const char *what);

/* What a loss takes the model's output to be. */
typedef enum {
    LOSS_UNKNOWN,           /* the object is not one of torch.nn's losses */
    LOSS_CLASS_LOGITS,      /* CrossEntropyLoss; the classes lie along axis 1 */
    LOSS_LOG_PROBABILITIES, /* NLLLoss; likewise */
    LOSS_BINARY_LOGITS,     /* BCEWithLogitsLoss; the target has the output's shape */
    LOSS_PROBABILITIES,     /* BCELoss; likewise */
    LOSS_VALUES,            /* MSELoss, L1Loss; likewise */
} LossKind;

/* A known loss is a module, called as loss(output, target). module_get gives its options, such as
 * "reduction" and "ignore_index". */
LossKind loss_kind(Object loss);

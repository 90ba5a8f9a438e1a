/* The language as a job meets it: configs with the command line's overrides, and interpreters that
 * know every name. */
#pragma once

#include "lang/interpreter.h"
#include "model/job.h"

/* `section.key=value` */
typedef struct {
    const char *text;
    bool applied; /* to some config, so that it is no error if another cannot take it */
} Override;

typedef LIST(Override) Overrides;

/* Applies them all. A NULL config, which is bytecode's, can take none. */
bool overrides_apply(Overrides *overrides, Config *config, Error *error);
/* Applies those that the config can take, and leaves the rest for a later one. */
void overrides_offer(Overrides *overrides, Config *config);

/* `config` may be NULL. */
Interpreter *language_new(Job *job, const Config *config, Store *store);
/* Gives their first contents to those of its slots that have none. Call it after tracing. */
bool language_initialize(Job *job, Interpreter *in);

/* The tensor that stands for a module's result: itself, or the first among its items; or NULL. */
Value *result_tensor(Interpreter *in, Object result);
/* A result of another trace, remade for the current one. Its tensors become the values from `*next`
 * on, which are in the order of interpreter_flatten. */
Object result_carry(Interpreter *in, Object result, const NamedValue **next);
/* The same for bytecode, which has only its outputs' names to tell a tensor, a tuple and a dict
 * apart. */
Object result_guess(Interpreter *in, const NamedValue *outputs, int count);

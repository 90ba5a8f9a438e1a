/* Puts the language together. */
#include "model/language.h"

#include "data/settings.h"
#include "nn/nn.h"

bool overrides_apply(Overrides *overrides, Config *config, Error *error)
{
    LIST_EACH (override, overrides) {
        Error dropped = {0};
        Error *refusal = override->applied ? &dropped : error;
        if (config)
            config_override(config, override->text, refusal);
        else
            fail_usage(refusal, "%s: bytecode has no lines to override; open a checkpoint instead",
                       override->text);
    }
    return !failed(error);
}

void overrides_offer(Overrides *overrides, Config *config)
{
    LIST_EACH (override, overrides)
        override->applied = config_override(config, override->text, &(Error){0});
}

Interpreter *language_new(Job *job, const Config *config, Store *store)
{
    Interpreter *in = interpreter_new(job->arena, config, store, job->error);
    nn_register(in);
    data_register(in, config);
    return in;
}

bool language_initialize(Job *job, Interpreter *in)
{
    Graph *initializer = interpreter_initializer(in, job->arena);
    if (initializer)
        graph_run(job->arena, job->context, initializer, NULL, NULL, job->error);
    return !failed(job->error);
}

Value *result_tensor(Interpreter *in, Object result)
{
    Sequence items = {&result, 1};
    if (result.kind == OBJECT_DICT)
        items = result.dict->values;
    else if (object_is_sequence(result))
        items = *result.sequence;
    LIST_EACH (item, &items)
        if (item->kind == OBJECT_TENSOR)
            return object_as_tensor(in, *item, "a result");
    return NULL;
}

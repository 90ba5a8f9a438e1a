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
            fail_usage(refusal,
                       "%.200s: bytecode has no lines to override; open a checkpoint instead",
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
    nn_register_custom(in, job->arena);
    data_register(in);
    return in;
}

bool language_initialize(Job *job, Interpreter *in)
{
    Graph *initializer = interpreter_initializer(in, job->arena);
    /* On the CPU, whose generator is PyTorch's, so that a seed gives the same weights everywhere.
     */
    Context *host = initializer ? context_on_host(job->context, job->error) : NULL;
    if (host)
        graph_run(job->arena, host, initializer, NULL, NULL, job->error);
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

Object result_carry(Interpreter *in, Object result, const NamedValue **next)
{
    if (result.kind == OBJECT_TENSOR)
        return object_tensor(in, (*next)++->value);
    if (result.kind == OBJECT_DICT) {
        Object copy = object_dict(in);
        for (int i = 0; i < result.dict->keys.count; i++)
            dict_put(in, copy.dict, result.dict->keys.items[i],
                     result_carry(in, result.dict->values.items[i], next));
        return copy;
    }
    if (!object_is_sequence(result))
        return result;
    Object copy =
        (result.kind == OBJECT_LIST ? object_list : object_tuple)(in, result.sequence->count, NULL);
    for (int i = 0; i < copy.sequence->count; i++)
        copy.sequence->items[i] = result_carry(in, result.sequence->items[i], next);
    copy.sequence->fields = result.sequence->fields;
    return copy;
}

Object result_guess(Interpreter *in, const NamedValue *outputs, int count)
{
    if (count == 1 && text_equal(outputs->name, "output"))
        return object_tensor(in, outputs->value);
    bool is_tuple = text_starts_with(outputs->name, "output_");
    Object result = is_tuple ? object_tuple(in, count, NULL) : object_dict(in);
    for (int i = 0; i < count; i++) {
        Object tensor = object_tensor(in, outputs[i].value);
        if (result.kind == OBJECT_TUPLE)
            result.sequence->items[i] = tensor;
        else if (result.kind == OBJECT_DICT)
            dict_put(in, result.dict, object_string(outputs[i].name), tensor);
    }
    return result;
}

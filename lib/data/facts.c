/* The names under `data`, each of which opens the training set if it must. */
#include "data/facts.h"

static const Schema *schema_of(Arguments *a)
{
    DataSettings *settings = a->context;
    if (settings->stage == WHOLE_UNNAMED)
        refuse(a, "data.%s is learnt from the datasets, so they cannot depend on it", a->name);
    return refused(a) ? &settings->schema : data_schema(settings);
}

static Object classes(Arguments *a)
{
    const Words *names = &((DataSettings *)a->context)->schema.classes;
    if (!names->count && !schema_of(a)->classes.count)
        return refuse(a, "the data has no class names; add classes = [\"cat\", \"dog\"] to [data]");
    Object list = object_list(a->in, names->count, NULL);
    for (int i = 0; i < list.sequence->count; i++)
        list.sequence->items[i] = object_string(names->items[i]);
    return list;
}

static Object features(Arguments *a)
{
    int64_t count = schema_of(a)->features;
    return count ? object_int(count)
                 : refuse(a, "data.features needs a CSV dataset that feeds an input of floats");
}

static Object categories(Arguments *a)
{
    const Schema *schema = schema_of(a);
    if (!schema->categories.count)
        return refuse(a, "data.categories needs a CSV dataset that feeds an input of integers");
    Object list = object_list(a->in, schema->categories.count, NULL);
    for (int i = 0; i < list.sequence->count; i++)
        list.sequence->items[i] = object_int(schema->categories.items[i]);
    return list;
}

static Object vocab(Arguments *a)
{
    int64_t count = schema_of(a)->vocab;
    return count ? object_int(count) : refuse(a, "data.vocab needs a Text or JSONL dataset");
}

void facts_register(Interpreter *in, DataSettings *settings)
{
    static const Native facts[] = {
        {"classes", classes},
        {"features", features},
        {"categories", categories},
        {"vocab", vocab},
        {0},
    };
    interpreter_register(in, "data", facts, settings);
}

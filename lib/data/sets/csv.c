/* The dataset CSV. */
#include "data/table/encoder.h"
#include "data/table/table_set.h"
#include "io/archive/gzip.h"

typedef struct {
    DatasetSpec base;
    TableRequest request;
} CsvSpec;

static Dataset *open_csv(const DatasetSpec *spec, const Opening *opening)
{
    TableSource source = {&((const CsvSpec *)spec)->request, opening};
    const Schema *schema = opening->schema;
    if (!opening->learns && (schema->medium != &table_medium || !schema->state)) {
        fail_usage(opening->error,
                   "the model was not trained on a table, so it cannot read the columns of %s",
                   spec->path);
        return NULL;
    }
    File file;
    if (!file_read(opening->arena, spec->path, &file, opening->error))
        return NULL;
    source.file = file; /* inflated once, for all the passes */
    if (is_gzip(&file) && !gzip_read(opening->arena, &file, &source.file, opening->error))
        return NULL;
    return !opening->learns || table_learn(&source) ? table_dataset(&source) : NULL;
}

/* One name, or a list of them. */
static Words column_names(Arguments *a, Object names, const char *what)
{
    Words words = {0};
    Sequence items =
        object_is_sequence(names) ? object_as_items(a->in, names, what) : (Sequence){&names, 1};
    LIST_EACH (item, &items) {
        if (item->kind != OBJECT_STRING)
            object_refuse(a->in, *item, what, "a column's name, or a list of names");
        const char *name = object_as_string(a->in, *item, what);
        LIST_EACH (earlier, &words)
            if (text_equal(*earlier, name))
                refuse(a, "%s names the column '%s' twice", what, name);
        LIST_PUSH(a->arena, &words, name);
    }
    return words;
}

static Object csv(Arguments *a)
{
    CsvSpec spec = {{open_csv, &table_medium, arg_path(a, "path"), sizeof spec, .teaches = true},
                    {.skips_bad = arg_bool(a, "skip_bad")}};
    Object target = arg(a, "target"), inputs = arg(a, "inputs");
    spec.request.targets_last = target.kind == OBJECT_INT && dim_is(target.integer, -1);
    if (!spec.request.targets_last && target.kind != OBJECT_NONE)
        spec.request.targets = column_names(a, target, "target");
    Object decimal = arg(a, "decimal");
    Error fault = {0};
    if (decimal.kind != OBJECT_NONE)
        spec.request.decimal =
            csv_decimal_of(object_as_string(a->in, decimal, "decimal"), "decimal", &fault);
    if (failed(&fault))
        refuse(a, "%s", fault.message);
    if (inputs.kind != OBJECT_NONE && inputs.kind != OBJECT_DICT)
        object_refuse(a->in, inputs, "inputs", "a dict such as {\"x\": [\"age\", \"town\"]}");
    for (int i = 0; inputs.kind == OBJECT_DICT && i < inputs.dict->keys.count; i++) {
        Supply supply = {object_as_string(a->in, inputs.dict->keys.items[i], "an input's name"),
                         column_names(a, inputs.dict->values.items[i], "each value of inputs")};
        LIST_PUSH(a->arena, &spec.request.supplies, supply);
    }
    return dataset_object(a, &spec.base);
}

const Native csv_datasets[] = {
    {"CSV(path, target=-1, inputs=None, skip_bad=False, decimal=None)", csv},
    {0},
};

/* Stores and restores a model's schema and transforms. */
#include "model/properties.h"

#include "data/transform_store.h"
#include "io/json/json_strings.h"
#include "model/report.h"
#include "model/units.h"

#include <inttypes.h>

static bool check_class_count(const Model *model, int64_t outputs)
{
    if (model->data.schema.classes.count == 0 || model->data.schema.classes.count == outputs ||
        (outputs == 1 && model->data.schema.classes.count == 2))
        return true;
    const Entry *entry =
        model->config ? section_entry(config_section(model->config, "data"), "classes") : NULL;
    return fail_at(model->job->error, entry ? entry->place : (Place){model->name},
                   "there are %d class names but the model has %" PRId64
                   " outputs; give it len(data.classes) of them, or name a class for each",
                   model->data.schema.classes.count, outputs);
}

int64_t scores_width(const Value *scores)
{
    if (value_rank(scores) == 1)
        return dtype_is_float(scores->type.dtype);
    return value_rank(scores) == 2 && dim_is_known(value_dim(scores, 1))
               ? value_dim(scores, 1).constant
               : 0;
}

static void put(Model *model, Bundle *bundle, const char *key, const char *value)
{
    LIST_PUSH(model->job->arena, &bundle->properties, (Property){key, value});
}

void properties_write_inputs(Model *model, Bundle *bundle)
{
    Arena *arena = model->job->arena;
    const Schema *schema = data_schema(&model->data);
    const char *transforms = transforms_save(arena, &model->data.transforms);
    if (model->has_transforms)
        put(model, bundle, "inputs", "raw");
    if (schema->medium)
        put(model, bundle, "medium", schema->medium->name);
    if (schema->medium && schema->state)
        put(model, bundle, "encoding", report_finish_exactly(arena, schema->medium->save(schema)));
    if (transforms)
        put(model, bundle, "transform", transforms);
}

static void write_task(Model *model, TaskKind task, Bundle *bundle)
{
    const Schema *schema = data_schema(&model->data);
    if (task != TASK_UNKNOWN)
        put(model, bundle, "task", task_names[task]);
    if (units_are_scaled(schema))
        put(model, bundle, "target", "standardized");
    if (schema->classes.count) {
        json_t *names = json_array();
        LIST_EACH (name, &schema->classes)
            json_array_append_new(names, report_text(*name));
        put(model, bundle, "classes", report_finish(model->job->arena, names));
    }
}

/* How many classes the output has scores for; 0 if it cannot serve the task. */
static int64_t count_scored(const Schema *schema, TaskKind task, const Value *scores)
{
    if (task == TASK_SEGMENT && value_rank(scores) > 2)
        return dim_is_known(value_dim(scores, 1)) ? value_dim(scores, 1).constant : 0;
    bool fits = task != TASK_SEGMENT && (value_rank(scores) == 2 || schema->classes.count <= 2);
    return fits ? scores_width(scores) : 0;
}

bool properties_write_task(Model *model, Bundle *bundle)
{
    const Schema *schema = data_schema(&model->data);
    TaskKind task =
        schema->task == TASK_UNKNOWN && schema->classes.count ? TASK_CLASSIFY : schema->task;
    if (task == TASK_CLASSIFY || task == TASK_MULTILABEL || task == TASK_SEGMENT) {
        int64_t classes = count_scored(schema, task, bundle->graph->outputs.items[0].value);
        if (classes && !check_class_count(model, classes))
            return false;
        task = classes ? task : TASK_REGRESS;
    }
    write_task(model, task, bundle);
    return true;
}

Properties properties_of_model(Model *model)
{
    Bundle holder = {0};
    write_task(model, data_schema(&model->data)->task, &holder);
    properties_write_inputs(model, &holder);
    return holder.properties;
}

static bool read_classes(Arena *arena, const char *text, Words *classes)
{
    Words names = {0};
    bool sound = json_strings_read(arena, text, &names);
    for (int i = 0; sound && i < names.count; i++)
        LIST_PUSH(arena, classes, names.items[i]);
    return sound;
}

/* A member of `saved` that was lost in loading it and saving it `again`; or NULL. */
static const char *lost_member(json_t *saved, const json_t *again)
{
    const char *lost = NULL;
    for (size_t i = 0; !lost && i < json_array_size(again); i++)
        lost = lost_member(json_array_get(saved, i), json_array_get(again, i));
    for (void *at = json_object_iter(saved); at && !lost; at = json_object_iter_next(saved, at)) {
        const char *key = json_object_iter_key(at);
        const json_t *kept = json_object_get(again, key);
        lost = kept ? lost_member(json_object_iter_value(at), kept) : key;
    }
    return lost;
}

/* A member that the medium passes over would have it misread samples in silence. */
static bool read_encoding(Job *job, const char *encoding, const char *file, Schema *schema)
{
    json_t *saved = encoding ? json_loads(encoding, 0, NULL) : NULL;
    bool done = saved ? schema->medium->load(job->arena, saved, schema, job->error)
                      : fail(job->error, "its encoding is missing or is not JSON");
    error_prefix(job->error, "%s is damaged", file);
    json_t *again = done ? schema->medium->save(schema) : NULL;
    const char *lost = done ? lost_member(saved, again) : NULL;
    if (lost)
        fail(job->error, "%s encodes its samples in a new way, '%s'; upgrade tch", file, lost);
    json_decref(again);
    json_decref(saved);
    return !failed(job->error);
}

/* A new key is ignored, but a new value of an old key may change what the numbers mean. */
static bool check_choices(const Bundle *holder, const char *file, Error *error)
{
    const struct {
        const char *key;
        const char *const *values;
    } choices[] = {
        {"task", task_names},
        {"target", (const char *const[]){"standardized", NULL}},
        {"inputs", (const char *const[]){"raw", NULL}},
    };
    for (int i = 0; i < COUNT_OF(choices); i++) {
        const char *value = bundle_property(holder, choices[i].key);
        if (value && text_position(value, choices[i].values) < 0)
            return fail(error, "%s has a new kind of %s, '%s'; upgrade tch", file, choices[i].key,
                        value);
    }
    return true;
}

bool properties_read_schema(Model *model, const Properties *properties, const char *file)
{
    Job *job = model->job;
    Bundle holder = {.properties = *properties};
    const char *task = bundle_property(&holder, "task"),
               *classes = bundle_property(&holder, "classes");
    const char *medium = bundle_property(&holder, "medium"),
               *encoding = bundle_property(&holder, "encoding");
    if (!check_choices(&holder, file, job->error))
        return false;
    Schema *schema = &model->data.schema;
    *schema = (Schema){medium ? medium_named(medium) : NULL,
                       .task = task ? (TaskKind)text_position(task, task_names) : TASK_UNKNOWN};
    model->data.is_learnt = true;
    if (classes && !read_classes(job->arena, classes, &schema->classes))
        return fail(job->error, "%s is damaged: its class names are not a list of strings", file);
    if (medium && !schema->medium)
        return fail(job->error, "%s reads samples of a kind that is new, '%s'; upgrade tch", file,
                    medium);
    if (!schema->medium || !schema->medium->load)
        return true;
    bool done = read_encoding(job, encoding, file, schema);
    if (!bundle_property(&holder, "target"))
        schema->target_means.count = schema->target_deviations.count = 0;
    return done;
}

bool properties_read_transforms(Model *model, const Bundle *bundle)
{
    Error *error = model->job->error;
    const char *text = bundle_property(bundle, "transform");
    model->has_transforms = bundle_property(bundle, "inputs") != NULL;
    if (!text || failed(error))
        return !failed(error);
    model->data.transforms =
        transforms_load(model->in, model->job->arena, model->name, text, error);
    if (!failed(error))
        return true;
    error->kind = ERROR_FAILED; /* the file is at fault, not the command */
    return error_prefix(error, "%s has transforms that cannot be used", model->name);
}

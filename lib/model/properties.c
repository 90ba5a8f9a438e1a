/* Stores and restores a model's task and class names. */
#include "model/properties.h"

#include "model/report.h"

#include <inttypes.h>

static bool check_class_count(const Model *model, int64_t outputs)
{
    if (model->classes.count == 0 || model->classes.count == outputs ||
        (outputs == 1 && model->classes.count == 2))
        return true;
    const Entry *entry =
        model->config ? section_entry(config_section(model->config, "data"), "classes") : NULL;
    return fail_at(model->job->error, entry ? entry->place : (Place){model->name},
                   "there are %d class names but the model has %" PRId64 " outputs",
                   model->classes.count, outputs);
}

int64_t scores_width(const Value *scores)
{
    if (value_rank(scores) == 1)
        return dtype_is_float(scores->type.dtype);
    return value_rank(scores) == 2 && dim_is_known(value_dim(scores, 1))
               ? value_dim(scores, 1).constant
               : 0;
}

bool properties_write(const Model *model, Bundle *bundle)
{
    Arena *arena = model->job->arena;
    const Value *scores = bundle->graph->outputs.items[0].value;
    if (model->classifies && scores_width(scores) &&
        (value_rank(scores) == 2 || model->classes.count <= 2)) {
        if (!check_class_count(model, scores_width(scores)))
            return false;
        LIST_PUSH(arena, &bundle->properties, (Property){"task", "classify"});
    }
    if (model->classes.count) {
        json_t *names = json_array();
        LIST_EACH (name, &model->classes)
            json_array_append_new(names, report_text(*name));
        LIST_PUSH(arena, &bundle->properties, (Property){"classes", report_finish(arena, names)});
    }
    if (model->has_transforms)
        LIST_PUSH(arena, &bundle->properties, (Property){"inputs", "raw"});
    return true;
}

bool bundle_classifies(const Bundle *bundle)
{
    const char *task = bundle_property(bundle, "task");
    return task && text_equal(task, "classify");
}

bool properties_read(Model *model, const Properties *properties)
{
    Job *job = model->job;
    const char *classes = NULL;
    LIST_EACH (property, properties) {
        classes = text_equal(property->key, "classes") ? property->value : classes;
        model->has_transforms |= model->graph && text_equal(property->key, "inputs");
        model->classifies |=
            text_equal(property->key, "task") && text_equal(property->value, "classify");
    }
    if (classes && model->classes.count == 0) {
        json_t *names = json_loads(classes, 0, NULL);
        bool sound = json_is_array(names);
        for (size_t i = 0; sound && i < json_array_size(names); i++) {
            const char *name = json_string_value(json_array_get(names, i));
            sound = name != NULL;
            if (sound)
                LIST_PUSH(job->arena, &model->classes, text_copy(job->arena, name));
        }
        json_decref(names);
        if (!sound)
            fail(job->error, "%s is damaged: its class names are not a list of strings",
                 model->name);
    }
    return !failed(job->error);
}

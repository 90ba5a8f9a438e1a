/* Applies `freeze` and `groups`. */
#include "train/recipe/parameters.h"

#include "lang/setting.h"
#include "model/load/load.h"

static bool check_patterns(const Model *model, const Patterns *patterns)
{
    Words names = {0};
    LIST_EACH (entry, &model->state)
        if (entry->slot->kind == SLOT_PARAMETER)
            LIST_PUSH(model->job->arena, &names, entry->name);
    return patterns_check(patterns, &names, "parameter", model->job->error);
}

/* ---- Freezing ---- */

void module_freeze(Interpreter *in, Module *module)
{
    NamedModules modules = module_descendants(in, module);
    LIST_EACH (named, &modules)
        named->module->frozen = true;
}

static bool is_frozen(const Model *model, const Recipe *recipe, const Phase *phase,
                      const Slot *parameter)
{
    return map_get_bytes(&recipe->pretrained, &parameter, sizeof(Slot *)) ||
           patterns_match_slot(&recipe->freeze, &model->state, parameter) ||
           patterns_match_slot(&phase->freeze, &model->state, parameter);
}

static bool is_always_frozen(const Model *model, const Recipe *recipe, const Slot *parameter)
{
    LIST_EACH (phase, &recipe->phases)
        if (!is_frozen(model, recipe, phase, parameter))
            return false;
    return true;
}

static bool has_moving_adapter(const Model *model, const Recipe *recipe, const Slot *parameter)
{
    LIST_EACH (adapter, &model->adapters)
        if (adapter->weight == parameter)
            return !is_always_frozen(model, recipe, adapter->a) ||
                   !is_always_frozen(model, recipe, adapter->b);
    return false;
}

static bool is_wholly_frozen(const Model *model, const Recipe *recipe, Module *module)
{
    StateDict parameters = module_parameters(model->in, module);
    LIST_EACH (entry, &parameters)
        if (!is_always_frozen(model, recipe, entry->slot) ||
            has_moving_adapter(model, recipe, entry->slot))
            return false;
    return parameters.count > 0;
}

bool parameters_freeze(Model *model, const Recipe *recipe)
{
    int globs = recipe->freeze.globs.count + model->adapters.count;
    check_patterns(model, &recipe->freeze);
    LIST_EACH (phase, &recipe->phases) {
        globs += phase->freeze.globs.count;
        check_patterns(model, &phase->freeze);
    }
    NamedModules modules = globs ? module_descendants(model->in, model->root) : (NamedModules){0};
    LIST_EACH (named, &modules)
        if (!named->module->frozen && is_wholly_frozen(model, recipe, named->module))
            module_freeze(model->in, named->module);
    LIST_EACH (entry, &model->state)
        if (globs && is_always_frozen(model, recipe, entry->slot))
            load_freeze(model, entry->slot);
    return !failed(model->job->error);
}

bool parameter_is_trained(const Model *model, const Recipe *recipe, const Phase *phase,
                          const Slot *parameter)
{
    return parameter_requires_grad(model->in, parameter) &&
           !is_frozen(model, recipe, phase, parameter);
}

/* ---- Groups ---- */

typedef struct {
    const char *matches; /* 'y' or 'n' for each pattern */
    Trainables members;
} Group;

typedef LIST(Group) Groups;

static Patterns read_patterns(const Model *model, const Section *section, Sequence *changes)
{
    Interpreter *in = model->in;
    Patterns patterns = {"groups"};
    Object groups = setting(in, section, "groups");
    if (groups.kind != OBJECT_NONE && groups.kind != OBJECT_DICT)
        object_refuse(in, groups, "groups", "a dict such as {\"head.*\": {\"lr\": 1e-3}}");
    if (groups.kind != OBJECT_DICT)
        return patterns;
    patterns.place = section_entry(section, "groups")->value.place;
    LIST_EACH (key, &groups.dict->keys)
        LIST_PUSH(model->job->arena, &patterns.globs, object_as_string(in, *key, "a pattern"));
    *changes = (Sequence){groups.dict->values.items, patterns.globs.count};
    return patterns;
}

static const char *spell_matches(const Model *model, const Patterns *patterns, const Slot *slot)
{
    char *matches = NEW_ARRAY(model->job->arena, char, patterns->globs.count + 1);
    for (int i = 0; i < patterns->globs.count; i++) {
        Patterns one = {.globs = {&patterns->globs.items[i], 1}};
        matches[i] = patterns_match_slot(&one, &model->state, slot) ? 'y' : 'n';
    }
    return matches;
}

static Groups sort_members(const Model *model, const Patterns *patterns,
                           const Trainables *parameters)
{
    Arena *arena = model->job->arena;
    Groups groups = {0};
    LIST_PUSH(arena, &groups, (Group){spell_matches(model, patterns, NULL)});
    LIST_EACH (member, parameters) {
        const char *matches = spell_matches(model, patterns, member->parameter);
        int i = 0;
        while (i < groups.count && !text_equal(groups.items[i].matches, matches))
            i++;
        if (i == groups.count)
            LIST_PUSH(arena, &groups, (Group){matches});
        LIST_PUSH(arena, &groups.items[i].members, *member);
    }
    return groups;
}

Optimizer *parameters_group(Model *model, const Phase *phase, const Trainables *parameters)
{
    Job *job = model->job;
    Sequence changes = {0};
    Patterns patterns = read_patterns(model, phase->groups, &changes);
    if (!check_patterns(model, &patterns))
        return NULL;
    Groups sorted = sort_members(model, &patterns, parameters);
    LIST(ParameterGroup) groups = {0};
    LIST_EACH (group, &sorted) {
        const OptimizerSpec *spec = phase->optimizer;
        for (int i = 0; spec && i < changes.count; i++)
            if (group->matches[i] == 'y')
                spec = optimizer_spec_with(
                    model->in, spec, changes.items[i],
                    text_format(job->arena, "groups[\"%s\"]", patterns.globs.items[i]));
        if (group->members.count)
            LIST_PUSH(job->arena, &groups,
                      (ParameterGroup){spec, group->members.count, group->members.items});
    }
    return failed(job->error) ? NULL
                              : optimizer_new(job->arena, model->store, groups.count, groups.items);
}

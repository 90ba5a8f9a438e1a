/* Reads LoRA(...), and sorts the parameters into adapted, frozen and trained ones. */
#include "train/recipe/lora.h"

#include "lang/setting.h"
#include "model/adapters.h"
#include "model/load/load.h"

#include <math.h>
#include <string.h>

enum { HIGHEST_RANK = 4096 };

typedef struct {
    Module *token; /* what the call gave */
    Patterns adapted, trainable;
    int64_t rank;
    double alpha;
} Lora;

static Object new_lora(Arguments *a)
{
    static const Native no_methods[] = {{0}};
    Lora *lora = a->context;
    Place place = a->g->place;
    *lora = (Lora){module_new(a, no_methods),
                   patterns_of(a->in, a->arena, arg(a, "patterns"), "lora", place),
                   patterns_of(a->in, a->arena, arg(a, "trainable"), "trainable", place),
                   arg_int_from(a, "rank", 1), arg_real(a, "alpha")};
    if (lora->rank > HIGHEST_RANK)
        return refuse(a, "rank can be at most %d; 8 or 16 is usual", HIGHEST_RANK);
    if (!(lora->alpha > 0 && isfinite(lora->alpha)))
        return refuse(a, "alpha must be a number above 0, such as twice the rank");
    if (lora->adapted.globs.count == 0)
        return refuse(a, "LoRA needs a pattern, such as \"*.q_proj\"");
    return object_module(lora->token);
}

static bool is_pretrained(const Model *model, const Recipe *recipe, const Slot *slot)
{
    return (recipe->weights && !patterns_match_slot(&recipe->reinit, &model->state, slot)) ||
           load_has_weights_of(model, slot);
}

static bool can_be_adapted(const Slot *slot)
{
    const Tensor *tensor = &slot->tensor;
    return tensor->rank >= 2 && tensor_count(tensor) > 0 && dtype_is_float(tensor->dtype);
}

/* A pattern may give any name of the parameter, or that of the module which holds it. */
static Words list_names(const Model *model, const Slot *slot)
{
    Arena *arena = model->job->arena;
    Words names = {0};
    LIST_EACH (entry, &model->state) {
        if (entry->slot != slot)
            continue;
        const char *dot = strrchr(entry->name, '.');
        LIST_PUSH(arena, &names, entry->name);
        if (dot)
            LIST_PUSH(arena, &names, text_slice(arena, entry->name, (size_t)(dot - entry->name)));
    }
    return names;
}

/* It also adds the names to those that were `offered`. */
static bool matches(Arena *arena, const Patterns *patterns, const Words *names, Words *offered)
{
    bool found = false;
    LIST_EACH (name, names) {
        found |= patterns_match(patterns, *name);
        LIST_PUSH(arena, offered, *name);
    }
    return found;
}

static bool has_integer_weights(const Model *model)
{
    LIST_EACH (entry, &model->state) {
        const Tensor *tensor = &entry->slot->tensor;
        if (tensor->rank >= 2 && (tensor->dtype == DTYPE_INT8 || tensor->dtype == DTYPE_UINT8))
            return true;
    }
    return false;
}

static bool sort_parameters(Model *model, Recipe *recipe, const Lora *lora)
{
    Arena *arena = model->job->arena;
    Error *error = model->job->error;
    Words all = {0}, matrices = {0};
    StateDict parameters = module_parameters(model->in, model->root);
    recipe->pretrained = (Map){.arena = arena};
    bool has_pretrained = false;
    LIST_EACH (parameter, &parameters) {
        Slot *slot = parameter->slot;
        Words names = list_names(model, slot);
        bool is_trainable = matches(arena, &lora->trainable, &names, &all);
        if (!is_pretrained(model, recipe, slot))
            continue;
        has_pretrained = true;
        bool is_adapted = can_be_adapted(slot) && matches(arena, &lora->adapted, &names, &matrices);
        if (is_trainable)
            continue;
        map_put_bytes(&recipe->pretrained, &slot, sizeof(Slot *), slot);
        if (is_adapted)
            adapters_add(model, slot, lora->rank, lora->alpha / (double)lora->rank);
    }
    if (matrices.count == 0 && has_integer_weights(model))
        return fail_at(
            error, lora->adapted.place,
            "lora adapts floats, and these weights are quantised; load the original, and "
            "add quantize = int8 or int4 to [train]");
    if (!has_pretrained)
        return fail_at(
            error, lora->adapted.place,
            "lora adapts pretrained weights, and the model has none; add weights = FILE, "
            "or load() a model");
    return patterns_check(&lora->adapted, &matrices, "pretrained matrix or filter", error) &&
           patterns_check(&lora->trainable, &all, "parameter", error);
}

bool lora_attach(Model *model, Recipe *recipe)
{
    static const Native rows[] = {{"LoRA(patterns, rank=8, alpha=16, *, trainable=())", new_lora},
                                  {0}};
    Interpreter *in = model->in;
    Lora *lora = NEW(model->job->arena, Lora);
    interpreter_register(in, "builtins", rows, lora);
    Object value = setting(in, config_section(model->config, "train"), "lora");
    if (value.kind == OBJECT_NONE)
        return !failed(model->job->error);
    if (value.kind != OBJECT_MODULE || value.module != lora->token)
        object_refuse(in, value, "lora", "a call such as LoRA([\"*.q_proj\"], rank=8)");
    return !failed(model->job->error) && sort_parameters(model, recipe, lora);
}

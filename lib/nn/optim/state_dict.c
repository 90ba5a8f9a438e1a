/* Saves and loads an optimiser as the state_dict of its class in torch.optim. */
#include "nn/optim/groups.h"

#include <math.h>
#include <string.h>

/* A tensor of these sizes that holds one number throughout. */
static Document *save_number(Arena *arena, double number, DType dtype, int rank,
                             const int64_t *sizes)
{
    Tensor tensor = tensor_wrap(dtype, rank, sizes, NEW_ARRAY(arena, double, 2));
    Tensor element = tensor_wrap(dtype, 0, NULL, tensor.data);
    tensor_set(&element, 0, number);
    memset(tensor.strides, 0, sizeof tensor.strides);
    return document_tensor(arena, &tensor);
}

static Document *save_scalar(Arena *arena, double number)
{
    return save_number(arena, number, DTYPE_FLOAT32, 0, NULL);
}

/* NULL for a member that has no state. */
static Document *save_member(Arena *arena, const Optimizer *optimizer, const Group *group,
                             const Member *member)
{
    const OptimizerClass *method = optimizer->method;
    if (optimizer->lbfgs)
        return member == group->members.items ? lbfgs_save(arena, optimizer->lbfgs) : NULL;
    bool stepped = member->has_state && optimizer->steps > 0;
    if (!stepped && !method->starts_with_state)
        return NULL;
    Document *state = document_new(arena, DOCUMENT_DICT);
    if (method->has_int_step)
        document_put(arena, state, "step", document_int(arena, optimizer->steps));
    else if (!method->omits_step)
        document_put(arena, state, "step",
                     save_scalar(arena, stepped ? (double)optimizer->steps : 0));
    if (!stepped) {
        const Tensor *like = &member->trainable.parameter->tensor;
        document_put(arena, state, method->state_names[0],
                     save_number(arena, group->spec.options.initial_accumulator_value, like->dtype,
                                 like->rank, like->sizes));
        return state;
    }
    for (int i = 0; i < MAX_CARRIED && method->carried_names[i]; i++)
        document_put(arena, state, method->carried_names[i], save_scalar(arena, group->rates[i]));
    for (int i = 0; i < MAX_STATE; i++)
        if (member->state[i])
            document_put(arena, state, method->state_names[i],
                         document_tensor(arena, &member->state[i]->tensor));
    return state;
}

Document *optimizer_save(Arena *arena, const Optimizer *optimizer)
{
    Document *state = document_new(arena, DOCUMENT_DICT);
    Document *groups = document_new(arena, DOCUMENT_LIST);
    int64_t index = 0;
    LIST_EACH (group, &optimizer->groups) {
        Document *indices = document_new(arena, DOCUMENT_LIST);
        LIST_EACH (member, &group->members) {
            Document *key = document_int(arena, index++);
            document_append(arena, indices, key);
            Document *saved = save_member(arena, optimizer, group, member);
            if (saved)
                document_put_entry(arena, state, key, saved);
        }
        Document *options = spec_save(arena, &group->spec);
        LIST_EACH (note, &optimizer->notes)
            document_put(arena, options, note->name,
                         document_float(arena, note->number * (note->is_lr ? group->ratio : 1)));
        document_put(arena, options, "params", indices);
        document_append(arena, groups, options);
    }
    Document *state_dict = document_new(arena, DOCUMENT_DICT);
    document_put(arena, state_dict, "state", state);
    document_put(arena, state_dict, "param_groups", groups);
    return state_dict;
}

static const Document *find_member(const Document *state, int64_t index)
{
    const Document *found = NULL;
    LIST_EACH (entry, &state->entries)
        if (entry->key->kind == DOCUMENT_INT && entry->key->integer == index)
            found = entry->value;
    return found;
}

/* NaN if it is not there. */
static double load_scalar(const Document *saved, const char *name)
{
    const Document *found = document_get(saved, name, DOCUMENT_INT);
    if (found)
        return (double)found->integer;
    found = document_get(saved, name, DOCUMENT_TENSOR);
    return found && found->tensor->rank == 0 ? tensor_get(found->tensor, 0) : NAN;
}

static bool load_scalars(Optimizer *optimizer, Group *group, const Document *saved, Error *error)
{
    const OptimizerClass *method = optimizer->method;
    /* A class that saves no count only tells its first step from the others. */
    double steps = method->omits_step ? 1 : load_scalar(saved, "step");
    if (!(steps >= 0 && steps < 0x1p62))
        return fail(error, "the optimizer's state has no valid count of steps");
    optimizer->steps = (int64_t)steps;
    for (int i = 0; i < MAX_CARRIED && method->carried_names[i]; i++) {
        group->rates[i] = load_scalar(saved, method->carried_names[i]);
        if (isnan(group->rates[i]))
            return fail(error,
                        "the optimizer's state has no %s; it was saved for another optimizer",
                        method->carried_names[i]);
    }
    return true;
}

static bool load_member(Optimizer *optimizer, Group *group, const Member *member,
                        const Document *saved, Error *error)
{
    for (int i = 0; i < MAX_STATE; i++) {
        if (!member->state[i])
            continue;
        const char *name = optimizer->method->state_names[i];
        const Document *found = document_get(saved, name, DOCUMENT_TENSOR);
        const Tensor *like = &member->state[i]->tensor;
        if (!found || found->tensor->rank != like->rank ||
            memcmp(found->tensor->sizes, like->sizes, sizeof(int64_t) * (size_t)like->rank) != 0)
            return fail(error,
                        "the optimizer's state has no %s that fits %s; it was saved for another "
                        "optimizer or model",
                        name, member->trainable.parameter->name);
        if (!slot_copy(member->state[i], found->tensor, error))
            return false;
    }
    return !member->has_state || load_scalars(optimizer, group, saved, error);
}

bool optimizer_load(Optimizer *optimizer, const Document *state_dict, Error *error)
{
    const Document *state = document_get(state_dict, "state", DOCUMENT_DICT);
    if (!state)
        return fail(error, "the optimizer's state_dict has no \"state\"");
    optimizer->steps = 0;
    if (optimizer->lbfgs)
        return lbfgs_load(optimizer->lbfgs, find_member(state, 0), error);
    if (state->entries.count == 0)
        return true;
    int64_t index = 0;
    LIST_EACH (group, &optimizer->groups)
        LIST_EACH (member, &group->members)
            if (!load_member(optimizer, group, member, find_member(state, index++), error))
                return false;
    return true;
}

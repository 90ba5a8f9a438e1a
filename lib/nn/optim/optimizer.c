/* What all optimisers share: groups, state slots and the step's graph. */
#include "graph/complex.h"
#include "nn/optim/groups.h"

#include <string.h>

bool optimizer_needs_whole_tensors(const OptimizerSpec *spec)
{
    return spec->optimizer_class->needs_whole_tensors;
}

RowUse optimizer_row_use(const OptimizerSpec *spec)
{
    const OptimizerClass *method = spec->optimizer_class;
    return method->row_use ? method->row_use(&spec->options) : ROWS_USELESS;
}

Optimizer *optimizer_new(Arena *arena, Store *store, int group_count, const ParameterGroup *groups)
{
    Optimizer *optimizer = NEW(arena, Optimizer);
    *optimizer = (Optimizer){.arena = arena,
                             .store = store,
                             .method = groups[0].spec->optimizer_class,
                             .inputs = NEW_ARRAY(arena, Tensor, group_count)};
    for (int i = 0; i < group_count && optimizer->base_lr == 0; i++)
        optimizer->base_lr = groups[i].spec->options.lr;
    for (int i = 0; i < group_count; i++) {
        Group group = {.spec = *groups[i].spec, .ratio = 1};
        if (optimizer->base_lr != 0)
            group.ratio = group.spec.options.lr / optimizer->base_lr;
        for (int j = 0; j < groups[i].count; j++)
            LIST_PUSH(arena, &group.members, (Member){groups[i].members[j]});
        LIST_PUSH(arena, &optimizer->groups, group);
    }
    return optimizer;
}

/* ---- The step ---- */

static void add_state(Optimizer *optimizer, Group *group, Error *error)
{
    const OptimizerClass *method = optimizer->method;
    LIST(Slot *) slots = {0};
    LIST_EACH (member, &group->members) {
        if (!member->trainable.gradient)
            continue;
        const Slot *parameter = member->trainable.parameter;
        for (int i = 0; i < MAX_STATE && method->state_names[i]; i++) {
            Tensor like = parameter->tensor;
            if (method->keeps && !method->keeps(&group->spec.options, i, &like))
                continue;
            const char *name =
                text_format(optimizer->arena, "%s.%s", parameter->name, method->state_names[i]);
            member->has_state = true;
            member->state[i] =
                store_add(optimizer->store, name, SLOT_STATE, like.dtype, like.rank, like.sizes);
            slot_divide_like(member->state[i], parameter, true);
            LIST_PUSH(optimizer->arena, &slots, member->state[i]);
        }
    }
    if (slots.count > 0)
        store_allocate(optimizer->store, slots.items, slots.count, error);
}

/* Like PyTorch's, an optimiser takes a complex tensor for pairs of floats. */
static Value *read_slot(Graph *g, Slot *slot)
{
    Value *x = graph_slot(g, slot);
    return value_is_complex(x) ? graph_view_as_real(g, x) : x;
}

/* A slot's contents, or with a list only those rows. */
static Value *read_rows(Graph *g, Slot *slot, const RowList *rows)
{
    return rows ? graph_index_select(g, graph_slot(g, slot), 0, rows->indices) : read_slot(g, slot);
}

/* The gradient of those rows; or else all of it, even if it was listed. */
static Value *read_gradient(Graph *g, const Trainable *trainable, const RowList *rows)
{
    Value *whole = read_slot(g, trainable->gradient);
    const RowList *list = trainable->rows;
    if (!list)
        return whole;
    Value *listed = graph_cast(g, list->gradients, whole->type.dtype);
    return rows ? listed
                : graph_index_add(g, graph_full_like(g, whole, 0), 0, list->indices,
                                  graph_where(g, list->is_real, listed, graph_scalar(g, 0)));
}

static void update_rows(Graph *g, Slot *slot, Value *value, Value *proceed, const RowList *rows)
{
    Value *moves = graph_less(g, graph_integer(g, 0), graph_slot(g, rows->count));
    moves = proceed ? graph_binary(g, SCALAR_AND, moves, proceed) : moves;
    value = graph_where(g, moves, value, read_rows(g, slot, rows));
    graph_update(g, slot, graph_index_put(g, graph_slot(g, slot), 0, rows->indices, value));
}

static void update_slot(Graph *g, Slot *slot, Value *value, Value *proceed, const RowList *rows)
{
    if (rows) {
        update_rows(g, slot, value, proceed, rows);
        return;
    }
    bool is_heeded = !proceed || value_made_by(value, &op_adam);
    value = is_heeded ? value : graph_where(g, proceed, value, read_slot(g, slot));
    graph_update(g, slot,
                 dtype_is_complex(slot->tensor.dtype) ? graph_view_as_complex(g, value) : value);
}

static void build_group(Graph *g, const OptimizerClass *method, const Group *group, Value *rates,
                        Value *proceed)
{
    Step step = {.options = &group->spec.options, .proceed = proceed};
    LIST_EACH (member, &group->members) {
        if (!member->trainable.gradient)
            continue;
        step.slot = member->trainable.parameter;
        if (method->needs_whole_tensors && dtype_is_complex(step.slot->tensor.dtype))
            graph_fail(g, "this optimizer cannot train the complex %s; use Adam or SGD for it",
                       step.slot->name);
        const RowList *rows =
            optimizer_row_use(&group->spec) == ROWS_USELESS ? NULL : member->trainable.rows;
        step.parameter = read_rows(g, slot_own(member->trainable.parameter), rows);
        DType dtype = step.parameter->type.dtype;
        if (!step.rates || step.rates->type.dtype != dtype) {
            step.rates = graph_cast(g, rates, dtype);
            for (int i = 0; i < method->rate_count; i++)
                step.rate[i] = graph_select(g, step.rates, 0, dim_of(i));
        }
        step.gradient = read_gradient(g, &member->trainable, rows);
        if (step.options->maximize)
            step.gradient = graph_unary(g, SCALAR_NEG, step.gradient);
        for (int i = 0; i < MAX_STATE; i++)
            step.state[i] =
                member->state[i] ? read_rows(g, slot_own(member->state[i]), rows) : NULL;

        method->build(g, &step);

        update_slot(g, slot_own(member->trainable.parameter), step.parameter, proceed, rows);
        for (int i = 0; i < MAX_STATE; i++)
            if (member->state[i])
                update_slot(g, slot_own(member->state[i]), step.state[i], proceed, rows);
    }
}

bool optimizer_searches(const OptimizerSpec *spec)
{
    return !spec->optimizer_class->build;
}

static void start_search(Optimizer *optimizer, const Group *group, Error *error)
{
    Trainable *members = NEW_ARRAY(optimizer->arena, Trainable, group->members.count);
    for (int i = 0; i < group->members.count; i++)
        members[i] = group->members.items[i].trainable;
    optimizer->lbfgs =
        lbfgs_new(optimizer->arena, &group->spec.options, group->members.count, members, error);
}

bool optimizer_search(Optimizer *optimizer, double loss, Closure closure, Error *error)
{
    return lbfgs_step(optimizer->lbfgs, optimizer->groups.items->rates[0], loss, closure, error);
}

void optimizer_build(Optimizer *optimizer, Graph *g, Value *proceed)
{
    int64_t rate_count = optimizer->method->rate_count;
    for (int i = 0; i < optimizer->groups.count; i++) {
        Group *group = &optimizer->groups.items[i];
        optimizer->inputs[i] = tensor_wrap(DTYPE_FLOAT64, 1, &rate_count, group->rates);
        Value *rates = graph_input(g, text_format(g->arena, "rates_%d", g->inputs.count),
                                   tensor_type(&optimizer->inputs[i]));
        add_state(optimizer, group, g->error);
        if (optimizer_searches(&group->spec))
            start_search(optimizer, group, g->error);
        else
            build_group(g, optimizer->method, group, rates, proceed);
    }
}

const Tensor *optimizer_advance(Optimizer *optimizer)
{
    optimizer->steps++;
    LIST_EACH (group, &optimizer->groups) {
        memcpy(group->earlier_rates, group->rates, sizeof group->rates);
        optimizer->method->find_rates(&group->spec.options, optimizer->steps, group->rates);
    }
    return optimizer->inputs;
}

void optimizer_retreat(Optimizer *optimizer)
{
    optimizer->steps--;
    LIST_EACH (group, &optimizer->groups)
        memcpy(group->rates, group->earlier_rates, sizeof group->rates);
}

void optimizer_restart(Optimizer *optimizer)
{
    optimizer->steps = 0;
    if (optimizer->lbfgs)
        lbfgs_load(optimizer->lbfgs, NULL, NULL);
}

/* ---- Schedules ---- */

double optimizer_lr(const Optimizer *optimizer)
{
    return optimizer->groups.items[0].spec.options.lr;
}

Progress *optimizer_progress(Optimizer *optimizer)
{
    return &optimizer->progress;
}

const Progress *optimizer_read_progress(const Optimizer *optimizer)
{
    return &optimizer->progress;
}

double optimizer_base_lr(const Optimizer *optimizer)
{
    return optimizer->base_lr;
}

void optimizer_set_lr(Optimizer *optimizer, double lr)
{
    optimizer->progress.lr = lr;
    LIST_EACH (group, &optimizer->groups)
        group->spec.options.lr = lr * group->ratio;
}

bool optimizer_set_momentum(Optimizer *optimizer, double momentum)
{
    LIST_EACH (group, &optimizer->groups) {
        if (spec_has(&group->spec, "betas"))
            group->spec.options.betas[0] = momentum;
        else if (spec_has(&group->spec, "momentum"))
            group->spec.options.momentum = momentum;
        else
            return false;
    }
    return true;
}

void optimizer_note(Optimizer *optimizer, const char *name, double number, bool is_lr)
{
    LIST_EACH (note, &optimizer->notes) {
        if (text_equal(note->name, name)) {
            note->number = number;
            return;
        }
    }
    LIST_PUSH(optimizer->arena, &optimizer->notes, (Note){name, number, is_lr});
}

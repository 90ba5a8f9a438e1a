/* What all optimisers share: groups, state slots, the step's graph and the state_dict. */
#include "graph/complex.h"
#include "nn/optim/lbfgs.h"

#include <math.h>
#include <string.h>

typedef struct {
    Trainable trainable;
    bool has_state;         /* false until the step is built */
    Slot *state[MAX_STATE]; /* NULL where it is not kept */
} Member;

typedef struct {
    OptimizerSpec spec; /* as the schedule has left it */
    double ratio;       /* of its learning rate to the base one */
    LIST(Member) members;
    double rates[MAX_RATES];
    double earlier_rates[MAX_RATES]; /* those of the step before */
} Group;

typedef struct {
    const char *name;
    double number;
    bool is_lr;
} Note;

struct Optimizer {
    Arena *arena;
    Store *store;
    const OptimizerClass *method;
    LIST(Group) groups;
    LIST(Note) notes;
    Tensor *inputs; /* each group's rates */
    double base_lr;
    int64_t steps;
    Progress progress;
    Lbfgs *lbfgs; /* NULL for the other classes */
};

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

/* ---- The state_dict ---- */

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

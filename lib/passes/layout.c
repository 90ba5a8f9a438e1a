/* Chooses strides, inserts copies, and finds the results that can be written in place. */
#include "passes/layout.h"

#include "graph/collectives.h"
#include "graph/control.h"
#include "passes/passes.h"
#include "tensor/custom.h"

#include <limits.h>
#include <string.h>

typedef struct {
    const Device *device;
    bool in_place;
    Graph *g;
    Schedule *schedule;
    Map copies; /* by value and layout */
} Layouter;

/* The pointer is good until the next value is added. */
static Residence *residence(Layouter *l, const Value *value)
{
    Schedule *schedule = l->schedule;
    while (schedule->residences.count < l->g->values.count) {
        const Value *next = l->g->values.items[schedule->residences.count];
        Ints order = layout_order(LAYOUT_CONTIGUOUS, value_rank(next), NULL, NULL);
        LIST_PUSH(l->g->arena, &schedule->residences,
                  (Residence){place_densely(next, order), -1, -1});
    }
    return &schedule->residences.items[value->id];
}

static Placement *placement(Layouter *l, const Value *value)
{
    return &residence(l, value)->placement;
}

static Residence *owner(Layouter *l, const Value *value)
{
    return residence(l, placement(l, value)->base);
}

/* The input whose order an output should follow: the first of its rank with the most axes that
 * are not broadcast. */
static const Value *choose_model(Layouter *l, const Node *node, int rank)
{
    const Value *model = NULL;
    int most = 0;
    for (int i = 0; i < node->input_count; i++) {
        const Value *input = node->inputs[i];
        int axes = 0;
        for (int axis = 0; input && value_rank(input) == rank && axis < rank; axis++)
            axes += !dim_is(value_dim(input, axis), 1) &&
                    !dim_is(placement(l, input)->strides[axis], 0);
        if (axes > most) {
            most = axes;
            model = input;
        }
    }
    return model;
}

static void add_step(Layouter *l, const Node *node, const Kernel *kernel, const Layout *layouts)
{
    if (failed(l->g->error))
        return;
    int step = l->schedule->steps.count;
    LIST_PUSH(l->g->arena, &l->schedule->steps, (Step){node, kernel});
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i])
            owner(l, node->inputs[i])->last_step = step;
    for (int i = 0; i < node->output_count; i++) {
        const Value *output = node->outputs[i], *model = choose_model(l, node, value_rank(output));
        Ints order =
            layout_order(layouts[i], value_rank(output), model, model ? placement(l, model) : NULL);
        *residence(l, output) = (Residence){place_densely(output, order), step, step};
    }
}

static Value *copy(Layouter *l, Value *value, Layout layout)
{
    const Node *node =
        graph_node(l->g, &op_cast, &(CastAttributes){value->type.dtype}, VALUES(value));
    add_step(l, node, kernel_for(l->device, node), &layout);
    return node->outputs[0];
}

static Value *conform(Layouter *l, Value *value, Layout layout)
{
    if (!value || placement_suits(value, placement(l, value), layout))
        return value;
    int key[] = {value->id, (int)layout};
    Value *result = map_get_bytes(&l->copies, key, sizeof key);
    if (!result) {
        result = copy(l, value, layout);
        map_put_bytes(&l->copies, key, sizeof key, result);
    }
    return result;
}

static void lay_out_view(Layouter *l, Rewrite *rewrite, const Node *node)
{
    Value *input = rewrite_image(rewrite, node->inputs[0]);
    Placement view;
    if (!place_view(node, placement(l, input), &view)) {
        input = conform(l, input, LAYOUT_CONTIGUOUS);
        if (!place_view(node, placement(l, input), &view))
            graph_fail(l->g, "the sizes of %s are too involved", value_shape_text(l->g, input));
    }
    Value *result = graph_apply(l->g, node->op, node->attributes, VALUES(input));
    *placement(l, result) = view;
    rewrite_replace(rewrite, node->outputs[0], result);
}

static void refuse_kernelless(Graph *g, const Node *node, const Device *device)
{
    const Op *op = node->op;
    if (op == &op_placeholder)
        graph_fail(g,
                   "a tensor made inside a mapped function is used outside it; return it instead");
    else if (custom_of(op))
        graph_fail(g, "%s is a custom op, which runs only on the CPU; give --device cpu", op->name);
    else if (op->specialty && device->queue)
        graph_fail(g, "'%s' runs only on the CPU; give --device cpu", op->name);
    else if (op->specialty)
        graph_fail(g, "'%s' is %s, which libtch-mobile goes without; use libtch", op->name,
                   op->specialty);
    else
        graph_fail(g, "%s does not run on %s; convert its inputs with .float()", op->name,
                   dtype_names[node->outputs[0]->type.dtype]);
}

/* See tensor/cpu/kept.h. */
static void refuse_dropped(Graph *g, const Node *node)
{
    static const char prefix[] = "lowered_";
    const char *name = node->op->name;
    graph_fail(g,
               "this libtch-mobile was built without the op '%s' on %s; add the model to MODELS, "
               "and build it again",
               text_starts_with(name, prefix) ? name + sizeof prefix - 1 : name,
               dtype_names[kernel_dtype(node)]);
}

static void lay_out_node(Rewrite *rewrite, const Node *node)
{
    Layouter *l = rewrite->state;
    l->g = rewrite->target;
    if (node->op->is_view) {
        lay_out_view(l, rewrite, node);
        return;
    }
    const Kernel *kernel = kernel_for(l->device, node);
    if (!kernel) {
        refuse_kernelless(l->g, node, l->device);
        return;
    }
    if (!kernel->run) {
        refuse_dropped(l->g, node);
        return;
    }
    Value **inputs = rewrite_inputs(rewrite, node);
    for (int i = 0; i < node->input_count && i < MAX_LAID_OUT; i++)
        inputs[i] = conform(l, inputs[i], kernel->inputs[i]);
    const Node *result = rewrite_apply(rewrite, node, inputs);
    add_step(l, result, kernel, kernel->outputs);
    if (node->op == &op_await && !failed(l->g->error))
        *placement(l, result->outputs[0]) = *placement(l, inputs[0]);
}

/* Whether those parts of a concatenation that are views of `base` lie where it would put them. */
static bool parts_are_in_place(Layouter *l, const Node *concat, const Value *base)
{
    int axis = (int)((const AxisAttributes *)concat->attributes)->axis;
    Placement place = *placement(l, concat->outputs[0]);
    for (int i = 0; i < concat->input_count; i++) {
        const Value *part = concat->inputs[i];
        if (placement(l, part)->base == base &&
            !placements_match(part, placement(l, part), part, &place))
            return false;
        place.offset = dim_add(place.offset, dim_mul(value_dim(part, axis), place.strides[axis]));
    }
    return true;
}

/* Whether a step may write `output` over the memory of `base`, which it is the last to read. */
static bool may_overwrite(Layouter *l, const Step *step, const Value *output, const Value *base)
{
    bool safe = l->in_place && step->kernel->in_place &&
                dtype_size(base->type.dtype) == dtype_size(output->type.dtype) &&
                dim_equal(shape_count(&base->type.shape), shape_count(&output->type.shape));
    if (step->node->op == &op_concat)
        return safe && parts_are_in_place(l, step->node, base);
    for (int i = 0; safe && i < step->node->input_count; i++) {
        const Value *input = step->node->inputs[i];
        if (input && placement(l, input)->base == base)
            safe = (i == 0 || !step->node->op->is_scatter) &&
                   placements_match(input, placement(l, input), output, placement(l, output));
    }
    return safe;
}

/* Whether the value is all of a result that no other update has taken, in row-major order. */
static bool can_move(Layouter *l, const Value *value)
{
    const Placement *at = placement(l, value);
    return at->base->kind == VALUE_RESULT && !owner(l, value)->home && dim_is(at->offset, 0) &&
           placement_suits(value, at, LAYOUT_CONTIGUOUS) &&
           dim_equal(shape_count(&value->type.shape), shape_count(&at->base->type.shape));
}

/* Has each update written straight into its slot, unless the old contents are needed later. */
static void settle_updates(Layouter *l)
{
    LIST_EACH (update, &l->g->updates) {
        if (!can_move(l, update->value))
            update->value = copy(l, update->value, LAYOUT_CONTIGUOUS);
        owner(l, update->value)->home = update->slot;
    }
    LIST_EACH (update, &l->g->updates) {
        const Value *before = graph_slot_before(l->g, update->slot);
        const Value *base = placement(l, update->value)->base;
        int read = residence(l, before)->last_step, written = residence(l, base)->first_step;
        if (failed(l->g->error) || read < written ||
            (read == written && may_overwrite(l, &l->schedule->steps.items[read], base, before)))
            continue;
        residence(l, base)->home = NULL;
        update->value = copy(l, update->value, LAYOUT_CONTIGUOUS);
        residence(l, update->value)->home = update->slot;
    }
}

/* Lets results take over the memory of inputs that die with their step, which is still cached. */
static void find_donors(Layouter *l, const Step *step, int index)
{
    const Node *node = step->node;
    for (int i = 0, next = 0; i < node->input_count && next < node->output_count; i++) {
        const Value *base = node->inputs[i] ? placement(l, node->inputs[i])->base : NULL;
        if (!base || base->kind != VALUE_RESULT || residence(l, base)->home ||
            residence(l, base)->last_step != index)
            continue;
        Residence *heir = residence(l, node->outputs[next]);
        bool taken = false;
        for (int j = 0; j < next; j++)
            taken = taken || residence(l, node->outputs[j])->donor == base;
        if (!taken && !heir->home && may_overwrite(l, step, node->outputs[next], base)) {
            heir->donor = base;
            next++;
        }
    }
}

/* A plan would take a stride or an offset that is not valid for 0. */
static void check_placement(Layouter *l, const Value *value)
{
    const Placement *at = placement(l, value);
    bool is_valid = dim_is_valid(at->offset);
    for (int axis = 0; axis < value_rank(value); axis++)
        is_valid &= dim_is_valid(at->strides[axis]);
    if (!is_valid)
        graph_fail(l->g, "the sizes of %s are too involved", value_shape_text(l->g, value));
}

Schedule *pass_lay_out(Arena *arena, const Graph *source, const Device *device, bool in_place,
                       Error *error)
{
    Layouter l = {device, in_place, .schedule = NEW(arena, Schedule), .copies = {.arena = arena}};
    l.schedule->graph = l.g = graph_rewrite(arena, source, lay_out_node, &l, error);
    if (!l.g)
        return NULL;
    /* An output must outlast the caller's inputs and the slots' old contents. */
    LIST_EACH (output, &l.g->outputs) {
        bool is_result = placement(&l, output->value)->base->kind == VALUE_RESULT;
        output->value = (is_result ? conform : copy)(&l, output->value, LAYOUT_CONTIGUOUS);
    }
    settle_updates(&l);
    for (int i = 0; i < l.g->values.count && !failed(error); i++)
        check_placement(&l, l.g->values.items[i]);
    LIST_EACH (output, &l.g->outputs)
        owner(&l, output->value)->last_step = INT_MAX;
    for (int i = 0; i < l.schedule->steps.count; i++)
        find_donors(&l, &l.schedule->steps.items[i], i);
    return failed(error) ? NULL : l.schedule;
}

const char *const *schedule_notes(Arena *arena, const Schedule *schedule)
{
    const Graph *g = schedule->graph;
    const char **notes = NEW_ARRAY(arena, const char *, g->values.count);
    for (int i = 0; i < g->values.count; i++) {
        const Residence *at = &schedule->residences.items[i];
        Shape strides = {value_rank(g->values.items[i])};
        memcpy(strides.dims, at->placement.strides, sizeof strides.dims);
        Text note = {.arena = arena};
        if (!placement_suits(g->values.items[i], &at->placement, LAYOUT_CONTIGUOUS))
            text_append(&note, "strides %s", shape_text(arena, &strides));
        if (at->home || at->donor)
            text_append(&note, "%sin %s", note.length ? ", " : "",
                        at->donor ? "place" : "its slot");
        notes[i] = note.data;
    }
    return notes;
}

/* Binds a schedule to sizes. */
#include "runtime/launch.h"

#include "tensor/custom.h"
#include "tensor/ops/collectives.h"
#include "tensor/ops/linalg.h"

static int64_t evaluate(const Plan *plan, Dim dim)
{
    return dim_substitute(dim, &plan->bindings).constant;
}

static void bind_value(const Plan *plan, const Value *value, Tensor *tensor, Address *address)
{
    *tensor = (Tensor){.rank = -1};
    *address = (Address){.block = -1};
    if (!value)
        return;
    const Residence *residences = plan->schedule->residences.items;
    const Placement *placement = &residences[value->id].placement;
    *tensor = (Tensor){value->type.dtype, value_rank(value)};
    for (int axis = 0; axis < tensor->rank; axis++) {
        tensor->sizes[axis] = evaluate(plan, value_dim(value, axis));
        tensor->strides[axis] = evaluate(plan, placement->strides[axis]);
    }
    const Value *base = address->base = placement->base;
    address->slot = base->kind == VALUE_SLOT ? base->slot : residences[base->id].home;
    if (base->kind == VALUE_RESULT && !address->slot)
        address->block = plan->blocks_by_value[base->id];
    while (base->kind == VALUE_INPUT && plan->schedule->graph->inputs.items[address->input] != base)
        address->input++;
    if (tensor_count(tensor))
        address->offset = evaluate(plan, placement->offset) * dtype_size(tensor->dtype);
}

static int add_block(Plan *plan, size_t size, int first_step, int last_step)
{
    if (plan->device->queue)
        size = queue_room(size);
    plan->blocks[plan->block_count] = (Block){size, first_step, last_step};
    return plan->block_count++;
}

static void house_result(Plan *plan, const Value *result)
{
    const Residence *residence = &plan->schedule->residences.items[result->id];
    int *block = &plan->blocks_by_value[result->id];
    if (residence->placement.base != result) /* as an await's, it lies in another's memory */
        return;
    if (residence->donor) {
        *block = plan->blocks_by_value[residence->donor->id];
        plan->blocks[*block].last_step = residence->last_step;
    } else if (!residence->home) {
        int64_t size =
            evaluate(plan, shape_count(&result->type.shape)) * dtype_size(result->type.dtype);
        *block = add_block(plan, (size_t)size, residence->first_step, residence->last_step);
    }
}

static void prepare(Arena *arena, Launch *launch)
{
    Call *call = &launch->call;
    for (int i = 0; i < call->input_count + call->output_count; i++)
        launch->tensors[i].data =
            launch->addresses[i].base
                ? (void *)(uintptr_t)(QUEUE_ALIGNMENT + launch->addresses[i].offset)
                : NULL;
    call->prepared = launch->step->kernel->prepare(call, arena);
}

static void add_launch(Arena *arena, Plan *plan, int index, Call call)
{
    const Step *step = &plan->schedule->steps.items[index];
    const Node *node = step->node;
    int count = node->input_count + node->output_count;
    Launch launch = {step, call, NEW_ARRAY(arena, Tensor, count), NEW_ARRAY(arena, Address, count),
                     -1};
    bool empty = true;
    for (int i = 0; i < count; i++) {
        bool is_output = i >= node->input_count;
        const Value *value = is_output ? node->outputs[i - node->input_count] : node->inputs[i];
        if (is_output)
            house_result(plan, value);
        bind_value(plan, value, &launch.tensors[i], &launch.addresses[i]);
        empty = empty && !(is_output && tensor_count(&launch.tensors[i]));
    }
    if (empty)
        return;
    launch.call.attributes = node->attributes;
    launch.call.input_count = node->input_count;
    launch.call.output_count = node->output_count;
    launch.call.inputs = launch.tensors;
    launch.call.outputs = launch.tensors + node->input_count;
    launch.call.place = node->place;
    plan->is_never_recorded |= node->op == &op_collective || op_is_linalg(node->op);
    if (step->kernel->prepare)
        prepare(arena, &launch);
    else /* All custom ops share one kernel, and a Call does not say which op it is for. */
        launch.call.prepared = (void *)custom_of(node->op);
    if (failed(call.error))
        error_place(call.error, node->place);
    else if (step->kernel->workspace)
        launch.workspace = add_block(plan, step->kernel->workspace(&launch.call), index, index);
    LIST_PUSH(arena, &plan->launches, launch);
}

Plan *plan_new(Arena *arena, const Schedule *schedule, const Bindings *bindings, Call common)
{
    const Graph *g = schedule->graph;
    Plan *plan = NEW(arena, Plan);
    *plan = (Plan){.schedule = schedule,
                   .device = common.device,
                   .bindings = *bindings,
                   .blocks = NEW_ARRAY(arena, Block, g->values.count + schedule->steps.count),
                   .blocks_by_value = NEW_ARRAY(arena, int, g->values.count),
                   .outputs = NEW_ARRAY(arena, Tensor, g->outputs.count),
                   .output_addresses = NEW_ARRAY(arena, Address, g->outputs.count)};
    common.bindings = &plan->bindings;
    for (int i = 0; i < schedule->steps.count && !failed(common.error); i++)
        add_launch(arena, plan, i, common);
    if (failed(common.error))
        return NULL;
    for (int i = 0; i < g->outputs.count; i++) {
        Tensor *output = &plan->outputs[i];
        bind_value(plan, g->outputs.items[i].value, output, &plan->output_addresses[i]);
        *output = tensor_wrap(output->dtype, output->rank, output->sizes, NULL);
    }
    plan->size = plan_memory(plan->blocks, plan->block_count);
    plan_form_gangs(arena, plan);
    if (plan->device->queue)
        plan->tape =
            (Tape){arena_adopt(arena, arena_new()), NEW_ARRAY(arena, void *, g->values.count + 1)};
    return plan;
}

void plan_let_go_of_slots(Plan *plan)
{
    plan->lets_go = true;
}

size_t plan_size(const Plan *plan)
{
    return plan->size;
}

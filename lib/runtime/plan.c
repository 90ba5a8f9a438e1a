/* Binds a schedule to sizes, and runs it. */
#include "runtime/plan.h"

#include "runtime/planner.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

/* Where a tensor's data comes from at each run. */
typedef struct {
    const Value *base; /* NULL for an absent input */
    int block;         /* in the planned memory; or -1 */
    int input;         /* the position of a base that is an input */
    Slot *slot;
    ptrdiff_t offset; /* in bytes */
} Address;

typedef struct {
    const Step *step;
    Call call;
    Tensor *tensors; /* the inputs, then the outputs */
    Address *addresses;
    int workspace; /* a block, or -1 */
} Launch;

struct Plan {
    const Schedule *schedule;
    Bindings bindings;
    LIST(Launch) launches;
    Block *blocks;
    int block_count;
    int *blocks_by_value;
    Tensor *outputs;
    Address *output_addresses;
    size_t size;
};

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
    plan->blocks[plan->block_count] = (Block){size, first_step, last_step};
    return plan->block_count++;
}

static void house_result(Plan *plan, const Value *result)
{
    const Residence *residence = &plan->schedule->residences.items[result->id];
    int *block = &plan->blocks_by_value[result->id];
    if (residence->donor) {
        *block = plan->blocks_by_value[residence->donor->id];
        plan->blocks[*block].last_step = residence->last_step;
    } else if (!residence->home) {
        int64_t size =
            evaluate(plan, shape_count(&result->type.shape)) * dtype_size(result->type.dtype);
        *block = add_block(plan, (size_t)size, residence->first_step, residence->last_step);
    }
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
    if (step->kernel->workspace)
        launch.workspace = add_block(plan, step->kernel->workspace(&launch.call), index, index);
    LIST_PUSH(arena, &plan->launches, launch);
}

Plan *plan_new(Arena *arena, const Schedule *schedule, const Bindings *bindings,
               const Device *device, Pool *pool)
{
    const Graph *g = schedule->graph;
    Plan *plan = NEW(arena, Plan);
    *plan = (Plan){.schedule = schedule,
                   .bindings = *bindings,
                   .blocks = NEW_ARRAY(arena, Block, g->values.count + schedule->steps.count),
                   .blocks_by_value = NEW_ARRAY(arena, int, g->values.count),
                   .outputs = NEW_ARRAY(arena, Tensor, g->outputs.count),
                   .output_addresses = NEW_ARRAY(arena, Address, g->outputs.count)};
    for (int i = 0; i < schedule->steps.count; i++)
        add_launch(arena, plan, i,
                   (Call){.bindings = &plan->bindings, .device = device, .pool = pool});
    for (int i = 0; i < g->outputs.count; i++) {
        Tensor *output = &plan->outputs[i];
        bind_value(plan, g->outputs.items[i].value, output, &plan->output_addresses[i]);
        *output = tensor_wrap(output->dtype, output->rank, output->sizes, NULL);
    }
    plan->size = plan_memory(plan->blocks, plan->block_count);
    return plan;
}

size_t plan_size(const Plan *plan)
{
    return plan->size;
}

/* Under AddressSanitizer a kernel may touch only the blocks that it was given. */
static void guard(void *start, size_t size, bool open)
{
#ifdef __SANITIZE_ADDRESS__
    (open ? __asan_unpoison_memory_region : __asan_poison_memory_region)(start, size);
#endif
}

static void *open_block(const Plan *plan, char *memory, int index)
{
    const Block *block = &plan->blocks[index];
    guard(memory + block->offset, block->size, true);
    return memory + block->offset;
}

static void *resolve(const Plan *plan, const Address *address, void *memory, const Tensor *inputs)
{
    if (!address->base)
        return NULL;
    char *start = address->block >= 0       ? open_block(plan, memory, address->block)
                  : address->slot           ? address->slot->tensor.data
                  : address->base->constant ? address->base->constant->data
                                            : inputs[address->input].data;
    return address->offset ? start + address->offset : start;
}

static bool blame(const Node *node, Error *error)
{
    Place place = node->place;
    return place.file && error_prefix(error, "%s:%d:%d", place.file, place.line, place.column);
}

bool plan_run(Plan *plan, void *memory, const Tensor *inputs, Tensor *outputs, Error *error)
{
    LIST_EACH (launch, &plan->launches) {
        Call *call = &launch->call;
        guard(memory, plan->size, false);
        for (int i = 0; i < call->input_count + call->output_count; i++)
            launch->tensors[i].data = resolve(plan, &launch->addresses[i], memory, inputs);
        call->workspace =
            launch->workspace < 0 ? NULL : open_block(plan, memory, launch->workspace);
        call->error = error;
        launch->step->kernel->run(call);
        guard(memory, plan->size, true);
        if (failed(error))
            return blame(launch->step->node, error);
    }
    for (int i = 0; i < plan->schedule->graph->outputs.count; i++) {
        outputs[i] = plan->outputs[i];
        outputs[i].data = resolve(plan, &plan->output_addresses[i], memory, inputs);
    }
    return true;
}

/* Runs programs: each segment by its plan, and the control flow between them. */
#include "graph/control.h"
#include "runtime/traffic.h"

#include <inttypes.h>
#include <string.h>

/* A loop costs no memory, so a tiny file could ask for one that never ends. */
enum { MAX_TURNS = 1 << 24 };

typedef struct {
    Context *context;
    Bindings bindings;
    int64_t turns; /* the product of the lengths of the loops that are under way */
    Error *error;
} Execution;

static bool place_slots(const Execution *run, Slot *const *slots, int count)
{
    return slots_place(slots, count, context_device(run->context), context_pool(run->context),
                       run->error);
}

static uint64_t weights_version(const Segment *prologue)
{
    uint64_t version = 1;
    LIST_EACH (slot, &prologue->slots)
        version += (*slot)->version;
    return version;
}

static bool run_segment(Execution *run, Segment *segment, const Tensor *inputs, Tensor *outputs);

/* Does nothing if the segment has none, or its results are still good. */
static bool run_prologue(Execution *run, Segment *segment)
{
    if (!segment->prologue || segment->weights_version == weights_version(segment->prologue))
        return true;
    int depth = context_memory_depth(run->context);
    Tensor none; /* it has neither inputs nor outputs */
    /* Its results are kept only once it is known to have had no fault. */
    if (!run_segment(run, segment->prologue, &none, &none) ||
        !context_wait(run->context, run->error))
        return false;
    context_pop_memory(run->context, depth);
    segment->weights_version = weights_version(segment->prologue);
    return true;
}

/* The outputs lie in a buffer that it leaves on the context's stack. */
static bool run_segment(Execution *run, Segment *segment, const Tensor *inputs, Tensor *outputs)
{
    Context *context = run->context;
    if (!run_prologue(run, segment))
        return false;
    Plan *plan = context_plan(context, segment, &run->bindings, run->error);
    if (!plan || !place_slots(run, segment->slots.items, segment->slots.count))
        return false;
    if (segment->is_prologue)
        plan_let_go_of_slots(plan);
    void *memory = context_push_memory(context, plan_size(plan), run->error);
    LIST_EACH (update, &segment->schedule->graph->updates)
        if (!memory || !slot_hand_over(update->slot, context_device(context), run->error))
            return false;
    Profile *profile = context_profile(context);
    return memory && (profile ? plan_profile(plan, profile, memory, inputs, outputs, run->error)
                              : plan_run(plan, memory, inputs, outputs, run->error));
}

static bool run_program(Execution *run, const Program *program, const Tensor *inputs,
                        Tensor *outputs);

static bool allocate_result(Execution *run, const Value *value, Tensor *tensor)
{
    Shape shape = shape_substitute(&value->type.shape, &run->bindings);
    int64_t sizes[MAX_RANK];
    for (int axis = 0; axis < shape.rank; axis++)
        sizes[axis] = dim_is_known(shape.dims[axis]) ? shape.dims[axis].constant : -1;
    if (!tensor_check_sizes(shape.rank, sizes, run->error))
        return false;
    *tensor = tensor_wrap(value->type.dtype, shape.rank, sizes, NULL);
    tensor->data = context_push_memory(run->context, tensor_bytes(tensor), run->error);
    return tensor->data;
}

static Tensor item_of(const Tensor *sequence, int64_t index)
{
    return tensor_wrap(sequence->dtype, sequence->rank - 1, sequence->sizes + 1,
                       tensor_count(sequence) ? tensor_at(sequence, index * sequence->strides[0])
                                              : sequence->data);
}

/* The carries live in the node's own results, which each step reads and then overwrites. */
static bool run_scan(Execution *run, const Stage *stage, const Tensor *inputs, Tensor *outputs)
{
    const Node *node = stage->stretch.control;
    const ScanAttributes *scan = node->attributes;
    Tensor *arguments = context_push_tensors(run->context, node->input_count);
    memcpy(arguments, inputs, (size_t)node->input_count * sizeof *inputs);
    Tensor *results = context_push_tensors(run->context, node->output_count);
    for (int i = 0; i < node->output_count; i++) {
        if (!allocate_result(run, node->outputs[i], &outputs[i]))
            return false;
        if (i < scan->carries) {
            traffic_copy(run->context, &outputs[i], &inputs[i], run->error);
            arguments[i] = outputs[i];
        }
    }
    int depth = context_memory_depth(run->context);
    int64_t length = dim_substitute(scan->length, &run->bindings).constant;
    int64_t outer_turns = run->turns;
    if (length > MAX_TURNS / outer_turns) {
        fail(run->error, "a loop, with those around it, has over %d turns; shorten it", MAX_TURNS);
        return error_place(run->error, node->place);
    }
    run->turns *= max_i64(length, 1);
    for (int64_t step = 0; step < length; step++) {
        int64_t index = scan->reverse ? length - 1 - step : step;
        /* With every item at one address, a device can replay the body's recording. */
        for (int64_t i = scan->carries; i < scan->carries + scan->sequences; i++) {
            arguments[i] = item_of(&inputs[i], index);
            traffic_rehouse(run->context, &arguments[i], run->error);
        }
        if (failed(run->error) || !run_program(run, stage->bodies[0], arguments, results))
            return false;
        for (int i = 0; i < node->output_count; i++) {
            Tensor place = i < scan->carries ? outputs[i] : item_of(&outputs[i], index);
            traffic_copy(run->context, &place, &results[i], run->error);
        }
        context_pop_memory(run->context, depth);
    }
    run->turns = outer_turns;
    return !failed(run->error);
}

static bool run_control(Execution *run, const Stage *stage, const Tensor *inputs, Tensor *outputs)
{
    const Node *node = stage->stretch.control;
    if (node->op == &op_scan)
        return run_scan(run, stage, inputs, outputs);
    Tensor decider = *inputs;
    if (!traffic_receive(run->context, &decider, 1, run->error))
        return false;
    if (node->op == &op_cond)
        return run_program(run, stage->bodies[tensor_get(&decider, 0) == 0], inputs + 1, outputs);
    int64_t count = *(const int64_t *)decider.data;
    if (count < 0 || count > MAX_ELEMENTS)
        return fail(run->error, "the data gives a size of %" PRId64, count);
    *outputs = *inputs;
    return bind_symbol(&run->bindings, ((const MeasureAttributes *)node->attributes)->symbol,
                       count + 1, run->error);
}

/* `table` holds, by value id, the tensors that have passed between stages. */
static Tensor *look_up(Execution *run, const Tensor *table, int count, Value *const *values)
{
    Tensor *tensors = context_push_tensors(run->context, count);
    for (int i = 0; i < count; i++) {
        const Value *value = values[i];
        tensors[i] = value->slot       ? value->slot->tensor
                     : value->constant ? *value->constant
                                       : table[value->id];
        if (value->slot && place_slots(run, &value->slot, 1))
            tensors[i].data = slot_address(value->slot, context_device(run->context));
        if (value->constant)
            traffic_send(run->context, &tensors[i], 1, run->error);
    }
    traffic_align(run->context, tensors, count, run->error);
    return tensors;
}

static void enter(Tensor *table, int count, Value *const *values, const Tensor *tensors)
{
    for (int i = 0; i < count; i++)
        table[values[i]->id] = tensors[i];
}

static bool run_stage(Execution *run, const Stage *stage, Tensor *table, Tensor *last_outputs)
{
    const Stretch *stretch = &stage->stretch;
    const Node *node = stretch->control;
    Tensor *inputs = look_up(run, table, stretch->inputs.count, stretch->inputs.items);
    Tensor *outputs =
        node ? context_push_tensors(run->context, stretch->outputs.count) : last_outputs;
    if (!bind_inputs(stretch->graph, inputs, &run->bindings, run->error) ||
        !run_segment(run, stage->segment, inputs, outputs))
        return false;
    if (!node)
        return true;
    enter(table, stretch->outputs.count, stretch->outputs.items, outputs);
    inputs = look_up(run, table, node->input_count, node->inputs);
    outputs = context_push_tensors(run->context, node->output_count);
    if (failed(run->error) || !run_control(run, stage, inputs, outputs))
        return false;
    enter(table, node->output_count, node->outputs, outputs);
    return true;
}

static bool run_program(Execution *run, const Program *program, const Tensor *inputs,
                        Tensor *outputs)
{
    const Graph *g = program->graph;
    if (!bind_inputs(g, inputs, &run->bindings, run->error))
        return false;
    if (program->stages.count == 1)
        return run_segment(run, program->stages.items[0].segment, inputs, outputs);
    int depth = context_tensors_depth(run->context);
    Tensor *table = context_push_tensors(run->context, g->values.count);
    enter(table, g->inputs.count, g->inputs.items, inputs);
    bool sound = true;
    for (int i = 0; sound && i < program->stages.count; i++)
        sound = run_stage(run, &program->stages.items[i], table, outputs);
    context_pop_tensors(run->context, depth);
    return sound;
}

bool program_run(Program *program, Context *context, const Tensor *inputs, Tensor *outputs,
                 Error *error)
{
    context_pop_memory(context, 0);
    context_pop_tensors(context, 0);
    const Graph *g = program->graph;
    Execution run = {context, .turns = 1, .error = error};
    Tensor *sent = context_copy_inputs(context, inputs, g->inputs.count);
    return !failed(error) && traffic_send(context, sent, g->inputs.count, error) &&
           run_program(&run, program, sent, outputs) &&
           traffic_receive(context, outputs, g->outputs.count, error);
}

static bool settle(Execution *run, const Program *program)
{
    LIST_EACH (value, &program->graph->values)
        if ((*value)->slot && !place_slots(run, &(*value)->slot, 1))
            return false;
    LIST_EACH (stage, &program->stages) {
        Segment *segment = stage->segment;
        if (!run_prologue(run, segment) ||
            !place_slots(run, segment->slots.items, segment->slots.count))
            return false;
        for (int i = 0; i < COUNT_OF(stage->bodies); i++)
            if (stage->bodies[i] && !settle(run, stage->bodies[i]))
                return false;
    }
    return true;
}

bool program_settle(Program *program, Context *context, Error *error)
{
    return settle(&(Execution){context, .turns = 1, .error = error}, program);
}

bool graph_run(Arena *arena, Context *context, const Graph *graph, const Tensor *inputs,
               Tensor *outputs, Error *error)
{
    Arena *scratch = arena_new();
    Program *program = program_compile(scratch, context, graph, WEIGHTS_CHANGING, error);
    bool done = program && program_run(program, context, inputs, outputs, error);
    for (int i = 0; done && i < graph->updates.count; i++)
        done = slot_fetch(graph->updates.items[i].slot, error);
    for (int i = 0; done && i < graph->outputs.count; i++)
        done = tensor_clone(arena, &outputs[i], outputs[i].dtype, &outputs[i], error);
    arena_free(scratch);
    return done;
}

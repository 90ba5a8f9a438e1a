/* Programs, and the contexts that run them. */
#include "runtime/runtime.h"

#include "graph/decompose.h"
#include "passes/passes.h"
#include "runtime/plan.h"

#include <stdatomic.h>
#include <string.h>

enum { CACHED_PLANS = 32 };

typedef struct {
    Arena *arena;
    Plan *plan;
    uint64_t program; /* its serial: an address could be that of a program since freed */
    int64_t sizes[MAX_SYMBOLS];
    uint64_t last_use;
} CachedPlan;

struct Context {
    const Device *device;
    Pool *pool;
    Arena *memory_arena;
    void *memory;
    size_t memory_size;
    CachedPlan plans[CACHED_PLANS];
    uint64_t runs;
};

struct Program {
    uint64_t serial;
    const Graph *source;
    const Schedule *schedule;
    LIST(Slot *) slots;
    Program *prologue;
    uint64_t weights_version; /* one more than the sum of the prologue's slots' versions */
};

static void drop_plans(void *resource)
{
    Context *context = resource;
    for (int i = 0; i < CACHED_PLANS; i++)
        arena_free(context->plans[i].arena);
}

Context *context_new(Arena *arena, const Device *device, int threads, Error *error)
{
    Context *context = NEW(arena, Context);
    context->device = device;
    context->pool = pool_new(arena, threads, error);
    context->memory_arena = arena_adopt(arena, arena_new());
    arena_defer(arena, drop_plans, context);
    return device && context->pool ? context : NULL;
}

Pool *context_pool(const Context *context)
{
    return context->pool;
}

static bool has_kernel(const Node *node, const void *device)
{
    return kernel_for(device, node);
}

static Program *finish_program(Arena *arena, const Device *device, const Graph *source,
                               const Graph *lowered, Error *error)
{
    static atomic_uint_fast64_t serials;
    Program *program = NEW(arena, Program);
    *program = (Program){.serial = ++serials, .source = source};
    program->schedule =
        pass_lay_out(arena, pass_fuse_elementwise(arena, lowered, error), device, error);
    if (!program->schedule)
        return NULL;
    LIST_EACH (value, &program->schedule->graph->values)
        if ((*value)->kind == VALUE_SLOT)
            LIST_PUSH(arena, &program->slots, (*value)->slot);
    return program;
}

Program *program_compile(Arena *arena, const Context *context, const Graph *graph, Weights weights,
                         Error *error)
{
    const Device *device = context->device;
    Graph *g = graph_decompose(arena, graph, has_kernel, device, error), *prologue = NULL;
    g = pass_simplify(arena, g, error);
    g = pass_lower_products(arena, g, device, weights == WEIGHTS_STEADY, error);
    if (weights == WEIGHTS_STEADY)
        g = pass_hoist(arena, g, store_new(arena), &prologue, error);
    Program *program = finish_program(arena, device, graph, g, error);
    if (program && prologue)
        program->prologue = finish_program(arena, device, prologue, prologue, error);
    return failed(error) ? NULL : program;
}

static Plan *find_plan(Context *context, const Program *program, const Bindings *bindings,
                       Error *error)
{
    CachedPlan *oldest = context->plans;
    for (CachedPlan *cached = context->plans; cached < context->plans + CACHED_PLANS; cached++) {
        if (cached->program == program->serial &&
            memcmp(cached->sizes, bindings->sizes, sizeof cached->sizes) == 0) {
            cached->last_use = ++context->runs;
            return cached->plan;
        }
        oldest = cached->last_use < oldest->last_use ? cached : oldest;
    }
    if (bindings->count && !graph_check(program->source, bindings, error)) {
        error->kind = ERROR_FAILED; /* The model is sound; it is these inputs that do not fit. */
        return NULL;
    }
    arena_free(oldest->arena);
    *oldest = (CachedPlan){arena_new(), .program = program->serial, .last_use = ++context->runs};
    memcpy(oldest->sizes, bindings->sizes, sizeof oldest->sizes);
    oldest->plan =
        plan_new(oldest->arena, program->schedule, bindings, context->device, context->pool);
    return oldest->plan;
}

static bool reserve_memory(Context *context, size_t size, Error *error)
{
    if (!context->memory || size > context->memory_size) {
        arena_clear(context->memory_arena);
        context->memory = context->device->allocate(context->memory_arena, size, error);
        context->memory_size = size;
    }
    return context->memory;
}

static bool prepare_slots(const Program *program, Error *error)
{
    LIST_EACH (slot, &program->slots)
        if (!(*slot)->tensor.data && !slot_prepare_write(*slot, error))
            return false;
    LIST_EACH (update, &program->schedule->graph->updates)
        if (!slot_prepare_write(update->slot, error))
            return false;
    return true;
}

static uint64_t weights_version(const Program *prologue)
{
    uint64_t version = 1;
    LIST_EACH (slot, &prologue->slots)
        version += (*slot)->version;
    return version;
}

bool program_run(Program *program, Context *context, const Tensor *inputs, Tensor *outputs,
                 Error *error)
{
    Bindings bindings;
    if (failed(error) || !bind_inputs(program->source, inputs, &bindings, error))
        return false;
    if (program->prologue && program->weights_version != weights_version(program->prologue)) {
        if (!program_run(program->prologue, context, inputs, outputs, error))
            return false;
        program->weights_version = weights_version(program->prologue);
    }
    Plan *plan = find_plan(context, program, &bindings, error);
    return plan && reserve_memory(context, plan_size(plan), error) &&
           prepare_slots(program, error) && plan_run(plan, context->memory, inputs, outputs, error);
}

bool graph_run(Arena *arena, Context *context, const Graph *graph, const Tensor *inputs,
               Tensor *outputs, Error *error)
{
    Arena *scratch = arena_new();
    Program *program = program_compile(scratch, context, graph, WEIGHTS_CHANGING, error);
    bool done = program && program_run(program, context, inputs, outputs, error);
    for (int i = 0; done && i < graph->outputs.count; i++)
        done = tensor_clone(arena, &outputs[i], outputs[i].dtype, &outputs[i], error);
    arena_free(scratch);
    return done;
}

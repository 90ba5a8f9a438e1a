/* Contexts: workers, memory and a cache of plans. */
#include "runtime/program.h"

#include "base/heap.h"

#include <string.h>

enum { CACHED_PLANS = 256 };

typedef struct {
    uint64_t segment; /* its serial: an address could be that of one since freed */
    uint64_t last_use;
    Arena *arena;
    Plan *plan;
    const Bindings *bindings;
} CachedPlan;

typedef struct {
    Arena *arena;
    void *data;
    size_t size;
} Buffer;

typedef LIST(Tensor) Tensors;

struct Context {
    Arena *arena;
    const Device *device;
    Pool *pool;
    Team *team;
    bool tf32;
    PassSettings passes;
    Profile *profile;
    Context *host;  /* made when it is first asked for */
    Buffer results; /* on the host */
    Tensors inputs;
    LIST(Tensors) lists; /* a stack, as the buffers are */
    int list_depth;
    LIST(Buffer) buffers;
    int depth;
    CachedPlan plans[CACHED_PLANS];
    uint64_t uses;
};

static void drop_plans(void *resource)
{
    Context *context = resource;
    for (int i = 0; i < CACHED_PLANS; i++)
        arena_free(context->plans[i].arena);
}

static Context *context_with(Arena *arena, const Device *device, Pool *pool)
{
    Context *context = NEW(arena, Context);
    context->arena = arena_adopt(arena, arena_new());
    context->device = device;
    context->pool = pool;
    context->results.arena = arena_adopt(arena, arena_new());
    arena_defer(arena, drop_plans, context);
    return device && context->pool ? context : NULL;
}

Context *context_new(Arena *arena, const Device *device, int threads, Error *error)
{
    return context_with(arena, device, pool_new(arena, threads, error));
}

Context *context_on_host(Context *context, Error *error)
{
    if (!context->device->queue && !context->tf32)
        return context;
    if (!context->host)
        context->host = context_with(context->arena, device_open_cpu(error), context->pool);
    if (context->host)
        context->host->passes = context->passes;
    return context->host;
}

size_t context_memory(const Context *context)
{
    size_t total = 0;
    LIST_EACH (buffer, &context->buffers)
        total += buffer->size;
    return total;
}

bool context_wait(Context *context, Error *error)
{
    return device_wait(context->device, error);
}

void context_set_team(Context *context, Team *team)
{
    context->team = team;
}

void context_allow_tf32(Context *context)
{
    context->tf32 = true;
}

bool context_allows_tf32(const Context *context)
{
    return context->tf32;
}

void context_set_passes(Context *context, PassSettings settings)
{
    context->passes = settings;
}

PassSettings context_passes(const Context *context)
{
    return context->passes;
}

void context_set_profile(Context *context, Profile *profile)
{
    context->profile = profile;
}

Profile *context_profile(const Context *context)
{
    return context->profile;
}

Pool *context_pool(const Context *context)
{
    return context->pool;
}

const Device *context_device(const Context *context)
{
    return context->device;
}

static bool same_bindings(const Bindings *a, const Bindings *b)
{
    size_t count = (size_t)a->count;
    return a->count == b->count && memcmp(a->sizes, b->sizes, count * sizeof *a->sizes) == 0 &&
           memcmp(a->symbols, b->symbols, count * sizeof *a->symbols) == 0;
}

static bool check_segment(const Segment *segment, const Bindings *bindings, Error *error)
{
    const Graph control = {.nodes = {(Node **)&segment->control, segment->control != NULL}};
    if (!bindings->count ||
        (graph_check(segment->checked, bindings, error) && graph_check(&control, bindings, error)))
        return true;
    error->kind = ERROR_FAILED; /* The model is sound; it is these inputs that do not fit. */
    return false;
}

Plan *context_plan(Context *context, const Segment *segment, const Bindings *bindings, Error *error)
{
    CachedPlan *oldest = context->plans, *sibling = NULL;
    for (CachedPlan *cached = context->plans; cached < context->plans + CACHED_PLANS; cached++) {
        if (cached->segment == segment->serial && same_bindings(cached->bindings, bindings)) {
            cached->last_use = ++context->uses;
            return cached->plan;
        }
        oldest = cached->last_use < oldest->last_use ? cached : oldest;
        sibling = cached->segment == segment->serial ? cached : sibling;
    }
    if (!check_segment(segment, bindings, error))
        return NULL;
    /* In a heap a segment has one plan, so that no series of sizes can fill the block. */
    if (sibling && heap_current())
        oldest = sibling;
    arena_free(oldest->arena);
    *oldest = (CachedPlan){0};
    Arena *arena = arena_new();
    Call common = {.device = context->device,
                   .pool = context->pool,
                   .error = error,
                   .team = context->team,
                   .tf32 = context->tf32};
    Plan *plan = plan_new(arena, segment->schedule, bindings, common);
    *oldest = (CachedPlan){plan ? segment->serial : 0, ++context->uses, arena, plan,
                           arena_copy(arena, bindings, sizeof *bindings)};
    return plan;
}

static void *fit(Buffer *buffer, const Device *device, size_t size, Error *error)
{
    if (!buffer->data || size > buffer->size) {
        arena_clear(buffer->arena);
        buffer->data = device ? device->allocate(device, buffer->arena, size, error)
                              : arena_buffer(buffer->arena, size, error);
        buffer->size = size;
    }
    return buffer->data;
}

Tensor *context_copy_inputs(Context *context, const Tensor *inputs, int count)
{
    context->inputs.count = 0;
    for (int i = 0; i < count; i++)
        LIST_PUSH(context->arena, &context->inputs, inputs[i]);
    return context->inputs.items;
}

Tensor *context_push_tensors(Context *context, int count)
{
    if (context->list_depth == context->lists.count)
        LIST_PUSH(context->arena, &context->lists, (Tensors){0});
    Tensors *list = &context->lists.items[context->list_depth++];
    if (!list->items || list->capacity < count)
        *list = (Tensors){NEW_ARRAY(context->arena, Tensor, count), .capacity = count};
    return list->items;
}

int context_tensors_depth(const Context *context)
{
    return context->list_depth;
}

void context_pop_tensors(Context *context, int depth)
{
    context->list_depth = depth;
}

void *context_result_memory(Context *context, size_t size, Error *error)
{
    return fit(&context->results, NULL, size, error);
}

void *context_push_memory(Context *context, size_t size, Error *error)
{
    if (context->depth == context->buffers.count)
        LIST_PUSH(context->arena, &context->buffers,
                  (Buffer){arena_adopt(context->arena, arena_new())});
    return fit(&context->buffers.items[context->depth++], context->device, size, error);
}

int context_memory_depth(const Context *context)
{
    return context->depth;
}

void context_pop_memory(Context *context, int depth)
{
    context->depth = depth;
}

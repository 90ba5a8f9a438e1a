/* Makes adapters, and merges them into their weights. */
#include "model/adapters.h"

#include "graph/ops.h"
#include "graph/rewrite.h"

#include <math.h>
#include <string.h>

enum { PART_A, PART_B, PART_SCALE, PART_COUNT };

static const char *const suffixes[PART_COUNT] = {".lora_A", ".lora_B", ".lora_scale"};

static const char *part_name(Arena *arena, const char *weight, int part)
{
    return text_format(arena, "%s%s", weight, suffixes[part]);
}

/* ---- Making ---- */

void adapters_add(Model *model, Slot *weight, int64_t rank, double scale)
{
    Arena *arena = model->job->arena;
    Tensor like = weight->tensor;
    DType dtype = like.dtype == DTYPE_FLOAT64 ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
    int64_t b_sizes[] = {like.sizes[0], rank};
    like.sizes[0] = rank;
    Slot *parts[PART_COUNT] = {
        store_add(model->store, part_name(arena, weight->name, PART_A), SLOT_PARAMETER, dtype,
                  like.rank, like.sizes),
        store_add(model->store, part_name(arena, weight->name, PART_B), SLOT_PARAMETER, dtype, 2,
                  b_sizes),
        store_add(model->store, part_name(arena, weight->name, PART_SCALE), SLOT_BUFFER, dtype, 0,
                  NULL),
    };
    Tensor number = tensor_wrap(DTYPE_FLOAT64, 0, NULL, &scale);
    slot_copy(parts[PART_SCALE], &number, model->job->error);
    LIST_PUSH(arena, &model->adapters,
              (Adapter){weight, parts[PART_A], parts[PART_B], parts[PART_SCALE]});
    /* A tied weight has its adapter under each of its names. */
    int count = model->state.count;
    for (int i = 0; i < count; i++) {
        StateEntry entry = model->state.items[i];
        for (int part = 0; entry.slot == weight && part < PART_COUNT; part++)
            LIST_PUSH(arena, &model->state,
                      (StateEntry){part_name(arena, entry.name, part), parts[part]});
    }
    model->adapter_entries += model->state.count - count;
}

/* As in peft, one factor is zeros. The other is drawn as a Linear's weight is, on the side of the
 * inputs; but for a lookup it is normal, on the side of the outputs. */
static void draw_factors(Graph *g, Value **generator, const Adapter *adapter)
{
    Slot *drawn = adapter->use == USE_TRANSPOSED ? adapter->b : adapter->a;
    Slot *zeros = drawn == adapter->a ? adapter->b : adapter->a;
    Type type = tensor_type(&drawn->tensor);
    bool is_turned = adapter->use == USE_TRANSPOSED || adapter->use == USE_LOOKUP;
    Shape shape = type.shape;
    if (is_turned)
        shape = (Shape){2, {shape.dims[1], shape.dims[0]}};
    double bound = 1 / sqrt((double)shape_product(&shape, 1, shape.rank).constant);
    DrawAttributes draw = {shape, type.dtype, DISTRIBUTION_UNIFORM, -bound, bound};
    if (adapter->use == USE_LOOKUP)
        draw = (DrawAttributes){shape, type.dtype, DISTRIBUTION_NORMAL, 0, 1};
    Value *numbers = graph_draw(g, generator, draw);
    graph_update(g, drawn, is_turned ? graph_transpose(g, numbers, 0, 1) : numbers);
    graph_update(g, zeros, graph_full(g, tensor_type(&zeros->tensor).shape, type.dtype, 0));
}

bool adapters_initialize(const Model *model, Job *job)
{
    if (model->adapters.count == 0)
        return true;
    Graph *g = graph_new(job->arena, job->error);
    /* With the model's own seed, they would repeat the first weights of its new layers. */
    Value *generator = graph_generator(g, (uint64_t)model->data.batching.seed + 1);
    LIST_EACH (adapter, &model->adapters)
        draw_factors(g, &generator, adapter);
    Context *host = failed(job->error) ? NULL : context_on_host(job->context, job->error);
    return host && graph_run(job->arena, host, g, NULL, NULL, job->error);
}

StateDict model_parameters(const Model *model)
{
    Arena *arena = model->job->arena;
    StateDict parameters = module_parameters(model->in, model->root);
    LIST_EACH (adapter, &model->adapters) {
        LIST_PUSH(arena, &parameters, (StateEntry){adapter->a->name, adapter->a});
        LIST_PUSH(arena, &parameters, (StateEntry){adapter->b->name, adapter->b});
    }
    return parameters;
}

/* ---- Merging ---- */

static bool fits(const Tensor *weight, const Tensor *const parts[PART_COUNT])
{
    const Tensor *a = parts[PART_A], *b = parts[PART_B], *scale = parts[PART_SCALE];
    return b && scale && scale->rank == 0 && dtype_is_float(weight->dtype) && weight->rank >= 2 &&
           tensor_count(weight) > 0 && a->rank == weight->rank && b->rank == 2 &&
           b->sizes[0] == weight->sizes[0] && b->sizes[1] == a->sizes[0] &&
           memcmp(a->sizes + 1, weight->sizes + 1, sizeof *a->sizes * (size_t)(a->rank - 1)) == 0;
}

/* weight += scale * B A, in float64 */
static void add_product(Tensor *weight, const Tensor parts[PART_COUNT])
{
    int64_t m = weight->sizes[0], n = tensor_count(weight) / m, rank = parts[PART_A].sizes[0];
    const double *a = parts[PART_A].data, *b = parts[PART_B].data, *scale = parts[PART_SCALE].data;
    for (int64_t i = 0; i < m; i++) {
        double *row = (double *)weight->data + i * n;
        for (int64_t k = 0; k < rank; k++) {
            double factor = *scale * b[i * rank + k];
            for (int64_t j = 0; j < n; j++)
                row[j] += factor * a[k * n + j];
        }
    }
}

static bool merge(Arena *arena, const Tensor *weight, const Tensor *const parts[PART_COUNT],
                  Tensor *merged, Error *error)
{
    Arena *scratch = arena_new();
    Tensor sum, wide[PART_COUNT];
    bool done = tensor_clone(scratch, weight, DTYPE_FLOAT64, &sum, error);
    for (int part = 0; done && part < PART_COUNT; part++)
        done = tensor_clone(scratch, parts[part], DTYPE_FLOAT64, &wide[part], error);
    if (done)
        add_product(&sum, wide);
    done = done && tensor_clone(arena, &sum, weight->dtype, merged, error);
    arena_free(scratch);
    return done;
}

/* Whether it names a part of the adapter of one of the tensors that are `given`. */
static bool is_part(Arena *arena, const Map *given, const char *name)
{
    for (int part = 0; part < PART_COUNT; part++)
        if (text_ends_with(name, suffixes[part])) {
            const char *weight = text_slice(arena, name, strlen(name) - strlen(suffixes[part]));
            return map_get(given, weight) && map_get(given, part_name(arena, weight, PART_A));
        }
    return false;
}

bool adapters_merge(Arena *arena, NamedTensors *weights, const char *name, Error *error)
{
    Map given = {.arena = arena};
    LIST_EACH (weight, weights)
        map_put(&given, weight->name, &weight->tensor);
    NamedTensors kept = {0};
    LIST_EACH (weight, weights) {
        const Tensor *parts[PART_COUNT];
        for (int part = 0; part < PART_COUNT; part++)
            parts[part] = map_get(&given, part_name(arena, weight->name, part));
        NamedTensor merged = *weight;
        if (parts[PART_A] && !fits(&weight->tensor, parts))
            return fail(error, "%s is damaged: the adapter of %s does not fit it", name,
                        weight->name);
        if (parts[PART_A] && !merge(arena, &weight->tensor, parts, &merged.tensor, error))
            return false;
        if (!is_part(arena, &given, weight->name))
            LIST_PUSH(arena, &kept, merged);
    }
    *weights = kept;
    return true;
}

/* NULL on error. */
static Slot *merge_slot(Store *store, const Adapter *adapter, Error *error)
{
    const Tensor *weight = &adapter->weight->tensor;
    const Tensor *parts[] = {&adapter->a->tensor, &adapter->b->tensor, &adapter->scale->tensor};
    Slot *slot = store_add(store, adapter->weight->name, SLOT_PARAMETER, weight->dtype,
                           weight->rank, weight->sizes);
    Tensor merged;
    return merge(store->arena, weight, parts, &merged, error) && slot_fill(slot, &merged, error)
               ? slot
               : NULL;
}

static Graph *replace_slots(Arena *arena, const Graph *source, const Map *merged, Error *error)
{
    Graph *g = graph_new(arena, error);
    g->random_sites = source->random_sites;
    LIST_EACH (input, &source->inputs)
        graph_inner_input(g, (*input)->name, (*input)->type);
    Rewrite rewrite = rewrite_start(g, source, g->inputs.items, NULL);
    LIST_EACH (value, &source->values) {
        Slot *slot = map_get_bytes(merged, &(*value)->slot, sizeof(Slot *));
        if (slot)
            rewrite_replace(&rewrite, *value, graph_slot(g, slot));
    }
    Values outputs = rewrite_finish(&rewrite, rewrite_keep);
    for (int i = 0; i < outputs.count; i++)
        graph_output(g, source->outputs.items[i].name, outputs.items[i]);
    return g;
}

bool adapters_merge_bundle(Arena *arena, const Model *model, Bundle *bundle, Error *error)
{
    if (model->adapters.count == 0)
        return true;
    Store *store = store_new(arena);
    Map merged = {.arena = arena};
    LIST_EACH (adapter, &model->adapters)
        map_put_bytes(&merged, &adapter->weight, sizeof(Slot *), merge_slot(store, adapter, error));
    StateDict state = {0};
    for (int i = 0; i < bundle->state.count - model->adapter_entries; i++) {
        StateEntry entry = bundle->state.items[i];
        Slot *slot = map_get_bytes(&merged, &entry.slot, sizeof(Slot *));
        LIST_PUSH(arena, &state, (StateEntry){entry.name, slot ? slot : entry.slot});
    }
    bundle->state = state;
    bundle->graph = replace_slots(arena, bundle->graph, &merged, error);
    return !failed(error);
}

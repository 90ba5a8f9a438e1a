/* Checks a caller's tensors against a graph, and copies those that are not contiguous. */
#include "api/inputs.h"

#include "runtime/plan.h"

Staging *stagings_new(Arena *arena, int count)
{
    Staging *stagings = NEW_ARRAY(arena, Staging, count);
    for (int i = 0; i < count; i++)
        stagings[i].arena = arena_adopt(arena, arena_new());
    return stagings;
}

bool staging_copy(Staging *staging, Tensor *tensor, Error *error)
{
    if (!staging->data || tensor_bytes(tensor) > staging->size) {
        arena_clear(staging->arena);
        staging->size = tensor_bytes(tensor);
        staging->data = arena_buffer(staging->arena, staging->size, error);
    }
    if (!staging->data)
        return false;
    Tensor copy = tensor_wrap(tensor->dtype, tensor->rank, tensor->sizes, staging->data);
    tensor_copy(&copy, tensor);
    *tensor = copy;
    return true;
}

static bool refuse_count(const Graph *graph, int count, Error *error)
{
    int wanted = graph->inputs.count;
    fail_usage(error, "it takes %d tensor%s, not %d", wanted, wanted == 1 ? "" : "s", count);
    for (int i = 0; i < wanted; i++) {
        error_append(error, i ? ", " : "; give ");
        error_append(error, graph->inputs.items[i]->name);
    }
    return false;
}

bool take_inputs(const Graph *graph, const TchTensor *given, int count, Staging *stagings,
                 Tensor *inputs, Error *error)
{
    if (count != graph->inputs.count)
        return refuse_count(graph, count, error);
    if (count && !given)
        return fail_usage(error, "the list of tensors is NULL");
    for (int i = 0; i < count; i++)
        if (!tensor_from_dlpack(&given[i], &inputs[i], error))
            return error_prefix(error, "input '%s'", graph->inputs.items[i]->name);
    Bindings bindings;
    bindings.count = 0;
    if (!bind_inputs(graph, inputs, &bindings, error)) {
        error->kind = ERROR_USAGE;
        return false;
    }
    for (int i = 0; i < count; i++)
        if (!tensor_is_contiguous(&inputs[i]) && !staging_copy(&stagings[i], &inputs[i], error))
            return false;
    return true;
}

/* Matches a run's tensors with a graph's inputs. */
#include "runtime/plan.h"

static bool refuse_input(const Value *input, const Tensor *tensor, const Bindings *bindings,
                         const char *cure, Error *error)
{
    Arena *arena = arena_new();
    Type wanted = {input->type.dtype, shape_substitute(&input->type.shape, bindings)};
    Type given = tensor_type(tensor);
    fail(error, "input '%s' must be %s but is %s%s", input->name, type_text(arena, &wanted),
         type_text(arena, &given), cure);
    arena_free(arena);
    return false;
}

static bool bind_input(const Value *input, const Tensor *tensor, Bindings *bindings, Error *error)
{
    Bindings before = *bindings;
    if (tensor->dtype != input->type.dtype || tensor->rank != value_rank(input))
        return refuse_input(input, tensor, &before, "", error);
    for (int axis = 0; axis < tensor->rank; axis++) {
        Dim dim = dim_substitute(value_dim(input, axis), bindings);
        int64_t size = tensor->sizes[axis];
        if (dim_is_known(dim) && dim.constant != size)
            return refuse_input(input, tensor, &before, "", error);
        if (dim_is_known(dim))
            continue;
        if (size == 0)
            return refuse_input(input, tensor, &before, "; a free dimension cannot be empty",
                                error);
        if (bindings->count == MAX_SYMBOLS)
            return fail(error, "the inputs have more than %d free dimensions", MAX_SYMBOLS);
        bindings->symbols[bindings->count] = dim;
        bindings->sizes[bindings->count++] = size;
    }
    return true;
}

bool bind_inputs(const Graph *graph, const Tensor *inputs, Bindings *bindings, Error *error)
{
    *bindings = (Bindings){0};
    for (int i = 0; i < graph->inputs.count; i++)
        if (!bind_input(graph->inputs.items[i], &inputs[i], bindings, error))
            return false;
    return true;
}

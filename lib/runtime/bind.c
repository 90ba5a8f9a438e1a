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

bool bind_symbol(Bindings *bindings, Dim symbol, int64_t size, Error *error)
{
    int at = 0;
    while (at < bindings->count && !dim_equal(bindings->symbols[at], symbol))
        at++;
    if (at == MAX_SYMBOLS)
        return fail(error, "the model has more than %d free dimensions", MAX_SYMBOLS);
    bindings->count += at == bindings->count;
    bindings->symbols[at] = symbol;
    bindings->sizes[at] = size;
    return true;
}

/* NULL, or what to add to the message that says that the tensor does not fit. */
static const char *bind_input(const Value *input, const Tensor *tensor, Bindings *bindings,
                              Error *error)
{
    if (tensor->dtype != input->type.dtype || tensor->rank != value_rank(input))
        return "";
    for (int axis = 0; axis < tensor->rank; axis++) {
        Dim dim = dim_substitute(value_dim(input, axis), bindings);
        int64_t size = tensor->sizes[axis];
        if (dim_is(dim, size))
            continue;
        if (dim_split(dim).kind != DIM_SYMBOL)
            return "";
        if (size == 0)
            return "; a free dimension cannot be empty";
        bind_symbol(bindings, dim, size, error);
    }
    return NULL;
}

bool bind_inputs(const Graph *graph, const Tensor *inputs, Bindings *bindings, Error *error)
{
    for (int i = 0; i < graph->inputs.count; i++) {
        int known = bindings->count;
        const char *fault = bind_input(graph->inputs.items[i], &inputs[i], bindings, error);
        if (fault) {
            bindings->count = known;
            return refuse_input(graph->inputs.items[i], &inputs[i], bindings, fault, error);
        }
    }
    return !failed(error);
}

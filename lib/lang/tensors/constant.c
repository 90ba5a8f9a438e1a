/* Computes a small constant tensor while the model is made, for item() and tolist(). */
#include "lang/machine.h"

#include "graph/control.h"
#include "graph/cost.h"
#include "graph/rewrite.h"
#include "lang/complex.h"
#include "runtime/runtime.h"

#include <math.h>

enum { STEPS_PER_RUN = 2000, WORK_PER_STEP = 32 };

/* Whether the graph gives the same in every run, for work that its sizes bound. */
static bool is_constant(const Graph *g)
{
    LIST_EACH (value, &g->values) {
        const Node *node = (*value)->node;
        if ((*value)->kind == VALUE_SLOT || !dim_is_known(shape_count(&(*value)->type.shape)) ||
            (node && (node->op == &op_draw || node->op == &op_scan || node->op == &op_cond)))
            return false;
    }
    return true;
}

static bool compute(Interpreter *in, Arena *scratch, Value *value, Tensor *result)
{
    const Graph *g = in->stage.g;
    Graph part = graph_part(g, scratch, g->nodes, (Values){&value, 1});
    const Graph *needed =
        is_tracing(in) ? NULL : graph_rewrite(scratch, &part, rewrite_keep, NULL, in->error);
    if (!needed || !is_constant(needed)) {
        interpreter_fail(in, "this tensor's values are not known while the graph is built, as only "
                             "a constant's are, outside forward(); compute with the tensor itself");
        return false;
    }
    spend(in, STEPS_PER_RUN + g->values.count / BYTES_PER_STEP);
    LIST_EACH (each, &needed->values)
        spend(in, shape_count(&(*each)->type.shape).constant);
    LIST_EACH (node, &needed->nodes)
        spend(in, (int64_t)fmin(node_work(*node, &(Bindings){0}) / WORK_PER_STEP, MAX_STEPS + 1));
    if (failed(in->error))
        return false;
    Context *context = context_new(scratch, device_open_cpu(in->error), 1, in->error);
    return context && graph_run(scratch, context, needed, NULL, result, in->error);
}

static Object element(Interpreter *in, const Tensor *tensor, int64_t index)
{
    if (dtype_is_complex(tensor->dtype)) {
        ComplexNumber z;
        dtype_convert(&z, DTYPE_COMPLEX128, 1, tensor_at(tensor, index), tensor->dtype, 1, 1);
        return object_complex(in->arena, z);
    }
    if (tensor->dtype == DTYPE_INT64) /* which a double would round */
        return object_int(((const int64_t *)tensor->data)[index]);
    double number = tensor_get(tensor, index);
    if (tensor->dtype == DTYPE_BOOL)
        return object_bool(number != 0);
    return dtype_is_float(tensor->dtype) ? object_float(number) : object_int((int64_t)number);
}

static Object nest(Interpreter *in, const Tensor *tensor, int axis, int64_t *index)
{
    if (axis == tensor->rank)
        return element(in, tensor, (*index)++);
    Object list = object_list(in, 0, NULL);
    for (int64_t i = 0; i < tensor->sizes[axis] && !failed(in->error); i++)
        sequence_push(in, list.sequence, nest(in, tensor, axis + 1, index));
    return list;
}

Object tensor_to_list(Interpreter *in, Value *value)
{
    Arena *scratch = arena_new();
    Tensor tensor;
    int64_t index = 0;
    Object result = compute(in, scratch, value, &tensor) ? nest(in, &tensor, 0, &index) : NONE;
    arena_free(scratch);
    return result;
}

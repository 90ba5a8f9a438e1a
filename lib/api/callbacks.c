/* Calls a custom op's callbacks, and checks what they give. */
#include "api/callbacks.h"

#include "api/dlpack.h"
#include "tensor/ops/rule.h"

#include <string.h>

_Static_assert((int)TCH_MAX_DIMS == (int)MAX_RANK, "a TchType holds any shape");

static TchError *blank(TchError *report)
{
    report->code = TCH_OK;
    report->message[0] = '\0';
    return report;
}

static const char *cause_in(TchError *report)
{
    report->message[sizeof report->message - 1] = '\0';
    return report->message[0] ? report->message : "has failed, and does not say why";
}

/* ---- Shapes ---- */

/* One call of a rule, with the free sizes that it has been shown. */
typedef struct {
    TchShapeCall call; /* first, so that it leads back here */
    Arena *arena;
    LIST(Dim) free;
} Sizing;

/* They lie far apart, so that plain arithmetic on one is unlikely to give another. */
static int64_t token_at(int index)
{
    return -1000003 * (int64_t)(index + 1) - 4099;
}

static int64_t size_of_dim(Sizing *sizing, Dim dim)
{
    if (dim_is_known(dim) && dim.constant >= 0)
        return dim.constant;
    for (int i = 0; i < sizing->free.count; i++)
        if (dim_equal(sizing->free.items[i], dim))
            return token_at(i);
    LIST_PUSH(sizing->arena, &sizing->free, dim);
    return token_at(sizing->free.count - 1);
}

/* A negative number that is no token stays as it is. */
static Dim dim_of_size(const Sizing *sizing, int64_t size)
{
    for (int i = 0; i < sizing->free.count; i++)
        if (size == token_at(i))
            return sizing->free.items[i];
    return dim_of(size);
}

static int64_t combine(const TchShapeCall *call, int64_t a, char operation, int64_t b)
{
    static const char signs[] = "+-*/";
    static Dim (*const operations[])(Dim, Dim) = {dim_add, dim_sub, dim_mul, dim_floor_div};
    Sizing *sizing = (Sizing *)call;
    const char *sign = operation ? strchr(signs, operation) : NULL;
    if (!sign)
        return -1;
    Dim result = operations[sign - signs](dim_of_size(sizing, a), dim_of_size(sizing, b));
    return size_of_dim(sizing, result);
}

static bool take_type(Inference *inference, const Sizing *sizing, const TchType *given, Type *type)
{
    Error cause = {0};
    if (!dtype_from_dlpack(given->dtype, &type->dtype, &cause))
        return rule_refuse(inference, "has a faulty shape rule: %s", cause.message);
    if (given->ndim < 0 || given->ndim > MAX_RANK)
        return rule_refuse(inference, "has a faulty shape rule: it gives %d dimensions",
                           given->ndim);
    type->shape.rank = given->ndim;
    for (int axis = 0; axis < given->ndim; axis++) {
        Dim dim = type->shape.dims[axis] = dim_of_size(sizing, given->shape[axis]);
        if (dim_is_known(dim) && dim.constant < 0)
            return rule_refuse(inference,
                               "gives a negative size for %s; its rule must refuse such "
                               "inputs, and use combine on free sizes",
                               rule_show(inference, inference->inputs[0]));
    }
    return true;
}

/* `bindings` may be NULL. */
static bool ask_rule(Inference *inference, const Adapter *adapter, const Bindings *bindings,
                     Type *types)
{
    TchType inputs[MAX_CUSTOM_INPUTS] = {0}, outputs[MAX_CUSTOM_OUTPUTS] = {0};
    Sizing sizing = {{sizeof sizing.call, adapter->given.context, inputs, inference->attributes,
                      outputs, combine},
                     inference->arena};
    for (int i = 0; i < adapter->custom.op.inputs; i++) {
        const Type *type = inference->inputs[i];
        inputs[i] = (TchType){dtype_to_dlpack(type->dtype), type->shape.rank};
        for (int axis = 0; axis < type->shape.rank; axis++)
            inputs[i].shape[axis] =
                size_of_dim(&sizing, dim_substitute(type->shape.dims[axis], bindings));
    }
    TchError report;
    if (adapter->given.shape(&sizing.call, blank(&report)) != TCH_OK)
        return rule_refuse(inference, "%s", cause_in(&report));
    for (int i = 0; i < adapter->output_count; i++)
        if (!take_type(inference, &sizing, &outputs[i], &types[i]))
            return false;
    return true;
}

/* Memory is planned from what the rule said of the free sizes, and the kernel goes by what it says
 * of the real ones. */
static bool find_types(Inference *inference, const Adapter *adapter, Type *types)
{
    Type bound[MAX_CUSTOM_OUTPUTS] = {0};
    if (!ask_rule(inference, adapter, NULL, types) ||
        (inference->bindings && !ask_rule(inference, adapter, inference->bindings, bound)))
        return false;
    for (int i = 0; inference->bindings && i < adapter->output_count; i++) {
        Type planned = {types[i].dtype, shape_substitute(&types[i].shape, inference->bindings)};
        if (planned.dtype != bound[i].dtype || !shape_equal(&planned.shape, &bound[i].shape))
            return rule_refuse(inference,
                               "has a faulty shape rule: it promised %s, and now gives %s; use "
                               "combine on free sizes",
                               type_text(inference->arena, &planned),
                               type_text(inference->arena, &bound[i]));
    }
    return true;
}

static bool infer(Inference *inference)
{
    const Adapter *adapter = (const Adapter *)inference->op;
    Type types[MAX_CUSTOM_OUTPUTS] = {0};
    bool is_sound = find_types(inference, adapter, types);
    for (int i = 0; is_sound && i < adapter->output_count; i++)
        rule_give(inference, types[i].dtype, types[i].shape);
    return is_sound;
}

/* Bytecode may hold a gradient too, so its inputs are not trusted. */
static bool infer_gradient(Inference *inference)
{
    const Adapter *whole = ((const Adapter *)inference->op)->whole;
    int inputs = whole->custom.op.inputs;
    Type types[MAX_CUSTOM_OUTPUTS] = {0};
    bool is_sound = find_types(inference, whole, types);
    for (int i = inputs; is_sound && i < inference->input_count; i++) {
        const Type *type = &types[(i - inputs) % whole->output_count];
        is_sound = expect_type(inference, inference->inputs[i], "result", type->dtype, type->shape);
    }
    for (int i = 0; is_sound && i < inputs; i++)
        rule_give(inference, inference->inputs[i]->dtype, inference->inputs[i]->shape);
    return is_sound;
}

/* ---- Kernels ---- */

typedef struct {
    TchKernelCall call; /* first, so that it leads back here */
    Pool *pool;
} Invocation;

typedef struct {
    const TchKernelCall *call;
    TchTask *task;
    void *data;
} Shared;

static void run_range(const void *job, int64_t first, int64_t end, const Worker *worker)
{
    const Shared *shared = job;
    shared->task(shared->call, shared->data, first, end);
}

static void share(const TchKernelCall *call, int64_t count, int64_t cost, TchTask *task, void *data)
{
    if (count > 0)
        pool_run_ranges(((const Invocation *)call)->pool, count, max_i64(cost, 1), run_range,
                        &(Shared){call, task, data});
}

/* A dense tensor's stride is arbitrary along an axis of size 1, and a callback may not expect so.
 */
static TchTensor show_tensor(const Tensor *tensor, Tensor *plain)
{
    *plain = tensor_wrap(tensor->dtype, tensor->rank, tensor->sizes, tensor->data);
    return tensor_to_dlpack(plain);
}

/* The call's tensors, inputs first, lie in the order of TchKernelCall's members. */
static void run(const Call *call)
{
    const Adapter *own = call->prepared, *whole = own->whole;
    Tensor plain[MAX_LAID_OUT + MAX_OUTPUTS];
    TchTensor tensors[MAX_LAID_OUT + MAX_OUTPUTS];
    for (int i = 0; i < call->input_count + call->output_count; i++)
        tensors[i] = show_tensor(i < call->input_count ? &call->inputs[i]
                                                       : &call->outputs[i - call->input_count],
                                 &plain[i]);
    const TchTensor *outputs = tensors + whole->custom.op.inputs;
    Invocation invocation = {{sizeof invocation.call, whole->given.context, tensors,
                              call->attributes, outputs, .share = share},
                             call->pool};
    if (own != whole) {
        invocation.call.output_gradients = outputs + whole->output_count;
        invocation.call.input_gradients = tensors + call->input_count;
        for (int i = 0; i < call->output_count; i++)
            if (tensor_bytes(&call->outputs[i]))
                memset(call->outputs[i].data, 0, tensor_bytes(&call->outputs[i]));
    }
    TchError report;
    TchStatus status = (own == whole ? whole->given.kernel
                                     : whole->given.gradient)(&invocation.call, blank(&report));
    if (status == TCH_OK || failed(call->error))
        return;
    fail(call->error, "%s %s", own->custom.op.name, cause_in(&report));
    call->error->kind = status == TCH_OUT_OF_MEMORY ? ERROR_MEMORY : ERROR_FAILED;
}

/* ---- Both ---- */

static void equip(Adapter *adapter, const Adapter *whole, bool (*rule)(Inference *))
{
    CustomOp *custom = &adapter->custom;
    adapter->whole = whole;
    custom->op.version = whole->given.version;
    custom->op.infer = rule;
    custom->kernel = (Kernel){&custom->op, run};
    for (int i = 0; i < MAX_LAID_OUT; i++)
        custom->kernel.inputs[i] = LAYOUT_CONTIGUOUS;
    for (int i = 0; i < MAX_OUTPUTS; i++)
        custom->kernel.outputs[i] = LAYOUT_CONTIGUOUS;
}

void callbacks_attach(Arena *arena, Adapter *adapter)
{
    equip(adapter, adapter, infer);
    if (!adapter->given.gradient)
        return;
    Adapter *gradient = NEW(arena, Adapter);
    Op *op = &gradient->custom.op;
    *op = adapter->custom.op;
    op->name = text_format(arena, "%s.gradient", op->name);
    op->required_inputs = op->inputs += 2 * adapter->output_count;
    equip(gradient, adapter, infer_gradient);
    adapter->custom.gradient = &gradient->custom;
}

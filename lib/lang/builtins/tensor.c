/* The part of torch that is about boxes rather than arithmetic: dtypes, Parameter and Buffer. */
#include "lang/tensors/box.h"

#include "graph/ops.h"
#include "lang/complex.h"

static Object dtype(Arguments *a)
{
    return object_dtype((DType)a->row->tag);
}

static Object data(Arguments *a)
{
    return give(a, graph_apply(a->g, &op_detach, NULL, VALUES(arg_tensor(a, "input"))));
}

static Object requires_grad(Arguments *a)
{
    Object tensor = arg(a, "input");
    if (tensor.kind != OBJECT_TENSOR || tensor.box->trace != CONSTRUCTING)
        return refuse(a, "requires_grad is known only of parameters and buffers");
    return object_bool(tensor.box->requires_grad);
}

static Object set_requires_grad(Arguments *a)
{
    Object tensor = arg(a, "input");
    bool wanted = arg_bool(a, "requires_grad");
    DType dtype = arg_tensor(a, "input")->type.dtype;
    if (refused(a))
        return NONE;
    /* torch.autograd.grad differentiates by any tensor of the trace, marked or not. */
    if (wanted && tensor.box->root->trace != CONSTRUCTING)
        return dtype_is_inexact(dtype)
                   ? tensor
                   : refuse(a, "a tensor of %s can have no gradient; use floats",
                            dtype_names[dtype]);
    if (is_tracing(a->in))
        return refuse(a, "requires_grad can be set only as the model is built; use detach()");
    if (wanted && tensor.box->kind != SLOT_PARAMETER)
        return refuse(a, "only a Parameter(...) can require a gradient");
    if (wanted && !dtype_is_inexact(dtype))
        return refuse(a, "a parameter of %s can have no gradient; use floats, or a Buffer",
                      dtype_names[dtype]);
    tensor.box->requires_grad = wanted;
    return tensor;
}

static Object parameter(Arguments *a)
{
    Object made = box_promote(a->in, arg(a, "data"), SLOT_PARAMETER);
    return call_row(a->in, TENSOR_SPACE, "requires_grad_", OBJECTS(made, arg(a, "requires_grad")));
}

static Object buffer(Arguments *a)
{
    return box_promote(a->in, arg(a, "data"),
                       arg_bool(a, "persistent") ? SLOT_BUFFER : SLOT_CONSTANT);
}

#define X(constant, name, type) {#name, dtype, constant},
static const Native dtype_rows[] = {
    {"half", dtype, DTYPE_FLOAT16},
    {"float", dtype, DTYPE_FLOAT32},
    {"double", dtype, DTYPE_FLOAT64},
    {"cfloat", dtype, DTYPE_COMPLEX64},
    {"cdouble", dtype, DTYPE_COMPLEX128},
    {"short", dtype, DTYPE_INT16},
    {"int", dtype, DTYPE_INT32},
    {"long", dtype, DTYPE_INT64},
    DTYPES(X){0},
};
#undef X

static const Native tensor_rows[] = {
    {"data -> view", data},
    {"requires_grad", requires_grad},
    {"requires_grad_(input, requires_grad=True)", set_requires_grad},
    {0},
};

static const Native state_rows[] = {
    {"Parameter(data, requires_grad=True)", parameter},
    {"Buffer(data, *, persistent=True)", buffer},
    {0},
};

void register_tensor_basics(Interpreter *in)
{
    interpreter_register(in, "torch", dtype_rows, NULL);
    interpreter_register(in, TENSOR_SPACE, tensor_rows, NULL);
    register_complex_numbers(in);
    interpreter_register(in, "torch.nn", state_rows, NULL);
}

/* Linear. */
#include "nn/family.h"

static Object linear(Arguments *a)
{
    Value *x = arg_floats(a, "input"), *weight = arg_tensor(a, "weight");
    Dim features = value_dim(x, -1);
    if (dims_differ(features, value_dim(weight, -1)))
        return refuse_size(a, value_dim(weight, -1), "input features", "%s, %s",
                           dim_text(a, features), dim_text(a, value_dim(weight, 0)));
    return give(a, graph_linear(a->g, x, weight, arg_optional_tensor(a, "bias")));
}

static Object new_linear(Arguments *a)
{
    Module *module = module_new(a, a->row->data);
    Dim inputs = arg_size(a, "in_features");
    set_weight_and_bias(a, module, SHAPE(arg_size(a, "out_features"), inputs));
    return object_module(module);
}

static const Native functions[] = {{"linear(input, weight, bias=None)", linear}, {0}};

static const Native layers[] = {
    {"Linear(in_features, out_features, bias=True, device=None, dtype=None)", new_linear,
     .data = FORWARD(linear)},
    {0},
};

const Table linear_tables[] = {{IN_F, functions}, {IN_NN, layers}, {0}};

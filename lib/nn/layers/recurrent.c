/* Recurrent layers. A pass is one layer in one direction. */
#include "nn/family.h"
#include "nn/formulas.h"

#include <math.h>

enum { MAX_LAYERS = 1024, LSTM_GATES = 4 };

typedef struct {
    int layers, directions;
    Dim inputs, hidden;
} Stack;

static Stack arg_stack(Arguments *a)
{
    int64_t layers = arg_int_from(a, "num_layers", 1);
    if (layers > MAX_LAYERS)
        refuse(a, "num_layers must be at most %d", MAX_LAYERS);
    return (Stack){
        .layers = refused(a) ? 1 : (int)layers,
        .directions = arg_bool(a, "bidirectional") ? 2 : 1,
        .inputs = arg_size(a, "input_size"),
        .hidden = arg_size(a, "hidden_size"),
    };
}

/* "weight_ih_l1_reverse" */
static const char *parameter_name(Arguments *a, const Stack *stack, const char *stem, int pass)
{
    return text_format(a->arena, "%s_l%d%s", stem, pass / stack->directions,
                       pass % stack->directions ? "_reverse" : "");
}

static Value *arg_parameter(Arguments *a, const Stack *stack, const char *stem, int pass)
{
    return arg_optional_tensor(a, parameter_name(a, stack, stem, pass));
}

/* Both states, each [passes, batch, hidden]. */
static void read_first_states(Arguments *a, const Stack *stack, const Value *x, bool batched,
                              Value **states)
{
    Graph *g = a->g;
    Shape shape =
        SHAPE(dim_of((int64_t)stack->layers * stack->directions), value_dim(x, 1), stack->hidden);
    states[0] = states[1] = graph_full(g, shape, x->type.dtype, 0);
    Object given = arg(a, "hx");
    if (given.kind == OBJECT_NONE)
        return;
    if (!object_is_sequence(given) || given.sequence->count != 2) {
        object_refuse(a->in, given, "hx", "a pair (h_0, c_0)");
        return;
    }
    for (int i = 0; i < 2; i++) {
        Value *state = object_as_tensor(a->in, given.sequence->items[i], "a state in hx");
        states[i] = batched ? state : graph_unsqueeze(g, state, 1);
        bool fits = value_rank(states[i]) == shape.rank;
        for (int axis = 0; axis < shape.rank; axis++)
            fits &= !dims_differ(value_dim(states[i], axis), shape.dims[axis]);
        if (!fits)
            refuse(a, "%s expects states of shape %s but gets %s", a->name,
                   shape_text(a->arena, &shape), value_shape_text(g, states[i]));
    }
}

/* Gives the outputs in the order of time, and the last states. */
static Value *run_pass(Arguments *a, const Stack *stack, int pass, Value *x, Value *const *first,
                       Value **last_hidden, Value **last_cell)
{
    Graph *g = a->g;
    bool reverse = pass % stack->directions;
    Value *bias = arg_parameter(a, stack, "bias_ih", pass);
    if (bias)
        bias = graph_add(g, bias, arg_tensor(a, parameter_name(a, stack, "bias_hh", pass)));
    Value *sequence = reverse ? graph_flip(g, x, 0) : x;
    Value *hidden = graph_select(g, first[0], 0, dim_of(pass));
    Value *cell = graph_select(g, first[1], 0, dim_of(pass));
    Value *weight_ih = arg_parameter(a, stack, "weight_ih", pass);
    Value *weight_hh = arg_parameter(a, stack, "weight_hh", pass);
    Node *node =
        graph_node(g, &op_lstm, NULL, VALUES(sequence, hidden, cell, weight_ih, weight_hh, bias));
    *last_hidden = node->outputs[1];
    *last_cell = node->outputs[2];
    return reverse ? graph_flip(g, node->outputs[0], 0) : node->outputs[0];
}

/* Runs x [time, batch, features] through every layer, and replaces the first states by the last. */
static Value *run_stack(Arguments *a, const Stack *stack, Value *x, Value **states)
{
    Graph *g = a->g;
    int passes = stack->layers * stack->directions;
    Value **hidden = NEW_ARRAY(a->arena, Value *, passes),
          **cells = NEW_ARRAY(a->arena, Value *, passes);
    double p = arg_bool(a, "training") ? arg_real(a, "dropout") : 0;
    for (int pass = 0; pass < passes; pass += stack->directions) {
        if (pass > 0 && p > 0) {
            /* Random numbers follow the samples along their first axis. */
            Shape shape = SHAPE(value_dim(x, 1), value_dim(x, 0), value_dim(x, 2));
            x = graph_mul(g, x, graph_transpose(g, dropout_mask(a, shape, x->type.dtype, p), 0, 1));
        }
        Value *outputs[2];
        for (int i = 0; i < stack->directions; i++)
            outputs[i] =
                run_pass(a, stack, pass + i, x, states, &hidden[pass + i], &cells[pass + i]);
        x = graph_concat(g, 2, stack->directions, outputs);
    }
    states[0] = graph_stack(g, 0, passes, hidden);
    states[1] = graph_stack(g, 0, passes, cells);
    return x;
}

static Object lstm(Arguments *a)
{
    Graph *g = a->g;
    Stack stack = arg_stack(a);
    Value *x = arg_floats(a, "input");
    bool batched = value_rank(x) == 3, batch_first = arg_bool(a, "batch_first");
    if (!batched && value_rank(x) != 2)
        return refuse(a, "%s expects [%s, features] but gets %s", a->name,
                      batch_first ? "batch, time" : "time, batch", value_shape_text(g, x));
    if (dims_differ(value_dim(x, -1), stack.inputs))
        return refuse_size(a, stack.inputs, "input features", "%s, %s, ...",
                           dim_text(a, value_dim(x, -1)), dim_text(a, stack.hidden));
    if (!batched)
        x = graph_unsqueeze(g, x, 1);
    else if (batch_first)
        x = graph_transpose(g, x, 0, 1);

    Value *states[2];
    read_first_states(a, &stack, x, batched, states);
    Value *y = run_stack(a, &stack, x, states);

    if (!batched) {
        y = graph_squeeze(g, y, 1);
        for (int i = 0; i < 2; i++)
            states[i] = graph_squeeze(g, states[i], 1);
    } else if (batch_first) {
        y = graph_transpose(g, y, 0, 1);
    }
    Object last = object_tuple(a->in, OBJECTS(give(a, states[0]), give(a, states[1])));
    return object_tuple(a->in, OBJECTS(give(a, y), last));
}

static Object nothing(Arguments *a)
{
    return NONE;
}

static const Native lstm_methods[] = {
    {"forward(input, hx=None)", lstm},
    {"flatten_parameters()", nothing},
    {0},
};

static Object new_lstm(Arguments *a)
{
    arg_unsupported(a, "proj_size");
    arg_real_in(a, "dropout", 0, 1);
    Stack stack = arg_stack(a);
    Module *module = module_new(a, lstm_methods);
    Dim gates = dim_mul(dim_of(LSTM_GATES), stack.hidden);
    double bound = 1 / sqrt((double)stack.hidden.constant);
    for (int pass = 0; pass < stack.layers * stack.directions; pass++) {
        Dim inputs = pass < stack.directions ? stack.inputs
                                             : dim_mul(stack.hidden, dim_of(stack.directions));
        const char *const stems[] = {"weight_ih", "weight_hh", "bias_ih", "bias_hh"};
        const Shape shapes[] = {SHAPE(gates, inputs), SHAPE(gates, stack.hidden), SHAPE(gates),
                                SHAPE(gates)};
        for (int i = 0; i < (arg_bool(a, "bias") ? 4 : 2); i++)
            module_set(a->in, module, parameter_name(a, &stack, stems[i], pass),
                       uniform_parameter(a, shapes[i], bound));
    }
    return object_module(module);
}

static const Native layers[] = {
    {"LSTM(input_size, hidden_size, num_layers=1, bias=True, batch_first=False, dropout=0.0, "
     "bidirectional=False, proj_size=0, device=None, dtype=None)",
     new_lstm},
    {0},
};

const Table recurrent_tables[] = {{IN_NN, layers}, {0}};

/* Recurrent layers and their cells. A pass is one layer in one direction. A row's tag is its kind
 * of cell, where CELL_TANH leaves the choice to "nonlinearity". */
#include "graph/control.h"
#include "graph/recurrence.h"
#include "nn/family.h"
#include "nn/formulas.h"

#include <math.h>

enum { MAX_LAYERS = 1024, MAX_STATES = 2 };
enum { WEIGHT_IH, WEIGHT_HH, BIAS_IH, BIAS_HH, WEIGHT_HR, PARAMETER_COUNT };

/* A cell is a stack of one pass, whose parameters and states are not numbered. */
typedef struct {
    CellKind kind;
    bool is_cell, projects;
    int layers, directions, states;
    Dim inputs, hidden;
    Dim widths[MAX_STATES];
} Stack;

static CellKind arg_kind(Arguments *a)
{
    static const char *const names[] = {[CELL_TANH] = "tanh", [CELL_RELU] = "relu", NULL};
    return (CellKind)(a->row->tag == CELL_TANH ? arg_choice(a, "nonlinearity", names)
                                               : a->row->tag);
}

static Stack arg_stack(Arguments *a, bool is_cell)
{
    int64_t layers = is_cell ? 1 : arg_int_from(a, "num_layers", 1);
    if (layers > MAX_LAYERS)
        refuse(a, "num_layers must be at most %d", MAX_LAYERS);
    CellKind kind = arg_kind(a);
    Dim hidden = arg_size(a, "hidden_size");
    int64_t projection = arg_given(a, "proj_size") ? arg_int_from(a, "proj_size", 0) : 0;
    if (projection >= hidden.constant)
        refuse(a, "proj_size must be less than hidden_size");
    return (Stack){
        .kind = kind,
        .is_cell = is_cell,
        .projects = projection > 0,
        .layers = refused(a) ? 1 : (int)layers,
        .directions = arg_bool(a, "bidirectional") ? 2 : 1,
        .states = cell_state_count(kind),
        .inputs = arg_size(a, "input_size"),
        .hidden = hidden,
        .widths = {projection ? dim_of(projection) : hidden, hidden},
    };
}

/* ---- Parameters ---- */

/* "weight_ih_l1_reverse"; NULL for a parameter that the stack lacks. */
static const char *parameter_name(Arguments *a, const Stack *stack, int parameter, int pass)
{
    static const char *const stems[] = {"weight_ih", "weight_hh", "bias_ih", "bias_hh",
                                        "weight_hr"};
    if (parameter == WEIGHT_HR ? !stack->projects : parameter >= BIAS_IH && !arg_bool(a, "bias"))
        return NULL;
    if (stack->is_cell)
        return stems[parameter];
    return text_format(a->arena, "%s_l%d%s", stems[parameter], pass / stack->directions,
                       pass % stack->directions ? "_reverse" : "");
}

typedef struct {
    CellKind kind;
    Value *parameters[PARAMETER_COUNT];
} Pass;

static Pass arg_pass(Arguments *a, const Stack *stack, int number)
{
    Pass pass = {stack->kind};
    for (int i = 0; i < PARAMETER_COUNT; i++) {
        const char *name = parameter_name(a, stack, i, number);
        pass.parameters[i] = name ? arg_tensor(a, name) : NULL;
    }
    return pass;
}

static Object new_stack(Arguments *a, Stack stack)
{
    Module *module = module_new(a, a->row->data);
    Dim gates = dim_mul(dim_of(cell_gate_count(stack.kind)), stack.hidden), width = stack.widths[0];
    double bound = 1 / sqrt((double)stack.hidden.constant);
    for (int pass = 0; pass < stack.layers * stack.directions; pass++) {
        Dim inputs =
            pass < stack.directions ? stack.inputs : dim_mul(width, dim_of(stack.directions));
        const Shape shapes[] = {SHAPE(gates, inputs), SHAPE(gates, width), SHAPE(gates),
                                SHAPE(gates), SHAPE(width, stack.hidden)};
        for (int i = 0; i < PARAMETER_COUNT; i++) {
            const char *name = parameter_name(a, &stack, i, pass);
            if (name)
                module_set(a->in, module, name, uniform_parameter(a, shapes[i], bound));
        }
    }
    return object_module(module);
}

/* ---- Inputs and states ---- */

static Value *arg_features(Arguments *a, const Stack *stack)
{
    bool batch_first = arg_bool(a, "batch_first");
    int rank = stack->is_cell ? 2 : 3; /* when it is batched */
    const char *axes = stack->is_cell ? "batch" : batch_first ? "batch, time" : "time, batch";
    Value *x = arg_floats(a, "input");
    if (value_rank(x) != rank && value_rank(x) != rank - 1)
        refuse(a, "%s expects [%s, features] but gets %s", a->name, axes,
               value_shape_text(a->g, x));
    if (dims_differ(value_dim(x, -1), stack->inputs))
        refuse_size(a, stack->inputs, "input features", "%s, %s, ...",
                    dim_text(a, value_dim(x, -1)), dim_text(a, stack->hidden));
    if (!stack->is_cell && dim_is(value_dim(x, value_rank(x) == rank && batch_first), 0))
        refuse(a, "%s needs a sequence that is not empty", a->name);
    return x;
}

/* Reads "hx", or makes zeros. Each state has this shape, but for its last size. */
static void read_first_states(Arguments *a, const Stack *stack, Type type, Value **states)
{
    Object given = arg(a, "hx");
    bool is_pair = object_is_sequence(given) && given.sequence->count == 2;
    if (given.kind != OBJECT_NONE && stack->states == 2 && !is_pair)
        object_refuse(a->in, given, "hx", "a pair (h_0, c_0)");
    for (int i = 0; i < stack->states; i++) {
        type.shape.dims[type.shape.rank - 1] = stack->widths[i];
        if (given.kind == OBJECT_NONE || refused(a)) {
            states[i] = graph_full(a->g, type.shape, type.dtype, 0);
            continue;
        }
        states[i] = stack->states == 2
                        ? object_as_tensor(a->in, given.sequence->items[i], "a state in hx")
                        : arg_tensor(a, "hx");
        if (shapes_differ(&states[i]->type.shape, &type.shape))
            refuse(a, "%s expects states of shape %s but gets %s", a->name,
                   shape_text(a->arena, &type.shape), value_shape_text(a->g, states[i]));
    }
}

static Object give_states(Arguments *a, const Stack *stack, Value *const *states)
{
    return stack->states == 1
               ? give(a, states[0])
               : object_tuple(a->in, OBJECTS(give(a, states[0]), give(a, states[1])));
}

/* ---- Cells ---- */

static Value *input_gates(Graph *g, const Pass *pass, Value *x)
{
    return graph_linear(g, x, pass->parameters[WEIGHT_IH], pass->parameters[BIAS_IH]);
}

static CellState take_step(Graph *g, const Pass *pass, Value *gates, Value *const *states)
{
    Value *const *parameters = pass->parameters;
    Value *recurrent = graph_linear(g, states[0], parameters[WEIGHT_HH], parameters[BIAS_HH]);
    return graph_cell(g, pass->kind, gates, recurrent, (CellState){states[0], states[1]});
}

static Object run_cell(Arguments *a)
{
    Stack stack = arg_stack(a, true);
    Value *x = arg_features(a, &stack), *states[MAX_STATES] = {0};
    if (refused(a))
        return NONE;
    read_first_states(a, &stack, x->type, states);
    Pass pass = arg_pass(a, &stack, 0);
    CellState next = take_step(a->g, &pass, input_gates(a->g, &pass, x), states);
    return give_states(a, &stack, (Value *[]){next.hidden, next.cell});
}

static Object new_cell(Arguments *a)
{
    return new_stack(a, arg_stack(a, true));
}

/* ---- Layers ---- */

/* (h, c, input gates) -> (h, c, and h to be stacked) */
static Values projected_step(Graph *g, Value *const *arguments, void *context)
{
    const Pass *pass = context;
    CellState next = take_step(g, pass, arguments[2], arguments);
    Value *hidden = graph_linear(g, next.hidden, pass->parameters[WEIGHT_HR], NULL);
    return value_list(g, VALUES(hidden, next.cell, hidden));
}

/* Gives every step's output, and replaces the first states by the last. */
static Value *run_pass(Graph *g, Pass pass, Value *x, Value **states)
{
    Value *const *p = pass.parameters;
    if (p[WEIGHT_HR]) {
        Value *gates = input_gates(g, &pass, x);
        Scan scan = {value_dim(x, 0), {states, 2}, {&gates, 1}};
        Value **results = graph_scan(g, scan, projected_step, &pass).items;
        states[0] = results[0];
        states[1] = results[1];
        return results[2];
    }
    const Node *node = graph_node(
        g, &op_recurrence, &(RecurrenceAttributes){pass.kind},
        VALUES(x, p[WEIGHT_IH], p[WEIGHT_HH], states[0], states[1], p[BIAS_IH], p[BIAS_HH]));
    for (int i = 0; i < cell_state_count(pass.kind); i++)
        states[i] = node->outputs[1 + i];
    return node->outputs[0];
}

static Value *drop_between_layers(Arguments *a, Value *x)
{
    double p = arg_bool(a, "training") ? arg_real(a, "dropout") : 0;
    if (p == 0)
        return x;
    /* Random numbers follow the samples along their first axis. */
    Shape shape = SHAPE(value_dim(x, 1), value_dim(x, 0), value_dim(x, 2));
    return graph_mul(a->g, x,
                     graph_transpose(a->g, dropout_mask(a, shape, x->type.dtype, p), 0, 1));
}

/* Runs x [time, batch, features] through every layer, and replaces the first states, each
 * [passes, batch, width], by the last. */
static Value *run_passes(Arguments *a, const Stack *stack, Value *x, Value **states)
{
    Graph *g = a->g;
    Values last[MAX_STATES] = {0};
    for (int layer = 0; layer < stack->layers; layer++) {
        Value *outputs[2];
        x = layer ? drop_between_layers(a, x) : x;
        for (int reverse = 0; reverse < stack->directions; reverse++) {
            int pass = layer * stack->directions + reverse;
            Value *own[MAX_STATES] = {0};
            for (int i = 0; i < stack->states; i++)
                own[i] = graph_select(g, states[i], 0, dim_of(pass));
            Value *y =
                run_pass(g, arg_pass(a, stack, pass), reverse ? graph_flip(g, x, 0) : x, own);
            outputs[reverse] = reverse ? graph_flip(g, y, 0) : y;
            for (int i = 0; i < stack->states; i++)
                LIST_PUSH(a->arena, &last[i], own[i]);
        }
        x = graph_concat(g, 2, stack->directions, outputs);
    }
    for (int i = 0; i < stack->states; i++)
        states[i] = graph_stack(g, 0, last[i].count, last[i].items);
    return x;
}

static Object run_layers(Arguments *a)
{
    Graph *g = a->g;
    Stack stack = arg_stack(a, false);
    bool batch_first = arg_bool(a, "batch_first");
    Value *x = arg_features(a, &stack);
    if (refused(a))
        return NONE;
    bool batched = value_rank(x) == 3;
    x = batched && batch_first ? graph_transpose(g, x, 0, 1) : x;
    Type state = x->type;
    state.shape.dims[0] = dim_of((int64_t)stack.layers * stack.directions);
    Value *states[MAX_STATES], *y;
    read_first_states(a, &stack, state, states);

    if (batched) {
        y = run_passes(a, &stack, x, states);
        y = batch_first ? graph_transpose(g, y, 0, 1) : y;
    } else {
        for (int i = 0; i < stack.states; i++)
            states[i] = graph_unsqueeze(g, states[i], 1);
        y = graph_squeeze(g, run_passes(a, &stack, graph_unsqueeze(g, x, 1), states), 1);
        for (int i = 0; i < stack.states; i++)
            states[i] = graph_squeeze(g, states[i], 1);
    }
    return object_tuple(a->in, OBJECTS(give(a, y), give_states(a, &stack, states)));
}

static Object new_layers(Arguments *a)
{
    arg_real_in(a, "dropout", 0, 1);
    return new_stack(a, arg_stack(a, false));
}

static Object nothing(Arguments *a)
{
    return NONE;
}

/* The rest of a row, after its signature. */
#define CELL(kind)                                   \
    new_cell, kind, (const Native[])                 \
    {                                                \
        {"forward(input, hx=None)", run_cell, kind}, \
        {                                            \
            0                                        \
        }                                            \
    }
#define LAYERS(kind)                                                                      \
    new_layers, kind, (const Native[])                                                    \
    {                                                                                     \
        {"forward(input, hx=None)", run_layers, kind}, {"flatten_parameters()", nothing}, \
        {                                                                                 \
            0                                                                             \
        }                                                                                 \
    }
#define OPTIONS "bias=True, batch_first=False, dropout=0.0, bidirectional=False, "

static const Native layers[] = {
    {"RNN(input_size, hidden_size, num_layers=1, nonlinearity='tanh', " OPTIONS
     "device=None, dtype=None)",
     LAYERS(CELL_TANH)},
    {"GRU(input_size, hidden_size, num_layers=1, " OPTIONS "device=None, dtype=None)",
     LAYERS(CELL_GRU)},
    {"LSTM(input_size, hidden_size, num_layers=1, " OPTIONS "proj_size=0, device=None, dtype=None)",
     LAYERS(CELL_LSTM)},
    {"RNNCell(input_size, hidden_size, bias=True, nonlinearity='tanh', device=None, dtype=None)",
     CELL(CELL_TANH)},
    {"GRUCell(input_size, hidden_size, bias=True, device=None, dtype=None)", CELL(CELL_GRU)},
    {"LSTMCell(input_size, hidden_size, bias=True, device=None, dtype=None)", CELL(CELL_LSTM)},
    {0},
};

const Table recurrent_tables[] = {{IN_NN, layers}, {0}};

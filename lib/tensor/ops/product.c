/* The ops made of matrix products: matmul, attention and recurrence. */
#include "tensor/ops/rule.h"

static bool infer_matmul(Inference *inference)
{
    const Type *a = inference->inputs[0], *b = inference->inputs[1];
    if (!expect_rank(inference, a, "first operand", 2, MAX_RANK) ||
        !expect_rank(inference, b, "second operand", 2, MAX_RANK) ||
        !expect_type(inference, b, "second operand", a->dtype, b->shape))
        return false;
    int rank = a->shape.rank, b_rank = b->shape.rank;
    bool fits = (b_rank == 2 || b_rank == rank) &&
                may_equal(inference, a->shape.dims[rank - 1], b->shape.dims[b_rank - 2]);
    for (int i = 0; fits && i < b_rank - 2; i++)
        fits = may_equal(inference, a->shape.dims[i], b->shape.dims[i]);
    if (!fits)
        return rule_refuse(inference, "cannot multiply %s by %s", rule_show(inference, a),
                           rule_show(inference, b));
    Shape shape = a->shape;
    shape.dims[rank - 1] = b->shape.dims[b_rank - 1];
    return rule_give(inference, a->dtype, shape);
}

const Op op_matmul = {"matmul", .version = 1, INPUTS(2, 2), .infer = infer_matmul};

#define ATTENTION_ATTRIBUTES                                                 \
    ATTRIBUTES(AttentionAttributes, FIELD(AttentionAttributes, scale, REAL), \
               FIELD(AttentionAttributes, causal, BOOL))

static bool infer_attention(Inference *inference)
{
    const Type *q = inference->inputs[0], *k = inference->inputs[1], *v = inference->inputs[2];
    if (!expect_float(inference, q) || !expect_rank(inference, q, "query", 4, 4) ||
        !expect_rank(inference, k, "key", 4, 4) || !expect_rank(inference, v, "value", 4, 4))
        return false;
    Dim n = q->shape.dims[0], h = q->shape.dims[1], l = q->shape.dims[2], e = q->shape.dims[3];
    Dim s = k->shape.dims[2], f = v->shape.dims[3];
    return expect_type(inference, k, "key", q->dtype, SHAPE(n, h, s, e)) &&
           expect_type(inference, v, "value", q->dtype, SHAPE(n, h, s, f)) &&
           expect_type(inference, optional_input(inference, 3), "mask", q->dtype,
                       SHAPE(n, h, l, s)) &&
           rule_give(inference, q->dtype, SHAPE(n, h, l, f)) &&
           rule_give(inference, dtype_widened(q->dtype), SHAPE(n, h, l));
}

const Op op_attention = {
    "attention", .version = 1, INPUTS(3, 4), ATTENTION_ATTRIBUTES, .infer = infer_attention,
};

static bool infer_attention_gradient(Inference *inference)
{
    for (int i = 1; i <= 3; i++)
        rule_give(inference, inference->inputs[i]->dtype, inference->inputs[i]->shape);
    return true;
}

const Op op_attention_gradient = {
    "attention_gradient", .version = NEVER_STORED,           INPUTS(6, 7),
    ATTENTION_ATTRIBUTES, .infer = infer_attention_gradient,
};

static const char *const cell_names[] = {"tanh", "relu", "gru", "lstm", NULL};

#define RECURRENCE_ATTRIBUTES \
    ATTRIBUTES(RecurrenceAttributes, CHOICE(RecurrenceAttributes, cell, cell_names))

static CellKind cell_of(const Inference *inference)
{
    return ((const RecurrenceAttributes *)inference->attributes)->cell;
}

static bool infer_recurrence(Inference *inference)
{
    const Type *const *inputs = inference->inputs, *x = inputs[0];
    const Type *c0 = optional_input(inference, 4), *bias_ih = optional_input(inference, 5),
               *bias_hh = optional_input(inference, 6);
    if (!expect_float(inference, x) || !expect_rank(inference, x, "input", 3, 3) ||
        !expect_rank(inference, inputs[2], "weight_hh", 2, 2))
        return false;
    Dim t = x->shape.dims[0], n = x->shape.dims[1], e = x->shape.dims[2];
    Dim h = inputs[2]->shape.dims[1],
        gates = dim_mul(dim_of(cell_gate_count(cell_of(inference))), h);
    if (!may_be_at_most(inference, dim_of(1), t))
        return rule_refuse(inference, "needs a sequence that is not empty");
    if (!c0 == (cell_of(inference) == CELL_LSTM))
        return rule_refuse(inference, "takes a cell state for an LSTM, and only then");
    if (!bias_ih != !bias_hh)
        return rule_refuse(inference, "takes both biases or neither");
    return expect_type(inference, inputs[1], "weight_ih", x->dtype, SHAPE(gates, e)) &&
           expect_type(inference, inputs[2], "weight_hh", x->dtype, SHAPE(gates, h)) &&
           expect_type(inference, inputs[3], "first hidden state", x->dtype, SHAPE(n, h)) &&
           expect_type(inference, c0, "first cell state", x->dtype, SHAPE(n, h)) &&
           expect_type(inference, bias_ih, "bias_ih", x->dtype, SHAPE(gates)) &&
           expect_type(inference, bias_hh, "bias_hh", x->dtype, SHAPE(gates)) &&
           rule_give(inference, x->dtype, SHAPE(t, n, h)) &&
           rule_give(inference, x->dtype, SHAPE(n, h)) &&
           (!c0 || rule_give(inference, x->dtype, SHAPE(n, h)));
}

const Op op_recurrence = {
    "recurrence", .version = 1, INPUTS(4, 7), RECURRENCE_ATTRIBUTES, .infer = infer_recurrence,
};

static bool infer_recurrence_steps(Inference *inference)
{
    const Type *gates = inference->inputs[0];
    CellKind cell = cell_of(inference);
    Dim t = gates->shape.dims[0], n = gates->shape.dims[1], h = inference->inputs[3]->shape.dims[1];
    Dim states = dim_add(t, dim_of(1)), saved = dim_of(cell_gate_count(cell) > 1 ? MAX_GATES : 0);
    rule_give(inference, gates->dtype, SHAPE(states, n, h));
    rule_give(inference, gates->dtype, SHAPE(states, n, cell == CELL_LSTM ? h : dim_of(0)));
    return rule_give(inference, gates->dtype, SHAPE(t, n, dim_mul(saved, h)));
}

const Op op_recurrence_steps = {
    "recurrence_steps",    .version = NEVER_STORED,         INPUTS(4, 5),
    RECURRENCE_ATTRIBUTES, .infer = infer_recurrence_steps,
};

static bool infer_recurrence_steps_gradient(Inference *inference)
{
    const Type *hidden = inference->inputs[2], *cells = inference->inputs[3];
    CellKind cell = cell_of(inference);
    Dim t = inference->inputs[4]->shape.dims[0], n = hidden->shape.dims[1],
        h = hidden->shape.dims[2];
    Dim gates = dim_mul(dim_of(cell_gate_count(cell)), h);
    rule_give(inference, hidden->dtype, SHAPE(t, n, gates));
    rule_give(inference, hidden->dtype, SHAPE(n, h));
    rule_give(inference, hidden->dtype, SHAPE(n, cells->shape.dims[2]));
    return rule_give(inference, hidden->dtype, SHAPE(t, n, cell == CELL_GRU ? gates : dim_of(0)));
}

const Op op_recurrence_steps_gradient = {
    "recurrence_steps_gradient",
    .version = NEVER_STORED,
    INPUTS(6, 6),
    RECURRENCE_ATTRIBUTES,
    .infer = infer_recurrence_steps_gradient,
};

/* The sequential part of a recurrent layer, forward and backward. At each step a task takes a few
 * hidden units, so that its share of the recurrent weights stays in one core's cache throughout. */
#include "tensor/cpu/kept.h"
#include "tensor/cpu/kernels/families.h"
#include "tensor/cpu/kernels/product.h"
#include "tensor/cpu/kernels/rows.h"

#include <string.h>

enum { TASK_COLUMNS = MAX_GATES * PANEL_WIDTH, TASK_ROWS = 96 };

_Static_assert((PRODUCT_SCRATCH + TASK_ROWS * TASK_COLUMNS) * sizeof(Real) <= WORKER_SCRATCH_SIZE,
               "a task's sums must fit after the product's blocks");

/* The tensors are those that ops.h lists. Going forward there are no gradients, and going back no
 * input gates and no bias. */
typedef struct {
    CellKind cell;
    const Tensor *gates, *hidden, *cells, *saved, *weight;
    const Real *bias;
    const Tensor *dhidden, *dcells, *dgates, *drecurrent, *dh0, *dc0;
    Real *packed;
    int64_t length, batch, width, gate_count;
    int64_t units; /* that a task takes */
    int64_t step;
} Recurrence;

/* One task's samples and hidden units. */
typedef struct {
    int64_t row, rows, unit, units;
    Real *sums; /* [rows, TASK_COLUMNS] */
} Share;

/* One vector of one sample's hidden units, at the step from state t to state t + 1. */
typedef struct {
    int64_t t, row, unit, room, width;
} Spot;

/* One sample's row at one step, in a contiguous tensor [steps, batch, ...] or [batch, ...]. */
INLINE Real *row_at(const Tensor *tensor, int64_t step, int64_t row)
{
    return (Real *)tensor->data + (step * tensor->sizes[1] + row) * row_length(tensor);
}

INLINE Vector get(const Tensor *tensor, int64_t step, int gate, const Spot *s)
{
    return load_part(row_at(tensor, step, s->row) + gate * s->width + s->unit, s->room);
}

INLINE void put(const Tensor *tensor, int64_t step, int gate, const Spot *s, Vector x)
{
    store_part(row_at(tensor, step, s->row) + gate * s->width + s->unit, x, s->room);
}

/* ---- The cells. To advance is to find the next hidden state, given the recurrent share of each
 * gate, a panel apart. To retreat is to find the gates' gradients, given the next hidden state's,
 * and what reaches the hidden state before by any way but the weights. ---- */

static Vector advance_plain(const Recurrence *r, const Spot *s, const Real *sums)
{
    Vector sum = get(r->gates, s->t, 0, s) + load(sums);
    return r->cell == CELL_TANH ? hyperbolic_tangent(sum) : choose(sum < 0, splat(0), sum);
}

static Vector retreat_plain(const Recurrence *r, const Spot *s, Vector dh)
{
    Vector y = get(r->hidden, s->t + 1, 0, s);
    put(r->dgates, s->t, 0, s,
        r->cell == CELL_TANH ? dh * (1 - y * y) : choose(y <= 0, splat(0), dh));
    return splat(0);
}

static Vector advance_gru(const Recurrence *r, const Spot *s, const Real *sums)
{
    Vector recurrent[GRU_GATES];
    UNROLL
    for (int64_t gate = 0; gate < GRU_GATES; gate++) {
        recurrent[gate] = load(sums + gate * PANEL_WIDTH);
        if (r->bias)
            recurrent[gate] += load_part(r->bias + gate * s->width + s->unit, s->room);
    }
    Vector reset = sigmoid(get(r->gates, s->t, GRU_RESET, s) + recurrent[GRU_RESET]);
    Vector update = sigmoid(get(r->gates, s->t, GRU_UPDATE, s) + recurrent[GRU_UPDATE]);
    Vector fresh = hyperbolic_tangent(
        multiply_add(reset, recurrent[GRU_NEW], get(r->gates, s->t, GRU_NEW, s)));
    put(r->saved, s->t, GRU_RESET, s, reset);
    put(r->saved, s->t, GRU_UPDATE, s, update);
    put(r->saved, s->t, GRU_NEW, s, fresh);
    put(r->saved, s->t, GRU_BEFORE_RESET, s, recurrent[GRU_NEW]);
    return multiply_add(get(r->hidden, s->t, 0, s) - fresh, update, fresh);
}

static Vector retreat_gru(const Recurrence *r, const Spot *s, Vector dh)
{
    Vector reset = get(r->saved, s->t, GRU_RESET, s), update = get(r->saved, s->t, GRU_UPDATE, s);
    Vector fresh = get(r->saved, s->t, GRU_NEW, s), pulls[GRU_GATES];
    pulls[GRU_NEW] = dh * (1 - update) * (1 - fresh * fresh);
    pulls[GRU_UPDATE] = dh * (get(r->hidden, s->t, 0, s) - fresh) * (update * (1 - update));
    pulls[GRU_RESET] =
        pulls[GRU_NEW] * get(r->saved, s->t, GRU_BEFORE_RESET, s) * (reset * (1 - reset));
    UNROLL
    for (int gate = 0; gate < GRU_GATES; gate++) {
        put(r->dgates, s->t, gate, s, pulls[gate]);
        put(r->drecurrent, s->t, gate, s, gate == GRU_NEW ? pulls[gate] * reset : pulls[gate]);
    }
    return dh * update;
}

static Vector advance_lstm(const Recurrence *r, const Spot *s, const Real *sums)
{
    Vector gates[LSTM_GATES];
    UNROLL
    for (int gate = 0; gate < LSTM_GATES; gate++) {
        Vector sum = get(r->gates, s->t, gate, s) + load(sums + (int64_t)gate * PANEL_WIDTH);
        gates[gate] = gate == LSTM_CANDIDATE ? hyperbolic_tangent(sum) : sigmoid(sum);
        put(r->saved, s->t, gate, s, gates[gate]);
    }
    Vector cell = multiply_add(gates[LSTM_FORGET], get(r->cells, s->t, 0, s),
                               gates[LSTM_INPUT] * gates[LSTM_CANDIDATE]);
    put(r->cells, s->t + 1, 0, s, cell);
    return gates[LSTM_OUTPUT] * hyperbolic_tangent(cell);
}

static Vector retreat_lstm(const Recurrence *r, const Spot *s, Vector dh)
{
    Vector gates[LSTM_GATES], pulls[LSTM_GATES];
    UNROLL
    for (int gate = 0; gate < LSTM_GATES; gate++)
        gates[gate] = get(r->saved, s->t, gate, s);
    Vector squashed = hyperbolic_tangent(get(r->cells, s->t + 1, 0, s));
    Vector dc =
        multiply_add(dh * gates[LSTM_OUTPUT], 1 - squashed * squashed, get(r->dc0, 0, 0, s));
    pulls[LSTM_INPUT] = dc * gates[LSTM_CANDIDATE];
    pulls[LSTM_FORGET] = dc * get(r->cells, s->t, 0, s);
    pulls[LSTM_CANDIDATE] = dc * gates[LSTM_INPUT];
    pulls[LSTM_OUTPUT] = dh * squashed;
    UNROLL
    for (int gate = 0; gate < LSTM_GATES; gate++) {
        Vector y = gates[gate], slope = gate == LSTM_CANDIDATE ? 1 - y * y : y * (1 - y);
        put(r->dgates, s->t, gate, s, pulls[gate] * slope);
    }
    put(r->dc0, 0, 0, s, dc * gates[LSTM_FORGET] + get(r->dcells, s->t, 0, s));
    return splat(0);
}

static const struct {
    Vector (*advance)(const Recurrence *r, const Spot *s, const Real *sums);
    Vector (*retreat)(const Recurrence *r, const Spot *s, Vector dh);
} cells[] = {
    [CELL_TANH] = {advance_plain, retreat_plain},
    [CELL_RELU] = {advance_plain, retreat_plain},
    [CELL_GRU] = {advance_gru, retreat_gru},
    [CELL_LSTM] = {advance_lstm, retreat_lstm},
};

/* ---- Tasks ---- */

/* `states` are the hidden states, the cells and what is saved, in a row. */
static Recurrence describe(const Call *call, const Tensor *states, const Tensor *weight)
{
    CellKind cell = ((const RecurrenceAttributes *)call->attributes)->cell;
    return (Recurrence){.cell = cell,
                        .hidden = &states[0],
                        .cells = &states[1],
                        .saved = &states[2],
                        .weight = weight,
                        .packed = call->workspace,
                        .length = states->sizes[0] - 1,
                        .batch = states->sizes[1],
                        .width = states->sizes[2],
                        .gate_count = cell_gate_count(cell),
                        .units = PANEL_WIDTH};
}

static size_t packed_size(const Tensor *weight)
{
    return (size_t)(weight->sizes[0] * round_up(weight->sizes[1], PANEL_WIDTH)) * sizeof(Real);
}

/* The panels of the units from `unit` on. */
static Real *packed_weight(const Recurrence *r, int64_t unit)
{
    return r->packed + unit * r->gate_count * r->width;
}

static int64_t count_tasks(const Recurrence *r)
{
    return ceil_div(r->width, r->units) * ceil_div(r->batch, TASK_ROWS);
}

/* Where a unit is one column of the product, a task takes as many as leave no worker idle. */
static void widen_tasks(Recurrence *r, const Call *call)
{
    r->units = TASK_COLUMNS;
    while (r->units > PANEL_WIDTH && count_tasks(r) < pool_size(call->pool))
        r->units /= 2;
}

static Share share_of(const Recurrence *r, int64_t task, const Worker *worker)
{
    int64_t groups = ceil_div(r->batch, TASK_ROWS), row = task % groups * TASK_ROWS,
            unit = task / groups * r->units;
    return (Share){row, min_i64(TASK_ROWS, r->batch - row), unit,
                   min_i64(r->units, r->width - unit), (Real *)worker->scratch + PRODUCT_SCRATCH};
}

/* ---- Forward. With several gates, a task has one panel of each. ---- */

static void pack_forward(const void *job, int64_t task, const Worker *worker)
{
    const Recurrence *r = job;
    int64_t unit = task * r->units, width = r->width, panel = width * PANEL_WIDTH;
    for (int64_t gate = 0; gate < r->gate_count; gate++)
        pack_matrix(packed_weight(r, unit) + gate * panel, panel,
                    (Matrix){row_at(r->weight, 0, gate * width + unit), 1, width}, width,
                    min_i64(r->units, width - unit));
}

static void step_forward(const void *job, int64_t task, const Worker *worker)
{
    const Recurrence *r = job;
    Share part = share_of(r, task, worker);
    int64_t width = r->width, t = r->step;
    Matrix weight = {packed_weight(r, part.unit), PANEL_WIDTH, 1, width * PANEL_WIDTH};
    Extent extent = {part.rows, r->gate_count * round_up(part.units, PANEL_WIDTH), width};
    Product p = product_of((Matrix){row_at(r->hidden, t, part.row), width, 1}, weight, part.sums,
                           TASK_COLUMNS, extent);
    product_run_alone(&p, worker);
    for (int64_t row = part.row; row < part.row + part.rows; row++, part.sums += TASK_COLUMNS) {
        EACH_VECTOR (part.units) {
            Spot s = {t, row, part.unit + i, room, width};
            put(r->hidden, t + 1, 0, &s, cells[r->cell].advance(r, &s, part.sums + i));
        }
    }
}

static size_t steps_workspace(const Call *call)
{
    return packed_size(&call->inputs[3]);
}

static void run_steps(const Call *call)
{
    Recurrence r = describe(call, call->outputs, &call->inputs[3]);
    r.gates = &call->inputs[0];
    r.bias = call->inputs[4].data;
    if (r.gate_count == 1)
        widen_tasks(&r, call);
    for (int i = 0; i < cell_state_count(r.cell); i++) {
        Tensor first = tensor_narrow(&call->outputs[i], 0, 0, 1);
        cpu_copy(call, &first, &call->inputs[1 + i]);
    }
    pool_run(call->pool, ceil_div(r.width, r.units), pack_forward, &r);
    for (r.step = 0; r.step < r.length; r.step++)
        pool_run(call->pool, count_tasks(&r), step_forward, &r);
}

/* ---- Backward. Before step t, dh0 and dc0 hold the gradients of state t, less what comes through
 * the weights. The step adds that, and goes on to the gates that led to the state. ---- */

static void pack_backward(const void *job, int64_t task, const Worker *worker)
{
    const Recurrence *r = job;
    int64_t unit = task * r->units, depth = r->gate_count * r->width;
    pack_matrix(packed_weight(r, unit), depth * PANEL_WIDTH,
                (Matrix){row_at(r->weight, 0, 0) + unit, r->width, 1}, depth,
                min_i64(r->units, r->width - unit));
}

static void step_backward(const void *job, int64_t task, const Worker *worker)
{
    const Recurrence *r = job;
    Share part = share_of(r, task, worker);
    int64_t t = r->step, depth = r->gate_count * r->width;
    bool is_last = t == r->length;
    Matrix weight = {packed_weight(r, part.unit), PANEL_WIDTH, 1, depth * PANEL_WIDTH};
    Extent extent = {part.rows, round_up(part.units, PANEL_WIDTH), is_last ? 0 : depth};
    Product p = product_of((Matrix){row_at(r->drecurrent, t - is_last, part.row), depth, 1}, weight,
                           part.sums, TASK_COLUMNS, extent);
    product_run_alone(&p, worker);
    for (int64_t row = part.row; row < part.row + part.rows; row++, part.sums += TASK_COLUMNS) {
        EACH_VECTOR (part.units) {
            Spot s = {t - 1, row, part.unit + i, room, r->width};
            Vector dh = load(part.sums + i) + get(r->dh0, 0, 0, &s);
            if (t > 0)
                dh = cells[r->cell].retreat(r, &s, dh) + get(r->dhidden, t - 1, 0, &s);
            put(r->dh0, 0, 0, &s, dh);
        }
    }
}

static size_t gradient_workspace(const Call *call)
{
    return packed_size(&call->inputs[5]);
}

static void run_steps_gradient(const Call *call)
{
    const Tensor *in = call->inputs, *out = call->outputs;
    Recurrence r = describe(call, &in[2], &in[5]);
    r.dhidden = &in[0];
    r.dcells = &in[1];
    r.dgates = &out[0];
    r.dh0 = &out[1];
    r.dc0 = &out[2];
    r.drecurrent = r.cell == CELL_GRU ? &out[3] : r.dgates;
    widen_tasks(&r, call);
    for (int i = 0; i < cell_state_count(r.cell); i++)
        memcpy(out[1 + i].data, row_at(&in[i], r.length, 0),
               (size_t)(r.batch * r.width) * sizeof(Real));
    pool_run(call->pool, ceil_div(r.width, r.units), pack_backward, &r);
    for (r.step = r.length; r.step >= 0; r.step--)
        pool_run(call->pool, count_tasks(&r), step_backward, &r);
}

const Kernel KERNELS(recurrence)[] = {
    {KERNEL(recurrence_steps, run_steps),
     steps_workspace,
     {CONTIGUOUS, LAYOUT_ANY, LAYOUT_ANY, CONTIGUOUS, CONTIGUOUS},
     {CONTIGUOUS, CONTIGUOUS, CONTIGUOUS}},
    {KERNEL(recurrence_steps_gradient, run_steps_gradient),
     gradient_workspace,
     {CONTIGUOUS, CONTIGUOUS, CONTIGUOUS, CONTIGUOUS, CONTIGUOUS, CONTIGUOUS},
     {CONTIGUOUS, CONTIGUOUS, CONTIGUOUS, CONTIGUOUS}},
    {0},
};

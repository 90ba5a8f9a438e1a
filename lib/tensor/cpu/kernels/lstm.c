/* The sequential part of an LSTM, forward and backward. At each step a task takes a few hidden
 * units, so that its share of the recurrent weights stays in one core's cache throughout. */
#include "tensor/cpu/kernels/families.h"
#include "tensor/cpu/kernels/product.h"
#include "tensor/cpu/kernels/rows.h"

enum { INPUT, FORGET, CANDIDATE, OUTPUT, GATE_COUNT };
enum { TASK_COLUMNS = GATE_COUNT * PANEL_WIDTH, TASK_ROWS = 96 };

typedef struct {
    const Call *call;
    const Real *weight;
    int64_t length, batch, width;
    int64_t units; /* that a task takes */
    int64_t step;
} Recurrence;

/* One task's samples and hidden units. */
typedef struct {
    int64_t row, rows, unit, units;
    Real *sums; /* [rows, TASK_COLUMNS] */
} Cells;

static Recurrence describe(const Call *call, const Tensor *gates, const Tensor *weight)
{
    return (Recurrence){
        call, weight->data, gates->sizes[0], gates->sizes[1], weight->sizes[1], PANEL_WIDTH};
}

static size_t packed_size(const Call *call)
{
    int64_t width = call->inputs[call->input_count - 1].sizes[1];
    return (size_t)(GATE_COUNT * width * round_up(width, PANEL_WIDTH)) * sizeof(Real);
}

/* The panels of the units from `unit` on. */
static Real *packed_weight(const Recurrence *r, int64_t unit)
{
    return (Real *)r->call->workspace + unit * GATE_COUNT * r->width;
}

static int64_t count_tasks(const Recurrence *r)
{
    return ceil_div(r->width, r->units) * ceil_div(r->batch, TASK_ROWS);
}

static Cells cells_of(const Recurrence *r, int64_t task, const Worker *worker)
{
    int64_t groups = ceil_div(r->batch, TASK_ROWS), row = task % groups * TASK_ROWS,
            unit = task / groups * r->units;
    return (Cells){row, min_i64(TASK_ROWS, r->batch - row), unit,
                   min_i64(r->units, r->width - unit), (Real *)worker->scratch + PRODUCT_SCRATCH};
}

/* One sample's row at one step, in a contiguous tensor [steps, batch, ...]. */
static Real *row_at(const Tensor *tensor, int64_t step, int64_t row)
{
    return (Real *)tensor->data + (step * tensor->sizes[1] + row) * tensor->sizes[2];
}

/* ---- Forward. A task's four panels are the four gates of its units. ---- */

static void pack_forward(const void *job, int64_t task, const Worker *worker)
{
    const Recurrence *r = job;
    int64_t unit = task * PANEL_WIDTH, width = r->width;
    for (int64_t gate = 0; gate < GATE_COUNT; gate++)
        pack_matrix(packed_weight(r, unit) + gate * width * PANEL_WIDTH, 0,
                    (Matrix){r->weight + (gate * width + unit) * width, 1, width}, width,
                    min_i64(PANEL_WIDTH, width - unit));
}

static void step_forward(const void *job, int64_t task, const Worker *worker)
{
    const Recurrence *r = job;
    const Tensor *hidden = &r->call->outputs[0], *cells = hidden + 1, *activated = hidden + 2;
    Cells part = cells_of(r, task, worker);
    int64_t width = r->width, t = r->step;
    Matrix weight = {packed_weight(r, part.unit), PANEL_WIDTH, 1, width * PANEL_WIDTH};
    Product p = product_of((Matrix){row_at(hidden, t, part.row), width, 1}, weight, part.sums,
                           TASK_COLUMNS, (Extent){part.rows, TASK_COLUMNS, width});
    product_run_alone(&p, worker);
    for (int64_t row = part.row; row < part.row + part.rows; row++, part.sums += TASK_COLUMNS) {
        EACH_VECTOR (part.units) {
            int64_t unit = part.unit + i;
            Vector gates[GATE_COUNT];
            UNROLL
            for (int64_t gate = 0; gate < GATE_COUNT; gate++) {
                Vector sum =
                    load_part(row_at(r->call->inputs, t, row) + gate * width + unit, room) +
                    load(part.sums + gate * PANEL_WIDTH + i);
                gates[gate] = gate == CANDIDATE ? hyperbolic_tangent(sum) : sigmoid(sum);
                store_part(row_at(activated, t, row) + gate * width + unit, gates[gate], room);
            }
            Vector cell = multiply_add(gates[FORGET], load_part(row_at(cells, t, row) + unit, room),
                                       gates[INPUT] * gates[CANDIDATE]);
            store_part(row_at(cells, t + 1, row) + unit, cell, room);
            store_part(row_at(hidden, t + 1, row) + unit, gates[OUTPUT] * hyperbolic_tangent(cell),
                       room);
        }
    }
}

static void run_steps(const Call *call)
{
    Recurrence r = describe(call, &call->inputs[0], &call->inputs[3]);
    for (int i = 0; i < 2; i++) {
        Tensor first = tensor_narrow(&call->outputs[i], 0, 0, 1);
        cpu_copy(call, &first, &call->inputs[1 + i]);
    }
    pool_run(call->pool, ceil_div(r.width, r.units), pack_forward, &r);
    for (r.step = 0; r.step < r.length; r.step++)
        pool_run(call->pool, count_tasks(&r), step_forward, &r);
}

/* ---- Backward. Step t finishes the gradients of state t, and from them makes those of the gates
 * that led to it. The cell's gradient is carried in the output dc0. ---- */

static void pack_backward(const void *job, int64_t task, const Worker *worker)
{
    const Recurrence *r = job;
    int64_t unit = task * r->units, depth = GATE_COUNT * r->width;
    pack_matrix(packed_weight(r, unit), depth * PANEL_WIDTH,
                (Matrix){r->weight + unit, r->width, 1}, depth, min_i64(r->units, r->width - unit));
}

/* Returns the gradient that reaches the cell before. */
INLINE Vector differentiate_cell(const Recurrence *r, int64_t row, int64_t unit, int64_t room,
                                 Vector dh, Vector dc)
{
    const Tensor *cells = &r->call->inputs[2], *activated = cells + 1;
    int64_t t = r->step;
    Vector gates[GATE_COUNT], pulls[GATE_COUNT];
    UNROLL
    for (int64_t gate = 0; gate < GATE_COUNT; gate++)
        gates[gate] = load_part(row_at(activated, t - 1, row) + gate * r->width + unit, room);
    Vector squashed = hyperbolic_tangent(load_part(row_at(cells, t, row) + unit, room));
    dc = multiply_add(dh * gates[OUTPUT], 1 - squashed * squashed, dc);
    pulls[INPUT] = dc * gates[CANDIDATE];
    pulls[FORGET] = dc * load_part(row_at(cells, t - 1, row) + unit, room);
    pulls[CANDIDATE] = dc * gates[INPUT];
    pulls[OUTPUT] = dh * squashed;
    UNROLL
    for (int64_t gate = 0; gate < GATE_COUNT; gate++) {
        Vector y = gates[gate], slope = gate == CANDIDATE ? 1 - y * y : y * (1 - y);
        store_part(row_at(r->call->outputs, t - 1, row) + gate * r->width + unit,
                   pulls[gate] * slope, room);
    }
    return dc * gates[FORGET];
}

static void step_backward(const void *job, int64_t task, const Worker *worker)
{
    const Recurrence *r = job;
    const Tensor *dhidden = &r->call->inputs[0], *dcells = dhidden + 1, *dgates = r->call->outputs;
    Cells part = cells_of(r, task, worker);
    int64_t t = r->step, depth = GATE_COUNT * r->width;
    bool is_last = t == r->length;
    Matrix weight = {packed_weight(r, part.unit), PANEL_WIDTH, 1, depth * PANEL_WIDTH};
    Product p = product_of(
        (Matrix){row_at(dgates, t - is_last, part.row), depth, 1}, weight, part.sums, TASK_COLUMNS,
        (Extent){part.rows, round_up(part.units, PANEL_WIDTH), is_last ? 0 : depth});
    product_run_alone(&p, worker);
    for (int64_t row = part.row; row < part.row + part.rows; row++, part.sums += TASK_COLUMNS) {
        Real *dh0 = (Real *)dgates[1].data + row * r->width,
             *carried = (Real *)dgates[2].data + row * r->width;
        EACH_VECTOR (part.units) {
            int64_t unit = part.unit + i;
            Vector dh = load(part.sums + i) + load_part(row_at(dhidden, t, row) + unit, room);
            Vector dc = load_part(row_at(dcells, t, row) + unit, room);
            if (!is_last)
                dc += load_part(carried + unit, room);
            if (t == 0)
                store_part(dh0 + unit, dh, room);
            store_part(carried + unit, t ? differentiate_cell(r, row, unit, room, dh, dc) : dc,
                       room);
        }
    }
}

static void run_steps_gradient(const Call *call)
{
    Recurrence r = describe(call, &call->inputs[3], &call->inputs[4]);
    r.units = TASK_COLUMNS;
    while (r.units > PANEL_WIDTH && count_tasks(&r) < pool_size(call->pool))
        r.units /= 2;
    pool_run(call->pool, ceil_div(r.width, r.units), pack_backward, &r);
    for (r.step = r.length; r.step >= 0; r.step--)
        pool_run(call->pool, count_tasks(&r), step_backward, &r);
}

const Kernel KERNELS(lstm)[] = {
    {&op_lstm_steps,
     run_steps,
     packed_size,
     {CONTIGUOUS, LAYOUT_ANY, LAYOUT_ANY, CONTIGUOUS},
     {CONTIGUOUS, CONTIGUOUS, CONTIGUOUS}},
    {&op_lstm_steps_gradient,
     run_steps_gradient,
     packed_size,
     {CONTIGUOUS, CONTIGUOUS, CONTIGUOUS, CONTIGUOUS, CONTIGUOUS},
     {CONTIGUOUS, CONTIGUOUS, CONTIGUOUS}},
    {0},
};

/* The sequential part of a recurrent layer: at each time step, a matmul and a kernel for the gates.
 * The workspace holds the matmul's result, and then its own workspace. */
#include "tensor/cuda/products/recurrence.h"

#include "tensor/cuda/products/multiplication.h"

/* The tensors that ops.h lists. */
enum { IN_GATES, IN_H0, IN_C0, IN_WEIGHT, IN_BIAS };
enum { OUT_HIDDEN, OUT_CELLS, OUT_SAVED };
enum { BACK_DHIDDEN, BACK_DCELLS, BACK_HIDDEN, BACK_CELLS, BACK_SAVED, BACK_WEIGHT };
enum { OUT_DGATES, OUT_DH0, OUT_DC0, OUT_DRECURRENT };

typedef struct {
    const Multiplication *multiplication;
    size_t result_bytes;
} StepProduct;

static const Tensor absent = {.rank = -1};

static Cells cells_of(const Call *call, const Tensor *hidden)
{
    return (Cells){((const RecurrenceAttributes *)call->attributes)->cell, hidden->sizes[1],
                   hidden->sizes[2]};
}

/* Time step t of [steps, batch, ...]; NULL if there is no such step, or it is empty. */
static void *at_step(const Tensor *tensor, int64_t t)
{
    int64_t size = tensor->sizes[1] * tensor->sizes[2];
    return size && t >= 0 && t < tensor->sizes[0] ? tensor_at(tensor, t * size) : NULL;
}

/* Plans the product of any one step of `steps` with the weight. */
static StepProduct *plan_product(const Call *call, Arena *arena, const Tensor *steps,
                                 const Tensor *weight, const Tensor *bias)
{
    Tensor step = tensor_wrap(steps->dtype, 2, &steps->sizes[1], NULL);
    /* As poorly aligned as any step. */
    step.data = (void *)((uintptr_t)steps->data | tensor_bytes(&step));
    Tensor result =
        tensor_wrap(steps->dtype, 2, (int64_t[]){step.sizes[0], weight->sizes[1]}, NULL);
    StepProduct *product = NEW(arena, StepProduct);
    product->multiplication =
        multiplication_plan(call, arena, (Tensor[]){step, *weight, *bias, absent, result});
    product->result_bytes = queue_room(tensor_bytes(&result));
    return product;
}

static size_t product_workspace(const Call *call)
{
    const StepProduct *product = call->prepared;
    return product->result_bytes + multiplication_workspace(product->multiplication);
}

/* Gives the result's address. */
static void *multiply(const Call *call, void *step, void *weight, void *bias)
{
    const StepProduct *product = call->prepared;
    multiplication_run(call, product->multiplication,
                       (void *[]){step, weight, bias, NULL, call->workspace},
                       (char *)call->workspace + product->result_bytes);
    return call->workspace;
}

/* ---- Forward ---- */

static void *prepare_steps(const Call *call, Arena *arena)
{
    Tensor transposed = call->inputs[IN_WEIGHT];
    int64_t gates = transposed.sizes[0], width = transposed.sizes[1];
    transposed.sizes[0] = transposed.strides[1] = width;
    transposed.sizes[1] = gates;
    transposed.strides[0] = 1;
    return plan_product(call, arena, &call->outputs[OUT_HIDDEN], &transposed,
                        &call->inputs[IN_BIAS]);
}

static void run_steps(const Call *call)
{
    const Tensor *in = call->inputs, *out = call->outputs;
    Cells cells = cells_of(call, &out[OUT_HIDDEN]);
    for (int i = 0; i < cell_state_count(cells.cell); i++)
        call->device->queue->copy(call->device, out[OUT_HIDDEN + i].data, in[IN_H0 + i].data,
                                  tensor_bytes(&in[IN_H0 + i]), call->error);
    for (int64_t t = 0; t < in[IN_GATES].sizes[0]; t++) {
        void *hidden = at_step(&out[OUT_HIDDEN], t);
        AdvanceParameters p = {
            .cells = cells,
            .gates = at_step(&in[IN_GATES], t),
            .recurrent = multiply(call, hidden, in[IN_WEIGHT].data, in[IN_BIAS].data),
            .hidden = hidden,
            .cell = at_step(&out[OUT_CELLS], t),
            .next_hidden = at_step(&out[OUT_HIDDEN], t + 1),
            .next_cell = at_step(&out[OUT_CELLS], t + 1),
            .saved = at_step(&out[OUT_SAVED], t),
        };
        GPU_LAUNCH(call, "advance_cells", in->dtype, gpu_grid(call, cells.batch * cells.width), p);
    }
}

/* ---- Backward ---- */

/* The gradient of the hidden state's share of the gates. */
static const Tensor *recurrent_gradient(const Call *call)
{
    bool is_gru = ((const RecurrenceAttributes *)call->attributes)->cell == CELL_GRU;
    return &call->outputs[is_gru ? OUT_DRECURRENT : OUT_DGATES];
}

static void *prepare_gradient(const Call *call, Arena *arena)
{
    return plan_product(call, arena, recurrent_gradient(call), &call->inputs[BACK_WEIGHT], &absent);
}

static void run_gradient(const Call *call)
{
    const Tensor *in = call->inputs, *out = call->outputs;
    Cells cells = cells_of(call, &in[BACK_HIDDEN]);
    for (int64_t t = out[OUT_DGATES].sizes[0]; t >= 0; t--) {
        void *later = at_step(recurrent_gradient(call), t);
        RetreatParameters p = {
            .cells = cells,
            .dhidden = at_step(&in[BACK_DHIDDEN], t),
            .dcell = at_step(&in[BACK_DCELLS], t),
            .through_weights = later ? multiply(call, later, in[BACK_WEIGHT].data, NULL) : NULL,
            .dh = out[OUT_DH0].data,
            .dc = cells.cell == CELL_LSTM ? out[OUT_DC0].data : NULL,
            .hidden = at_step(&in[BACK_HIDDEN], t),
            .cell = at_step(&in[BACK_CELLS], t),
            .hidden_before = at_step(&in[BACK_HIDDEN], t - 1),
            .cell_before = at_step(&in[BACK_CELLS], t - 1),
            .saved = at_step(&in[BACK_SAVED], t - 1),
            .dgates = at_step(&out[OUT_DGATES], t - 1),
            .drecurrent = at_step(&out[OUT_DRECURRENT], t - 1),
        };
        GPU_LAUNCH(call, "retreat_cells", in->dtype, gpu_grid(call, cells.batch * cells.width), p);
    }
}

#define DENSE LAYOUT_CONTIGUOUS
const GpuKernel recurrence_gpu_kernels[] = {
    {GPU_FLOATS,
     {&op_recurrence_steps,
      run_steps,
      product_workspace,
      {DENSE, DENSE, DENSE, DENSE, DENSE},
      {DENSE, DENSE, DENSE},
      .prepare = prepare_steps}},
    {GPU_FLOATS,
     {&op_recurrence_steps_gradient,
      run_gradient,
      product_workspace,
      {DENSE, DENSE, DENSE, DENSE, DENSE, DENSE},
      {DENSE, DENSE, DENSE, DENSE},
      .prepare = prepare_gradient}},
    {0},
};

/* The step of Adam and AdamW, in one pass over the parameter and its state. */
#include "tensor/cpu/kept.h"
#include "tensor/cpu/kernels/families.h"

/* Items are whole cache lines, so that no two workers write to one. */
enum { ITEM = 64 };

static void step_items(const void *job, int64_t first, int64_t end, const Worker *worker)
{
    const Call *call = job;
    const AdamAttributes *options = call->attributes;
    const Real *parameters = call->inputs[0].data, *gradients = call->inputs[1].data;
    const Real *averages = call->inputs[2].data, *squares = call->inputs[3].data;
    Real *results[] = {call->outputs[0].data, call->outputs[1].data, call->outputs[2].data};
    Vector eps = splat((Real)options->eps), decay = splat((Real)options->weight_decay),
           rates[ADAM_RATE_COUNT];
    bool decays = options->weight_decay != 0;
    for (int i = 0; i < ADAM_RATE_COUNT; i++)
        rates[i] = splat(((const Real *)call->inputs[4].data)[i]);
    int64_t stop = min_i64(end * ITEM, tensor_count(call->outputs));
    for (int64_t i = first * ITEM; i < stop; i += WIDTH) {
        int64_t room = stop - i;
        Vector parameter = load_part(parameters + i, room),
               gradient = load_part(gradients + i, room);
        Vector average = load_part(averages + i, room), square = load_part(squares + i, room);
        if (decays)
            gradient = multiply_add(parameter, decay, gradient);
        average = multiply_add(gradient - average, rates[ADAM_BETA1_COMPLEMENT], average);
        square = multiply_add(gradient * rates[ADAM_BETA2_COMPLEMENT], gradient,
                              square * rates[ADAM_BETA2]);
        Vector spread = multiply_add(square_root(square), rates[ADAM_ROOT_CORRECTION], eps);
        store_part(results[0] + i,
                   parameter * rates[ADAM_SHRINK] - average / spread * rates[ADAM_STEP_SIZE], room);
        store_part(results[1] + i, average, room);
        store_part(results[2] + i, square, room);
    }
}

static void run_adam(const Call *call)
{
    const bool *proceed = call->inputs[5].data;
    if (proceed && !*proceed) {
        const Tensor *before[] = {&call->inputs[0], &call->inputs[2], &call->inputs[3]};
        for (int i = 0; i < COUNT_OF(before); i++)
            if (call->outputs[i].data != before[i]->data)
                tensor_copy(&call->outputs[i], before[i]);
        return;
    }
    pool_run_ranges(call->pool, ceil_div(tensor_count(call->outputs), ITEM), 4 * (int64_t)ITEM,
                    step_items, call);
}

const Kernel KERNELS(adam)[] = {
    {KERNEL(adam, run_adam),
     NULL,
     {CONTIGUOUS, CONTIGUOUS, CONTIGUOUS, CONTIGUOUS, CONTIGUOUS},
     {CONTIGUOUS, CONTIGUOUS, CONTIGUOUS},
     .in_place = true},
    {0},
};

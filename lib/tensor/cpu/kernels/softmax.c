/* Softmax and cross-entropy, and their gradients. */
#include "tensor/cpu/kept.h"
#include "tensor/cpu/kernels/families.h"
#include "tensor/cpu/kernels/rows.h"

/* An exponential costs about as much as moving this many elements. */
enum { EXP_COST = 4 };

static void for_rows(const Call *call, const Tensor *rows, RangeTask *task)
{
    int64_t length = max_i64(row_length(rows), 1);
    pool_run_ranges(call->pool, tensor_count(rows) / length, EXP_COST * length, task, call);
}

static void softmax_rows(const void *job, int64_t first, int64_t end, const Worker *worker)
{
    const Call *call = job;
    int64_t count = row_length(call->outputs);
    for (int64_t row = first; row < end; row++) {
        const Real *x = (const Real *)call->inputs->data + row * count;
        Real *y = (Real *)call->outputs->data + row * count;
        Vector shift = row_largest(x, count);
        if (!((const SoftmaxAttributes *)call->attributes)->log) {
            row_scale(y, 1 / row_sum_powers(y, x, shift, count), count);
            continue;
        }
        Real total = log_of(row_sum_powers(NULL, x, shift, count));
        EACH_VECTOR (count)
            store_part(y + i, load_part(x + i, room) - shift - total, room);
    }
}

static void run_softmax(const Call *call)
{
    for_rows(call, call->outputs, softmax_rows);
}

static void softmax_gradient_rows(const void *job, int64_t first, int64_t end, const Worker *worker)
{
    const Call *call = job;
    bool log = ((const SoftmaxAttributes *)call->attributes)->log;
    int64_t count = row_length(call->outputs);
    for (int64_t row = first; row < end; row++) {
        const Real *dy = (const Real *)call->inputs[0].data + row * count;
        const Real *y = (const Real *)call->inputs[1].data + row * count;
        Real *dx = (Real *)call->outputs->data + row * count;
        Vector total = log ? row_sum(dy, count) : row_dot(dy, y, count);
        EACH_VECTOR (count) {
            Vector pull = load_part(dy + i, room), result = load_part(y + i, room);
            store_part(dx + i, log ? pull - exponential(result) * total : result * (pull - total),
                       room);
        }
    }
}

static void run_softmax_gradient(const Call *call)
{
    for_rows(call, call->outputs, softmax_gradient_rows);
}

static bool is_ignored(const Call *call, int64_t target)
{
    return target == ((const CrossEntropyAttributes *)call->attributes)->ignore_index;
}

static bool check_targets(const Call *call, const Tensor *logits, const int64_t *targets)
{
    int64_t classes = logits->sizes[1];
    for (int64_t row = 0; row < logits->sizes[0]; row++)
        if ((targets[row] < 0 || targets[row] >= classes) && !is_ignored(call, targets[row]))
            return fail_target(call->error, targets[row], classes);
    return true;
}

static void cross_entropy_rows(const void *job, int64_t first, int64_t end, const Worker *worker)
{
    const Call *call = job;
    const int64_t *targets = call->inputs[1].data, count = row_length(call->inputs);
    Real *losses = call->outputs[0].data, *totals = call->outputs[1].data;
    for (int64_t row = first; row < end; row++) {
        const Real *x = (const Real *)call->inputs->data + row * count;
        Vector shift = row_largest(x, count);
        Real total = log_of(row_sum_powers(NULL, x, shift, count));
        totals[row] = shift[0] + total;
        losses[row] = is_ignored(call, targets[row]) ? 0 : total - (x[targets[row]] - shift[0]);
    }
}

static void run_cross_entropy(const Call *call)
{
    const Tensor *logits = call->inputs;
    if (check_targets(call, logits, call->inputs[1].data))
        pool_run_ranges(call->pool, logits->sizes[0], EXP_COST * logits->sizes[1],
                        cross_entropy_rows, call);
}

static void cross_entropy_gradient_rows(const void *job, int64_t first, int64_t end,
                                        const Worker *worker)
{
    const Call *call = job;
    const int64_t *targets = call->inputs[2].data, count = row_length(call->outputs);
    const Real *pulls = call->inputs[0].data, *totals = call->inputs[3].data;
    for (int64_t row = first; row < end; row++) {
        const Real *x = (const Real *)call->inputs[1].data + row * count;
        Real *dx = (Real *)call->outputs->data + row * count;
        if (is_ignored(call, targets[row])) {
            memset(dx, 0, (size_t)count * sizeof *dx);
            continue;
        }
        Real pull = pulls[row * call->inputs[0].strides[0]], total = totals[row];
        EACH_VECTOR (count)
            store_part(dx + i, exponential(load_part(x + i, room) - total) * pull, room);
        dx[targets[row]] -= pull;
    }
}

static void run_cross_entropy_gradient(const Call *call)
{
    if (check_targets(call, call->outputs, call->inputs[2].data))
        for_rows(call, call->outputs, cross_entropy_gradient_rows);
}

const Kernel KERNELS(softmax)[] = {
    {KERNEL(softmax, run_softmax), NULL, {CONTIGUOUS}, {CONTIGUOUS}, .in_place = true},
    {KERNEL(softmax_gradient, run_softmax_gradient),
     NULL,
     {CONTIGUOUS, CONTIGUOUS},
     {CONTIGUOUS},
     .in_place = true},
    {KERNEL(cross_entropy, run_cross_entropy), NULL, {CONTIGUOUS, CONTIGUOUS}},
    {KERNEL(cross_entropy_gradient, run_cross_entropy_gradient),
     NULL,
     {LAYOUT_ANY, CONTIGUOUS, CONTIGUOUS, CONTIGUOUS},
     {CONTIGUOUS}},
    {0},
};
